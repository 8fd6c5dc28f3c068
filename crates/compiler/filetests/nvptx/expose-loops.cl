// The loops that the code generator would add are there in time to be planned.
// test: kernel=copies
// not: call void @llvm.memcpy
// check: phi

// test: show=asm
// check: ; kernel copies
// check: loop: polled
// check: ; kernel swaps
// check: loop: polled
kernel void copies(global char* g, int n) { __builtin_memcpy(g, g + 99, n); }
kernel void swaps(global atomic_float* g) { atomic_fetch_min(g, 1.0f); }
