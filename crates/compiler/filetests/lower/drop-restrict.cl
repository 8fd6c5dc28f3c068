// test: device=avx2,gpu
// check: ; kernel shares
// not: $(=define .*addrspace\(1\) noalias)
// check: ; kernel alone
// check: $(=define .*addrspace\(1\) noalias)
kernel void shares(global int* restrict g) { g[0] = 1; barrier(CLK_GLOBAL_MEM_FENCE); g[1] = g[0]; }
kernel void alone(global int* restrict g) { g[0] = 1; }
