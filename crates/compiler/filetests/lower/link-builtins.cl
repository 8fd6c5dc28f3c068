// test: device=avx2,gpu
// check: $(=define .*)@_Z8popcountj(
// check: @llvm.ctpop.i32
kernel void k(global uint* g) { *g = popcount(*g); }
