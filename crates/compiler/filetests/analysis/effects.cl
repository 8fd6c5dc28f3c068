// test:
// regex: END=\n
// check: !invariant.load
// sameln: ; computation; reaches memory$END
// check: load float
// sameln: ; reaches memory$END
// check: @llvm.fabs
// sameln: ; computation$END
// check: store float
// sameln: ; reaches memory$END
// check: @__ferrule_barrier
// sameln: ; for each work-item$END
// check: atomicrmw
// sameln: ; reaches memory; for each work-item$END
// check: load volatile
// sameln: ; reaches memory; for each work-item$END
kernel void k(global float* a, volatile global int* count) {
    a[1] = fabs(a[0]);
    barrier(CLK_GLOBAL_MEM_FENCE);
    atomic_inc(count);
    count[1] = count[2];
}
