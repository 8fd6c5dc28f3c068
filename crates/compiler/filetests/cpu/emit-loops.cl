// test: kernel=branches local=64 disable=version-full-steps
// check: define void @run_groups
// check: load <8 x i32>
// check: icmp slt <8 x i32>
// check: @llvm.masked.store.v8i32

// A branch that all lanes take stays one.
// test: kernel=uniform local=64
// not: @llvm.masked
kernel void branches(global int* a, global int* b) {
    int i = get_global_id(0);
    if (a[i] < 0) b[i] = 1;
}

kernel void uniform(global int* a, global int* b) {
    if (a[0] < 0) b[get_global_id(0)] = 1;
}
