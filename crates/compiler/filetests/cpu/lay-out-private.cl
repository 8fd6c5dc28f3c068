// test:
// check: ; private memory: 256 bytes a work-item
// not: alloca
// check: call i64 @__ferrule_slot()

// The elements are interleaved, so one index is one vector.
// test: show=report
// check: , 0 scattered accesses
kernel void k(global float* a, global int* b, int n) {
    float t[64];
    for (int i = 0; i < n; i++) t[i] = a[i + get_global_id(0)];
    a[get_global_id(0)] = t[b[0]];
}
