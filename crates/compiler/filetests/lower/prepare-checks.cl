// test: checked
// check: @__ferrule_object.1(
// not: nsw
kernel void k(global int* g, int n) { g[n * 3] = 1; }
