// test: kernel=reduces local=256
// check: stops at the last work-item with work

// test: kernel=corner local=64,1
// check: stops at the last work-item with work

// The range was chosen to suit this limit.
// test: kernel=corner local=64,1 @n=1000
// not: stops at
kernel void reduces(local int* s, int n) {
    int l = get_local_id(0);
    for (int reach = n; reach > 0; reach /= 2) {
        if (l < reach) s[l] += s[l + reach];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

kernel void corner(global int* g, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x < n && y < n) g[y * n + x]++;
}
