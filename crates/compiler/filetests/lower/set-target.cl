// test:
// check: target triple = "x86_64

// The GPU's back end sets its own, once it has converted the address spaces.
// test: device=gpu
// not: nvptx
kernel void k(global int* g) { *g = 1; }
