// test: device=avx2,gpu disjoint
// check: load i32, ptr addrspace(1)
// sameln: !alias.scope
// check: store i32
// sameln: !alias.scope
// sameln: !noalias

// Buffers that may overlap get none.
// test: device=avx2,gpu
// not: !alias.scope
kernel void k(global int* to, global int* from) { *to = *from; }
