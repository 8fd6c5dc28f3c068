// The rest of an unrolled loop needs no poll.
// test: show=plan-polls
// check: ; polls: 1

// test: show=asm
// check: loop: at most $(=[37]) passes
kernel void k(global int* g, int n) {
    int sum = 0;
    for (int i = 0; i < n; i++) sum += g[i];
    *g = sum;
}
