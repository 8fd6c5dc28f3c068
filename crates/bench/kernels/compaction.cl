// Keeps the values under a limit, in any order. A group reserves its share with one atomic.
kernel void keep(global const uint* in, global uint* out, global uint* count, uint limit, int n) {
    local uint kept, first;
    int i = get_global_id(0);
    if (get_local_id(0) == 0) kept = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint value = i < n ? in[i] : UINT_MAX, place = 0;
    if (value < limit) place = atomic_inc(&kept);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) first = atomic_add(count, kept);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (value < limit) out[first + place] = value;
}
