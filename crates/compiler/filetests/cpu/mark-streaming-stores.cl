// test: kernel=writes disjoint cache=1 global=1048576 local=64
// check: !ferrule.streams

// test: kernel=writes disjoint cache=1 global=1048576 local=64 show=ir
// check: !nontemporal

// The cache can keep this result.
// test: kernel=writes disjoint cache=32 global=1048576 local=64
// not: !ferrule.streams

// test: kernel=updates disjoint cache=1 global=1048576 local=64
// not: !ferrule.streams
kernel void writes(global int* to, global int* from) { to[get_global_id(0)] = from[get_global_id(0)]; }
kernel void updates(global int* g) { g[get_global_id(0)]++; }
