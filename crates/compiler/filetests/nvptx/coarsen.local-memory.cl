// Groups that use local memory share a block only if every work-item passes each barrier.
// test:
// check: ; kernel has_a_barrier
// check: ; groups in a block: 4
// check: ; kernel has_no_barrier
// not: $(=groups in a block: [24])
kernel void has_a_barrier(global int* g, local int* l) {
    l[get_local_id(0)] = g[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    g[get_global_id(0)] = l[0];
}
kernel void has_no_barrier(global int* g, int n) {
    local int own[64];
    int* any = n ? (int*)own : (int*)g;
    any[get_local_id(0)] = g[get_global_id(0)];
}
kernel void may_skip_its_barrier(global int* g, local int* l) {
    if (g[get_global_id(0)] < 0) return;
    l[get_local_id(0)] = 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    g[get_global_id(0)] = l[0];
}
