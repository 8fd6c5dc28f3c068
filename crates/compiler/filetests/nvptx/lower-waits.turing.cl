// Turing has no `redux`, so lanes search for the lowest position.
// test: device=sm_75
// not: redux
// check: call i32 @llvm.ctlz
// not: redux
kernel void k(global int* g) { if (*g) g[1] = sub_group_broadcast(g[get_local_id(0)], 3); }
