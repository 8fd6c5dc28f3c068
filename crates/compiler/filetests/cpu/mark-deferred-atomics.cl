// test: kernel=counts disjoint
// check: atomicrmw add
// sameln: !ferrule.deferred

// test: kernel=counts
// not: !ferrule.deferred

// test: kernel=reads_its_counts disjoint
// not: !ferrule.deferred
kernel void counts(global int* bins, global uchar* g) { atomic_inc(bins + g[get_global_id(0)]); }
kernel void reads_its_counts(global int* bins, global int* g) { g[0] = atomic_inc(bins + g[get_global_id(0)]); }
