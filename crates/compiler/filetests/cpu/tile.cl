// test: device=avx2,avx512 local=16,16
// check: (8 lanes x 1 vectors x 8 rows)
// check: ; tiled: store
kernel void k(global int* a, global int* b) {
    int x = get_global_id(0), y = get_global_id(1);
    b[x * 999 + y] = a[y * 999 + x];
}
