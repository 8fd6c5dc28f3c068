// test: show=asm quick
// check: ; kernel ordered
// check: fence.sc.gpu
// check: atom.
// check: fence.acquire.gpu
// check: ; kernel relaxed
// not: fence
kernel void ordered(global atomic_int* g) { atomic_fetch_add(g, 1); }
kernel void relaxed(global int* g) { atomic_inc(g); }
