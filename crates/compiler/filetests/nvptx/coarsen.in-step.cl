// Four groups have a copy of the variable each, and three barriers for all of them.
// test: kernel=waits local=64
// check: ; groups in a block: 4
// check: addrspace(3) global [1024 x i8]
// check: br i1
// check: @__ferrule_barrier
// check: @__ferrule_barrier
// check: @__ferrule_barrier
// check: @__ferrule_loop
kernel void waits(global int* g) {
    local int s[64];
    int lane = get_local_id(0);
    s[lane] = g[get_global_id(0)];
    for (int step = 1; step < 8; step *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane % (2 * step) == 0) s[lane] += s[lane + step];
    }
    g[get_global_id(0)] = s[lane];
}

// Two groups share a loop, unless one could wait for the other or its length differs.
// test: kernel=table local=64 global=4194304 disjoint
// check: ; groups in a block: 2

// test: kernel=table local=64 global=4194304 disjoint options='-DEFFECT=atomic_inc(g)' device=sm_90
// check: ; groups in a block: 1

// test: kernel=table local=64 global=4194304 disjoint options='-DEFFECT=i+=own&1' device=sm_90
// check: ; groups in a block: 1
#ifndef EFFECT
#define EFFECT
#endif
kernel void table(global int* g, global const int* entries) {
    int own = g[get_global_id(0)];
    for (int i = 0; i < 500; i++) { own = own * entries[i] + 1; EFFECT; }
    g[get_global_id(0)] = own;
}
