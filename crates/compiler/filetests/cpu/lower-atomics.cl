// test: kernel=in_local local=64
// not: atomicrmw

// test: kernel=deferred local=64 disjoint
// check: alloca [2048 x i32]
kernel void in_local(local int* bins, global uchar* g) { atomic_inc(bins + g[get_global_id(0)]); }
kernel void deferred(global int* bins, global uchar* g) { atomic_inc(bins + g[get_global_id(0)]); }
