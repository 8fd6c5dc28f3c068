// A 7x7 filter. A group stages its tile and the halo around it in local memory.
#define TILE 16
#define RADIUS 3
#define SPAN (TILE + 2 * RADIUS)

kernel void convolve(global const float* in, global float* out, constant float* weights, int width,
                     int height) {
    local float tile[SPAN][SPAN];
    int lx = get_local_id(0), ly = get_local_id(1);
    int left = get_group_id(0) * TILE - RADIUS, top = get_group_id(1) * TILE - RADIUS;
    for (int i = ly * TILE + lx; i < SPAN * SPAN; i += TILE * TILE) {
        int x = clamp(left + i % SPAN, 0, width - 1), y = clamp(top + i / SPAN, 0, height - 1);
        tile[i / SPAN][i % SPAN] = in[y * width + x];
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    int x = get_global_id(0), y = get_global_id(1);
    if (x >= width || y >= height) return;
    float sum = 0.0f;
    for (int dy = 0; dy <= 2 * RADIUS; dy++)
        for (int dx = 0; dx <= 2 * RADIUS; dx++)
            sum += weights[dy * (2 * RADIUS + 1) + dx] * tile[ly + dy][lx + dx];
    out[y * width + x] = sum;
}
