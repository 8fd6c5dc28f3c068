// test: kernel=fixed
// check: rsqrt.approx.ftz

// 0.25, and the least subnormal number.
// test: kernel=given @floor=1048576000
// check: rsqrt.approx.ftz

// test: kernel=given @floor=1
// not: rsqrt.approx.ftz

// test: kernel=product
// not: rsqrt.approx.ftz
kernel void fixed(global float* g, float x, float y) { *g = rsqrt(x * x + y * y + 0.01f); }
kernel void given(global float* g, float floor, int n) { for (int i = 0; i < n; i++) g[i] = rsqrt(g[i] * g[i] + floor); }
kernel void product(global float* g, float x, float y) { *g = rsqrt(x * y + 0.01f); }
