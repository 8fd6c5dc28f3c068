// test: local=64
// not: fcmp
// check: cvtt
kernel void k(global int* to, global float* from) { to[get_global_id(0)] = from[get_global_id(0)]; }
