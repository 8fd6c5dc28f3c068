// test: kernel=mixes local=128
// check: ; sparse steps: by parts true, up to $(=[1-4]) columns as scalars

// test: kernel=counts_on_lockstep local=128
// not: $(=up to [1-9])
kernel void mixes(global const int* lengths, local float* sum, global float* in, int n) {
    for (int g = 0; g < n; g++) {
        for (int i = get_local_id(0), end = lengths[g]; i < end; i += 128) sum[g + i] += in[i] * in[i] + 1;
        barrier(CLK_GLOBAL_MEM_FENCE);
    }
}

kernel void counts_on_lockstep(volatile local int* s, int n) {
    barrier(CLK_LOCAL_MEM_FENCE);
    int l = get_local_id(0);
    if (l < n) s[l] += s[l + 2], s[l] += s[l + 1];
}
