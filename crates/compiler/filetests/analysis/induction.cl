// test: kernel=rising
// check: at most 25 iterations
// nextln: step 4; repeats while
kernel void rising(volatile global int* a, int n) {
#pragma unroll 1
    for (int i = n & 7; i < 100; i += 4) *a = i;
}

// test: kernel=falling
// check: at most 30 iterations
// nextln: start 90; step -3
kernel void falling(volatile global int* a) {
#pragma unroll 1
    for (int i = 90; i > 0; i -= 3) *a = i;
}

// The ranges of ids bound a start.
// test: kernel=from_id
// check: at most 16 iterations
kernel void from_id(volatile global int* a) {
    for (int i = get_local_id(0); i < 2048; i += 128) *a = i;
}

// test: kernel=halving
// check: at most 33 iterations
// nextln: step not constant
kernel void halving(volatile global int* a, uint n) {
    for (uint i = n; i > 0; i >>= 1) *a = i;
}

// This counter may overflow, and its `nsw` is not believed.
// test: kernel=overflowing
// check: no bound
// nextln: start 0; step 2
kernel void overflowing(volatile global int* a, int n) {
    for (int i = 0; i < n; i += 2) *a = i;
}

// test: kernel=restarted
// check: no bound
// not: counter
kernel void restarted(volatile global int* a) {
    for (int i = 0; i < 100; i++)
        if (*a) i = 0;
}
