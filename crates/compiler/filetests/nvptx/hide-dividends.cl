// A remainder that indexes an array is computed in 32 bits.
// test:
// check: $(dividend=%\w+) = call i32 asm "", "=r,0"
// nextln: urem i32 $dividend, 3

// test: show=asm
// not: mul.hi.u64
kernel void k(local int* rows, int n) {
    for (int i = 0; i < n; i++) {
        rows[i % 3 * 129 + get_local_id(0)] += i;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
