// test: local=64
// not: alloca
// check: phi <8 x i32>
kernel void k(global int* g, int n) {
    int x = g[get_global_id(0)];
    for (int i = 0; i < n; i++) x = x * x + i;
    g[get_global_id(0)] = x;
}
