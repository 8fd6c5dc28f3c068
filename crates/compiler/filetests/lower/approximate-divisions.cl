// With relaxed math, the GPU multiplies by an estimate, or by a constant's reciprocal.
// test: device=gpu options=-cl-fast-relaxed-math
// not: fdiv
// check: @llvm.nvvm.rcp.approx.ftz.f
// check: fmul
// check: 2.500000e-01
// not: fdiv

// test: device=gpu
// check: fdiv
// not: rcp.approx

// test: device=avx2 options=-cl-fast-relaxed-math
// check: fdiv
// not: rcp.approx
kernel void k(global float2* g) { g[0] = g[1] / g[2] / 4; }
