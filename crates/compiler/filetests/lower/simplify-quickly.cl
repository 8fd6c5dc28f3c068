// Branches on known values go, but loops stay.
// test: quick @n=0
// not: store i32 7
// check: phi
// not: store i32 7
kernel void k(global int* g, int n) {
    if (n) *g = 7;
    for (int i = 0; i < 3; i++) g[i]++;
}
