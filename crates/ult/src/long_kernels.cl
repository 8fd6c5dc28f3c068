// Kernels whose loops have no bound that the compiler could know.

uint next(uint x) { return x * 1664525 + 1013904223; }

// Work-items leave at different times, with values of many types live.
kernel void mixed(global uint* out, global const uint* rounds) {
    uint id = get_global_id(1) * get_global_size(0) + get_global_id(0), x = id;
    if (id % 7 == 3) return;
    uchar small = id;
    bool is_odd = id & 1;
    ulong wide = (ulong)id << 33;
    double sum = 0;
    uint4 lanes = id + (uint4)(0, 1, 2, 3);
    for (uint i = 0; i < *rounds + id % 5; i++) {
        x = next(x), small += x >> 24, is_odd ^= x >> 31, wide += x, sum += x & 255;
        lanes = lanes.yzwx + x;
    }
    out[id] = x + small + is_odd + (wide >> 32) + (uint)sum + lanes.x + 3 * lanes.w + get_group_id(1);
}

typedef struct { uint steps[40]; } Table;

// Private, static and dynamic local memory, pointers to them that lie in memory, and barriers.
kernel void memories(global uint* out, global const uint* rounds, local uint* dynamic, Table table) {
    local uint fixed[128];
    uint own[9], lane = get_local_id(0), size = get_local_size(0);
    uint* places[3] = {own + lane % 9, fixed + lane, dynamic + lane};
    for (uint i = 0; i < 9; i++) own[i] = i;
    fixed[lane] = get_global_id(0), dynamic[lane] = lane;
    for (uint i = 0; i < *rounds; i++) {
        barrier(CLK_LOCAL_MEM_FENCE);
        uint taken = fixed[(lane + 1) % size] ^ dynamic[size - 1 - lane];
        for (uint j = 0; j < (taken & 3) + (*rounds >> 31); j++) own[(i + j) % 9] += taken;
        barrier(CLK_LOCAL_MEM_FENCE);
        *places[(i + lane) % 3] += taken + table.steps[i % 40];
    }
    out[get_global_id(0)] = own[lane % 9] + own[4] + fixed[lane] + dynamic[lane];
}

// Lanes that left a loop at different times must still meet, within a branch too.
kernel void lanes(global uint* out, global const uint* rounds) {
    uint id = get_global_id(0), x = id;
    for (uint pass = 0; pass < *rounds / 8; pass++) {
        if (id % 3 != 0) {
            for (uint i = 0; i < (id + pass) % 11 + (*rounds >> 31); i++) x = next(x);
            x += sub_group_non_uniform_reduce_add(x);
        }
        if (pass % 2) x += sub_group_scan_inclusive_add(x);
        if (pass % 4 == 0) x ^= work_group_reduce_add(x);
        if (id % 2) x += sub_group_non_uniform_reduce_max(x);
    }
    out[id] = x;
}

// No update may be lost, or made twice.
kernel void tally(global uint* out, global const uint* rounds) {
    local uint count;
    if (get_local_id(0) == 0) count = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = 0; i < *rounds + get_local_id(0) % 3; i++) atomic_inc(&count), atomic_inc(out + 1 + i % 64);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) atomic_add(out, count);
}

// What `advance` does, after a while.
kernel void dawdle(global uint* state, uint factor, uint term) {
    volatile global uint* own = state + get_global_id(0);
    uint before = *own;
    for (uint i = 0; *own - before < ROUNDS + get_global_id(0) % 3; i++) *own += 1;
    *own = before * factor + term;
}
