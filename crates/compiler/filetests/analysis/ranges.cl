// What operations alone bound needs no trust.
// test: kernel=operations
// check: and i32
// sameln: operations 0..=15; flags 0..=15; control flow 0..=15
// check: mul
// sameln: operations 0..=45;
// check: urem
// sameln: operations 0..=9;
// check: add
// sameln: operations 0..=54;
kernel void operations(global uint* a, uint n, uint m) { *a = (n & 15) * 3 + m % 10; }

// A product that may wrap may be anything, whatever its flags say.
// test: kernel=wrapping
// check: mul
// sameln: operations any; flags any; control flow any
kernel void wrapping(global int* a, int n) { *a = (n & 0xffff) * 100000; }

// An index needs both a loop's counter and a branch.
// test: kernel=index
// check: phi i32
// sameln: operations any; flags any; control flow 0..=7
// check: add
// sameln: operations any; flags any; control flow 0..=799
kernel void index(volatile global uint* a, uint x) {
    if (x >= 100) return;
#pragma unroll 1
    for (uint y = 0; y < 8; y++) *a = y * 100 + x;
}

// A falling counter, whose test the optimiser makes unsigned.
// test: kernel=falling
// check: phi i32
// sameln: control flow 1..=15
kernel void falling(volatile global int* a) {
#pragma unroll 1
    for (int i = 15; i > 0; i--) *a = i;
}

// test: kernel=id
// check: @__ferrule_local_id_x
// sameln: operations 0..=1023
kernel void id(global int* a) { *a = get_local_id(0); }
