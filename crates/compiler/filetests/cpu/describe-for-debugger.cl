// test: quick debug options=-g
// check: #dbg_declare
// check: name: "__global_id"
kernel void k(global int* g) { *g = 1; }
