// test: kernel=sorts
// not: alloca

// Two arrays that a loop carries would overfill the registers.
// test: kernel=carries device=avx2,avx512
// check: alloca [32 x float]
// check: alloca [32 x float]
kernel void sorts(global float* a, int n) {
    float v[25];
    int g = get_global_id(0);
    for (int i = 0; i < 25; i++) v[i] = a[g + i * n];
    for (int i = 0; i < 13; i++)
        for (int j = i + 1; j < 25; j++)
            if (v[j] < v[i]) { float t = v[i]; v[i] = v[j]; v[j] = t; }
    a[g] = v[12];
}

kernel void carries(global float* a, global int* b, int n) {
    float p[32], q[32], x = 0;
    int i = get_global_id(0);
    for (int d = 0; d < 32; d++) p[d] = a[d * n + i], q[d] = 0;
    for (int j = 0; j < n; j++) {
        for (int d = 0; d < 32; d++) x += p[d] * a[j * 32 + d];
        for (int d = 0; d < 32; d++) q[d] = q[d] * x + b[j * 32 + d];
    }
    for (int d = 0; d < 32; d++) a[d * n + i] = q[d];
}
