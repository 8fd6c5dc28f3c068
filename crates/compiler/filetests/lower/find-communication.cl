// test: device=avx2,gpu
// check: ; kernel alone
// nextln: ; may communicate: false
// check: ; kernel at_a_barrier
// nextln: ; may communicate: true
// check: ; kernel by_an_atomic
// nextln: ; may communicate: true
// check: ; kernel by_a_flag
// nextln: ; may communicate: true
kernel void alone(global int* g) { volatile int own = 1; g[get_global_id(0)] = own; }
kernel void at_a_barrier(global int* g) { g[0] = 1; barrier(CLK_GLOBAL_MEM_FENCE); g[1] = g[2]; }
kernel void by_an_atomic(global int* g) { atomic_inc(g); }
kernel void by_a_flag(volatile global int* g) { *g = 1; }
