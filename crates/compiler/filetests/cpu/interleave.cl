// test: kernel=chain local=64
// check: (8 lanes x 4 vectors x 1 rows)

// Short rows give their vectors to several.
// test: kernel=in_rows device=avx512 local=16,16
// check: (16 lanes x 1 vectors x 4 rows)

// test: kernel=copies local=64
// check: (8 lanes x 1 vectors x 1 rows)
float iterate(float x, int n) {
    for (int i = 0; i < n; i++) x = x * x + 1;
    return x;
}

kernel void chain(global float* a, int n) { a[get_global_id(0)] = iterate(a[get_global_id(0)], n); }

kernel void in_rows(local float* s, int n) {
    int i = get_local_id(1) * 100 + get_local_id(0);
    s[i] = iterate(s[i], n);
}

kernel void copies(global int* to, global int* from) { to[get_global_id(0)] = from[get_global_id(0)]; }
