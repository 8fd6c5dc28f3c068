// test: kernel=locks
// check: ; groups may wait for each other
// check: call void @__ferrule_pause

// test: kernel=waits_within_the_group
// not: ; groups may wait
// check: call void @__ferrule_pause

// test: kernel=retries disjoint
// not: @__ferrule_pause
kernel void locks(global int* lock, global int* g) {
    while (atomic_cmpxchg(lock, 0, 1)) {}
    g[0]++;
    atomic_xchg(lock, 0);
}

kernel void waits_within_the_group(volatile local int* flag) { while (!*flag) {} }

kernel void retries(global int* sums, global int* bins) {
    int old = 0, seen;
    while ((seen = atomic_cmpxchg(sums + bins[get_global_id(0)], old, old * 3 + 1)) != old) old = seen;
}
