// The load must stay before the store, and gives the other value itself.
// test: device=avx512 local=64 disjoint disable=version-full-steps
// check: @llvm.masked.load.v16i32$(=.*)splat (i32 7))
// check: @llvm.masked.store
kernel void k(global int* flags, global int* p, global int* out) {
    int i = get_global_id(0), taken = 7;
    if (flags[i]) { taken = p[i]; p[i] = 0; }
    out[i] = taken;
}
