// test:
// check: ; local variables: 384 bytes
// check: call ptr addrspace(3) @__ferrule_local()
kernel void k(global int* g) {
    local int few[4], many[64];
    few[g[0]] = 1, many[g[1]] = 2;
    barrier(CLK_LOCAL_MEM_FENCE);
    g[0] = few[g[2]] + many[g[3]];
}
