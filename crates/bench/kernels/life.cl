// One generation of the game of life on a torus.
kernel void generation(global const int* in, global int* out, int width, int height) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= width || y >= height) return;
    int left = x == 0 ? width - 1 : x - 1, right = x == width - 1 ? 0 : x + 1;
    int up = (y == 0 ? height - 1 : y - 1) * width, down = (y == height - 1 ? 0 : y + 1) * width;
    int row = y * width;
    int around = in[up + left] + in[up + x] + in[up + right] + in[row + left] + in[row + right] +
                 in[down + left] + in[down + x] + in[down + right];
    out[row + x] = around == 3 || (around == 2 && in[row + x]);
}
