// Sorts each group's keys by their low four bits, with one stable split a bit.
#define GROUP 256

uint count_before(uint flag, local uint* sums, uint* total) {
    int lane = get_local_id(0);
    sums[lane] = flag;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int reach = 1; reach < GROUP; reach <<= 1) {
        uint earlier = lane >= reach ? sums[lane - reach] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        sums[lane] += earlier;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    *total = sums[GROUP - 1];
    return sums[lane] - flag;
}

kernel void sort_blocks(global const uint* in, global uint* out) {
    local uint keys[GROUP], sums[GROUP];
    int lane = get_local_id(0);
    uint key = in[get_global_id(0)];
    for (int bit = 0; bit < 4; bit++) {
        uint ones, set = (key >> bit) & 1;
        uint ones_before = count_before(set, sums, &ones);
        keys[set ? GROUP - ones + ones_before : lane - ones_before] = key;
        barrier(CLK_LOCAL_MEM_FENCE);
        key = keys[lane];
    }
    out[get_global_id(0)] = key;
}
