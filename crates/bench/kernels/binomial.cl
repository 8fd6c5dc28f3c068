// Prices a call option on a binomial tree. A group has one work-item for each leaf.
kernel void price(global const float* spots, global float* prices, float log_up, float p,
                  local float* now, local float* next) {
    int node = get_local_id(0), steps = get_local_size(0) - 1;
    now[node] = fmax(spots[get_group_id(0)] * exp(log_up * (2 * node - steps)) - 1.0f, 0.0f);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int left = steps; left > 0; left -= 2) {
        if (node < left) next[node] = p * now[node + 1] + (1.0f - p) * now[node];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (node < left - 1) now[node] = p * next[node + 1] + (1.0f - p) * next[node];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (node == 0) prices[get_group_id(0)] = now[0];
}
