// test:
// not: $(=call .*)@__ferrule_gather_lanes

// test: device=gpu
// check: $(=call .*)@__ferrule_gather_lanes
kernel void k(global int* g) { g[get_global_id(0)] = sub_group_reduce_add(g[get_global_id(0)]); }
