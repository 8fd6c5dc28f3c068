// test: quick
// check: ; loops whose iterations the launch tells: 1 of 2
kernel void k(global int* g, int n) {
    for (int i = 0; i < n; i++) g[i] = i;
    while (g[0]) g[0] /= 2;
}
