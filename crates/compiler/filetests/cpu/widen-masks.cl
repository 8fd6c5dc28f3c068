// test: local=64
// not: phi <8 x i1>
kernel void k(global int* g) {
    int x = g[get_global_id(0)];
    while (x < 1000) x = x * x + 1;
    g[get_global_id(0)] = x;
}
