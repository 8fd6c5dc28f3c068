// test: local=64
// check: ; private memory: 4 bytes a work-item
// check: ; regions: 2
// not: call void @__ferrule_barrier
kernel void k(global int* g, local int* s) {
    int l = get_local_id(0), kept = g[l];
    s[l] = kept;
    barrier(CLK_LOCAL_MEM_FENCE);
    g[l] = kept + s[0];
}
