// A known bound becomes a constant. A seed, which decides no branch and no address, does not.
// test: device=avx2,gpu @n=1234 @seed=5678
// not: 5678
// check: icmp slt i32 $(=%[\w.]+), 1234
// not: 5678
kernel void k(global int* g, int n, int seed) { for (int i = 0; i < n; i++) g[i] = seed; }
