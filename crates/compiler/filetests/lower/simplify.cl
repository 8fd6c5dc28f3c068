// The loops are unrolled, and the array becomes registers.
// test: device=avx2,gpu
// not: alloca
// not: phi
// check: ret void
kernel void k(global int* g) {
    int own[3];
    for (int i = 0; i < 3; i++) own[i] = g[i];
    for (int i = 0; i < 3; i++) g[i] = own[2 - i];
}
