// test: kernel=grid_stride local=64
// check: ; also without masks: 0 guarded blocks, 1 loops

// test: kernel=grid_stride local=64 show=ir
// check: load <8 x i32>
// check: @llvm.masked.load

// test: kernel=guarded local=64
// check: ; also without masks: 1 guarded blocks, 0 loops

// Data seldom lets all lanes pass.
// test: kernel=by_data local=64
// check: ; also without masks: 0 guarded blocks, 0 loops
kernel void grid_stride(global int* g, int n) {
    int sum = 0;
    for (int i = get_global_id(0); i < n; i += 4096) sum += g[i];
    g[get_global_id(0)] = sum;
}

kernel void guarded(global int* to, global int* from, int n) {
    int i = get_global_id(0);
    if (i < n) to[i] += from[i];
}

kernel void by_data(global int* to, global int* from) {
    int i = get_global_id(0);
    if (from[i] > 0) to[i] += from[i + 1];
}
