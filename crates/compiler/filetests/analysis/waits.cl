// test: kernel=lock
// check: may wait for any group$(=\n)
kernel void lock(global int* a) {
    while (atomic_xchg(a, 1)) {}
}

// test: kernel=flag
// check: may wait for its own group, at a barrier
kernel void flag(volatile local int* done) {
    do barrier(CLK_LOCAL_MEM_FENCE);
    while (!*done);
}

// The read reaches the exit only through memory.
// test: kernel=through_memory
// check: may wait for any group
kernel void through_memory(volatile global int* a, global int* seen, int n) {
    do seen[n] = *a;
    while (!seen[0]);
}

// test: kernel=retry
// check: cannot wait
kernel void retry(volatile global int* a, int n) {
    int old;
    do old = *a;
    while (atomic_cmpxchg(a, old, old * n) != old);
}

// test: kernel=tickets
// check: cannot wait
kernel void tickets(global int* next, global int* out, int n) {
    for (int task; (task = atomic_inc(next)) < n;) out[task] = task;
}

// test: kernel=counted
// check: cannot wait
kernel void counted(global int* a, global int* out, int n) {
    for (int i = 0; i < n; i++) out[i] = atomic_inc(a);
}
