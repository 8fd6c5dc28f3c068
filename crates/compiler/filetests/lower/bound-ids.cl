// test: device=avx2,gpu local=48
// check: range(i32 0, 48) i32 @__ferrule_local_id_x
// not: $(=call .*)@__ferrule_local_id_y

// test: device=avx2,gpu
// check: range(i32 0, 1024) i32 @__ferrule_local_id_x
kernel void k(global int* g) { g[get_local_id(0)] = get_local_id(1); }
