// test:
// check: .version 8.7
// check: .target sm_90
// check: .entry ferrule_kernel
// check: st.global.b32
kernel void k(global int* g) { *g = 1; }
