// test: suspension=everywhere
// check: $(=call .*)@__ferrule_barrier

// test:
// not: @__ferrule_barrier
kernel void k(global int* g, int n) { for (int i = 0; i < n; i++) g[i] += i; }
