// test: device=avx2,gpu kernel=counts
// check: ; may wait: false

// test: device=avx2,gpu kernel=spins
// check: ; may wait: true
kernel void counts(global int* g, int n) { for (int i = 0; i < n; i++) atomic_inc(g + i); }
kernel void spins(global int* lock) { while (atomic_cmpxchg(lock, 0, 1)) {} }
