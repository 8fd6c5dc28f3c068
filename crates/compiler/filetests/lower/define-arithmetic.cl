// A divisor that could trap becomes 1.
// test: device=avx2,gpu kernel=divides
// check: $(divisor=%\w+) = select i1 $(=%\w+), i32 1,
// nextln: sdiv i32 $(=%\w+), $divisor

// test: device=avx2,gpu kernel=contracts
// check: call float @llvm.fma.f32

// test: device=sse2 kernel=contracts
// check: fmul float
// nextln: fadd float

// test: kernel=takes_the_least
// check: fcmp ogt
// check: fcmp uno

// test: device=gpu kernel=takes_the_least
// check: $(=call .*)@llvm.minnum
kernel void divides(global int* g) { g[0] = g[1] / g[2]; }
kernel void contracts(global float* g) { g[0] = g[1] * g[2] + g[3]; }
kernel void takes_the_least(global float* g) { g[0] = fmin(g[1], g[2]); }
