// Attention with a running softmax. A work-item owns a query; keys and values pass by in tiles.
#define DEPTH 32
#define TILE 64

kernel void attend(global const float* queries, global const float* keys,
                   global const float* values, global float* out, int length) {
    local float key_tile[TILE][DEPTH], value_tile[TILE][DEPTH];
    int lane = get_local_id(0);
    size_t head = get_global_id(1) * length * DEPTH, row = head + get_global_id(0) * DEPTH;
    float query[DEPTH], sum[DEPTH], peak = -INFINITY, total = 0.0f;
    for (int d = 0; d < DEPTH; d++) query[d] = queries[row + d], sum[d] = 0.0f;

    for (int base = 0; base < length; base += TILE) {
        for (int i = lane; i < TILE * DEPTH; i += TILE) {
            key_tile[i / DEPTH][i % DEPTH] = keys[head + base * DEPTH + i];
            value_tile[i / DEPTH][i % DEPTH] = values[head + base * DEPTH + i];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int j = 0; j < TILE; j++) {
            float score = 0.0f;
            for (int d = 0; d < DEPTH; d++) score += query[d] * key_tile[j][d];
            float higher = fmax(peak, score), fade = exp(peak - higher), weight = exp(score - higher);
            for (int d = 0; d < DEPTH; d++) sum[d] = sum[d] * fade + weight * value_tile[j][d];
            total = total * fade + weight;
            peak = higher;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int d = 0; d < DEPTH; d++) out[row + d] = sum[d] / total;
}
