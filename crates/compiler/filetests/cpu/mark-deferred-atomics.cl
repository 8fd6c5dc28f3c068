// test: kernel=counts disjoint
// check: atomicrmw add
// sameln: !ferrule.deferred

// test: kernel=counts
// not: !ferrule.deferred

// test: kernel=reads_its_counts disjoint
// not: !ferrule.deferred

// test: kernel=clears_first disjoint
// check: !ferrule.deferred

// test: kernel=reads_afterwards disjoint
// not: !ferrule.deferred
kernel void clears_first(global int* bins, global uchar* g) {
    bins[get_global_id(0)] = 0;
    barrier(CLK_GLOBAL_MEM_FENCE);
    atomic_inc(bins + 256 * get_group_id(0) + g[get_global_id(0)]);
}

kernel void reads_afterwards(global int* bins, global uchar* g) {
    atomic_inc(bins + 256 * get_group_id(0) + g[get_global_id(0)]);
    barrier(CLK_GLOBAL_MEM_FENCE);
    g[get_global_id(0)] = bins[get_global_id(0)];
}

kernel void counts(global int* bins, global uchar* g) { atomic_inc(bins + g[get_global_id(0)]); }
kernel void reads_its_counts(global int* bins, global int* g) { g[0] = atomic_inc(bins + g[get_global_id(0)]); }
