// The 8x8 DCT of JPEG with quantisation. A group transforms one block: rows, then columns.
kernel void dct(global const uchar* pixels, global short* out, constant float* basis,
                constant float* steps, int width) {
    local float block[8][8], rows[8][8];
    int x = get_local_id(0), y = get_local_id(1);
    int at = get_global_id(1) * width + get_global_id(0);
    block[y][x] = pixels[at] - 128.0f;
    barrier(CLK_LOCAL_MEM_FENCE);
    float sum = 0.0f;
    for (int k = 0; k < 8; k++) sum += block[y][k] * basis[x * 8 + k];
    rows[y][x] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    sum = 0.0f;
    for (int k = 0; k < 8; k++) sum += rows[k][x] * basis[y * 8 + k];
    out[at] = convert_short_sat_rte(sum / steps[y * 8 + x]);
}
