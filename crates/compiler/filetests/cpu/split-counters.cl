// The pointer needs no private memory.
// test: local=64 show=report
// check: private memory: 0 bytes
kernel void k(global float* g, int n, int pitch) {
    local float s[64];
    int l = get_local_id(0);
    global float* p = g + l;
    for (int i = 0; i < n; i++, p += pitch) {
        s[l] = *p;
        barrier(CLK_LOCAL_MEM_FENCE);
        *p = s[63 - l];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
