// A char is the low bits of the int.
// test: device=avx2,gpu
// check: $(int=%\w+) = call i32 @llvm.fptosi.sat.i32.f32
// nextln: $(frozen=%\w+) = freeze i32 $int
// nextln: trunc i32 $frozen to i8
kernel void k(global uchar* g, float x) { *g = x; }
