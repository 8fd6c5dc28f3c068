// Normalises each row and applies GELU. One group a row; sums and squares are reduced together.
kernel void layer_norm(global const float4* in, global const float4* gain, global float4* out,
                       int quads, local float2* partial) {
    int lane = get_local_id(0), lanes = get_local_size(0);
    size_t first = get_group_id(0) * quads;
    float2 sums = 0.0f;
    for (int i = lane; i < quads; i += lanes) {
        float4 v = in[first + i];
        sums += (float2)(v.x + v.y + v.z + v.w, dot(v, v));
    }
    partial[lane] = sums;
    for (int reach = lanes >> 1; reach > 0; reach >>= 1) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane < reach) partial[lane] += partial[lane + reach];
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    float2 means = partial[0] / (4 * quads);
    float scale = rsqrt(means.y - means.x * means.x + 1e-5f);
    for (int i = lane; i < quads; i += lanes) {
        float4 v = (in[first + i] - means.x) * scale * gain[i];
        out[first + i] = 0.5f * v * (1.0f + tanh(0.7978846f * (v + 0.044715f * v * v * v)));
    }
}
