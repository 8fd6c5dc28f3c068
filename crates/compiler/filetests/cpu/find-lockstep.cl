// test: kernel=lacks_a_barrier quick
// check: ; may count on work-items running in lockstep

// test: kernel=reduces quick
// not: lockstep

// test: kernel=reads_the_total quick
// not: lockstep

// test: kernel=copies quick
// not: lockstep
kernel void lacks_a_barrier(volatile local int* s) {
    int l = get_local_id(0);
    s[l] += s[l + 2];
    s[l] += s[l + 1];
}

kernel void reduces(local int* s, int n) {
    for (int l = get_local_id(0); n > 0; n /= 2) {
        if (l < n) s[l] += s[l + n];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

kernel void copies(local int* to, local int* from, int n) {
    for (int i = get_local_id(0); i < n; i += 64) to[i] = from[i + 1];
}

kernel void reads_the_total(global float2* total, int n) {
    local float2 s[64];
    int l = get_local_id(0);
    for (; n > 0; n /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (l < n) s[l] += s[l + n];
    }
    if (l == 0) *total = s[0].x + ((local float*)s)[1];
}
