// test: local=64
// not: @__ferrule_column
// check: store i32
kernel void k(global int* g) { g[get_global_id(0)] = 1; }
