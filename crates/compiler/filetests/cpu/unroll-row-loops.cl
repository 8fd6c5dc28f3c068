// test: local=64 @n=1000
// check: ; strided: $(=.*)load <4 x float>
kernel void k(global float* a, global float* out, int n) {
    int row = get_global_id(0);
    float x = 0;
    for (int k = 0; k < n; k++) x = sqrt(x * x + a[row * n + k]) * x + x * x * x;
    out[row] = x;
}
