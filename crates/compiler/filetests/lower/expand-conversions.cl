// The CPU needs a guard, unless a clamp keeps the value in range.
// test:
// check: ; kernel unbounded
// check: fcmp olt float $(=%\w+), 0x41E0000000000000
// nextln: select
// nextln: fptosi
// check: ; kernel clamped
// not: 0x41E0000000000000
// check: fptosi

// test: device=gpu kernel=unbounded
// not: fcmp
// check: fptosi float
// nextln: freeze
kernel void unbounded(global int* g, float x) { *g = x; }
kernel void clamped(global int* g, float x) { *g = fmin(fmax(x, 0.0f), 255.0f); }
