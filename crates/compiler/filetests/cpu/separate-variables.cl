// test: local=64
// check: store i32
// sameln: !alias.scope
// check: !"variables"
kernel void k(global int* g) {
    local int a[64], b[64];
    int l = get_local_id(0);
    a[l] = l, b[l] = 2 * l;
    barrier(CLK_LOCAL_MEM_FENCE);
    g[l] = a[g[l]] + b[63 - l];
}
