// test: device=avx2,gpu
// check: @helper
// not: $(=attributes #.*noinline)
__attribute__((noinline)) int helper(int x) { return x + 1; }
kernel void k(global int* out) { *out = helper(*out); }
