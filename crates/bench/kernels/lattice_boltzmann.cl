// Streams and collides a D2Q9 fluid on a periodic grid with obstacles. Each speed has a plane.
constant int cx[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1};
constant int cy[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
constant int opposite[9] = {0, 3, 4, 1, 2, 7, 8, 5, 6};
constant float weight[9] = {4.0f / 9,  1.0f / 9,  1.0f / 9,  1.0f / 9, 1.0f / 9,
                            1.0f / 36, 1.0f / 36, 1.0f / 36, 1.0f / 36};

kernel void advance(global const float* in, global float* out, global const uchar* solid,
                    int width, int height, float omega) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= width || y >= height) return;
    int cells = width * height, cell = y * width + x;
    float f[9], density = 0.0f, ux = 0.0f, uy = 0.0f;
    for (int k = 0; k < 9; k++) {
        int from_x = (x - cx[k] + width) % width, from_y = (y - cy[k] + height) % height;
        f[k] = in[k * cells + from_y * width + from_x];
        density += f[k];
        ux += cx[k] * f[k];
        uy += cy[k] * f[k];
    }
    if (solid[cell]) {
        for (int k = 0; k < 9; k++) out[k * cells + cell] = f[opposite[k]];
        return;
    }
    ux /= density;
    uy /= density;
    for (int k = 0; k < 9; k++) {
        float u = 3.0f * (cx[k] * ux + cy[k] * uy);
        float rest = weight[k] * density * (1.0f + u + 0.5f * u * u - 1.5f * (ux * ux + uy * uy));
        out[k * cells + cell] = f[k] + omega * (rest - f[k]);
    }
}
