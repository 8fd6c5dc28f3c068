// test: kernel=scatters local=64
// check: ; not vectorised: scattered accesses

// test: kernel=sparse_rows local=64
// check: ; a close call

// test: kernel=scales local=64
// check: ; vectorised
// not: a close call

// A short loop of compare-and-swap leaves the work before it in vectors.
// test: kernel=deposits local=64
// check: ; vectorised
// check: ; a close call
kernel void scatters(global int* g, int n) { g[get_global_id(0) * n] = g[g[get_global_id(0) * n]]; }

kernel void sparse_rows(global float* a, global int* b, global float* sums) {
    int row = get_global_id(0);
    for (int i = b[row]; i < b[row + 1]; i++) sums[row] += a[b[i]];
}

kernel void scales(global float* a) { a[get_global_id(0)] *= 3; }

kernel void deposits(global float* a, global int* sum, int n) {
    float x = a[get_global_id(0)];
    for (int i = 0; i < n; i++) x = exp(x) * sin(x);
    int old = 0, seen;
    while ((seen = atomic_cmpxchg(sum, old, as_int(as_float(old) + x))) != old) old = seen;
}
