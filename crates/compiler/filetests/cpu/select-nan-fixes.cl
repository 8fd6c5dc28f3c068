// test: device=avx512 show=asm local=64
// check: vfixupimmps
// not: vcmpunordps

// test: device=avx2 show=asm local=64
// check: vcmpunordps
kernel void k(global float* g) { g[get_global_id(0)] *= 3; }
