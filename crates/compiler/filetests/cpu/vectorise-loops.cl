// test: kernel=sums local=1
// check: phi <8 x i32>

// LLVM would take this index for one that keeps rising.
// test: kernel=wraps local=1
// not: x i32>
kernel void sums(global int* g, int n) {
    int sum = 0;
    for (int i = 0; i < n; i++) sum += g[i];
    g[get_local_id(0) + get_group_id(0)] = sum;
}

kernel void wraps(global int* g, int n) {
    for (int i = 0; i < n; i++) g[4 * get_group_id(0) + (i & 3)] = i;
}
