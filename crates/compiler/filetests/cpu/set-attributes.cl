// test:
// check: "prefer-vector-width"="256"
// sameln: "probe-stack"="inline-asm"
kernel void k(global int* g) { g[get_global_id(0)] = 1; }
