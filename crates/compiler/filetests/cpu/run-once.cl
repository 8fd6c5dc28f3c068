// test: kernel=same
// check: ; runs once for the group

// test: kernel=counts
// not: runs once
kernel void same(global int* g) { g[0] = g[1] + 1; }
kernel void counts(global int* g) { atomic_inc(g); }
