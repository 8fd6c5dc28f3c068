// The parts of the context switch share one read of the block's width.
// test:
// check: $(=call .*)sreg.ntid.x
// not: $(=call .*)sreg.ntid.x
kernel void k(volatile global int* g, int n) {
    int sum = 0;
    while (*g) sum += g[1];
    g[2] = sum;
}
