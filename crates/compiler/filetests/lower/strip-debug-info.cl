// test: device=avx2,gpu options=-gline-tables-only
// not: !dbg
kernel void k(global int* g) { *g = 1; }
