// test: kernel=uses
// check: ; sub-groups of 8

// test: kernel=ignores
// not: ; sub-groups
kernel void uses(global int* g) { g[get_global_id(0)] = sub_group_reduce_add(g[get_global_id(0)]); }
kernel void ignores(global int* g) { g[get_global_id(0)] = 1; }
