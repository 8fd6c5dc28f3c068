// test: device=avx2,gpu
// not: @helper
// check: define void @__ferrule_kernel
// not: alloca
// check: mul $(=.*), 7
// not: define
int helper(int x) { int y = x * 7; return y; }
kernel void k(global int* g) { *g = helper(*g); }
