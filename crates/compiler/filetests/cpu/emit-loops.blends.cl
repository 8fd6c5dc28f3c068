// Local memory needs no masked store, and without masked loads it needs no access for each lane.
// test: kernel=in_local local=64 show=ir
// not: llvm.masked.store
// check: store <8 x i32>
// not: llvm.masked.store

// test: kernel=in_local local=64 device=sse2,neon show=ir
// not: store i32
// check: store <4 x i32>
// not: store i32

// The other lanes' elements of a buffer may be another thread's.
// test: kernel=in_global local=64 show=ir
// check: llvm.masked.store
kernel void in_local(local int* s) { int l = get_local_id(0); if (s[l] > 0) s[l + 64] = s[l + 128]; }

kernel void in_global(global int* g) { int l = get_global_id(0); if (g[l] > 0) g[l + 64] = l; }
