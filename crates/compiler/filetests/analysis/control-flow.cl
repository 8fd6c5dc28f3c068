// test: kernel=nest
// regex: B=%[\w.]+
// check: entry:
// check: loop $(outer=$B): after
// nextln: $outer:
// check: loop $(inner=$B): after
// sameln: latches $inner; each iteration runs $inner
kernel void nest(volatile global int* a, int n) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) *a = i + j;
}

// Neither arm of a branch runs in each iteration, but the block in which they join does.
// test: kernel=diamond
// regex: B=%[\w.]+
// check: loop $(head=$B): after
// sameln: latches $(latch=$B);
// sameln: each iteration runs $head, $latch$(=\n)
// check: $(first=$B): after $head; dominated by $head$(=\n)
// check: $(second=$B): after $head; dominated by $head$(=\n)
// check: $latch: after $first, $second; dominated by $head; inevitable
kernel void diamond(volatile global int* a, int n) {
    do {
        if (a[0]) a[1] = a[2];
        else atomic_inc(a);
    } while (--n);
}
