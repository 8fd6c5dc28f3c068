// test: local=1
// not: @region
kernel void k(global int* g) { g[get_group_id(0)] = get_local_id(0); }
