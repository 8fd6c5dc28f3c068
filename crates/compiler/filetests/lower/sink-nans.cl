// The sum pays for one marker, after its loop.
// test: device=avx2,gpu
// check: $(marked=%\w+) = call float @llvm.arithmetic.fence
// nextln: store float $marked
kernel void k(global float* g, int n) {
    float sum = 0;
    for (int i = 0; i < n; i++) sum += g[i];
    *g = sum;
}
