// test: local=64 disjoint
// check: and i64 $(=%\w+), 131071
kernel void k(global int* bins, global uchar* g) { atomic_inc(bins + g[get_global_id(0)]); }
