// test: device=avx2,gpu
// check: @table = internal
// check: alwaysinline
// check: $(=define internal .*)@helper
constant int table[] = {1, 5, 7};
int helper(int x) { return table[x]; }
kernel void k(global int* g) { *g = helper(*g); }
