// A result gets a marker where it leaves arithmetic. A float that is only copied gets none.
// test: device=avx2,gpu
// check: ; kernel computes
// check: $(sum=%\w+) = fadd
// nextln: @llvm.arithmetic.fence.f32(float $sum)
// check: ; kernel copies
// not: arithmetic.fence
kernel void computes(global float* g) { g[0] = g[1] + g[2]; }
kernel void copies(global float* g) { g[0] = g[1]; }
