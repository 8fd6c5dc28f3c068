// test: device=neon82 quick
// check: atomicrmw xchg $(=.*) acq_rel
kernel void k(global int* lock, global int* data) {
    *data = 1;
    atomic_xchg(lock, 0);
}
