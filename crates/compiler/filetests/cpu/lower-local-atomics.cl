// test: local=64
// not: atomicrmw
kernel void k(local int* bins, global uchar* g) { atomic_inc(bins + g[get_global_id(0)]); }
