// test: device=avx2,gpu
// not: store <4 x float>
// check: store float 1.000000e+00, ptr addrspace(1)
// not: store <4 x float>
kernel void k(global float4* v, int i) { v[i / 4][i % 4] = 1; }
