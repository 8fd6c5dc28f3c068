// test: kernel=tile local=64
// check: load i32, ptr addrspace(1) $(=.*) !ferrule.next_group $(distance=!\d+)
// check: $distance = !{i64 256}

// test: kernel=tile local=64 show=ir
// check: call void @llvm.prefetch

// test: kernel=long_row local=64
// not: !ferrule.next_group
kernel void tile(global int* g, local int* s) {
    s[get_local_id(0)] = g[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    g[get_global_id(0)] = s[63 - get_local_id(0)];
}

kernel void long_row(global int* g, int n) {
    for (int i = get_local_id(0); i < n; i += 64) g[get_group_id(0) * 100000 + i]++;
    barrier(CLK_GLOBAL_MEM_FENCE);
}
