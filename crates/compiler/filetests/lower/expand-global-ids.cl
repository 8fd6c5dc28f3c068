// test: device=gpu
// check: call i32 @__ferrule_group_id_x
// check: mul nsw i32
// check: call i32 @__ferrule_local_id_x
// nextln: add nsw i32

// test: device=gpu wide
// check: mul nsw i64

// Merged groups have no ids.
// test:
// not: @__ferrule_group_id_x
// check: call i32 @__ferrule_local_id_x
kernel void k(global int* g) { g[get_global_id(0)] = 1; }
