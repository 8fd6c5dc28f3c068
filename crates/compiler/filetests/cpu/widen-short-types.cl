// test: local=64
// check: (32 lanes
kernel void k(global uchar* g) { g[get_global_id(0)] = add_sat(g[get_global_id(0)], (uchar)3); }
