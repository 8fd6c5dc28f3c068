// test: device=avx2,gpu
// not: $(=call .*)@__ferrule_launch
kernel void k(global uint* g) { *g = get_work_dim(); }
