// Only buffers that nothing writes are read through the read-only cache.
// test: disjoint quick show=asm
// check: ; kernel adds
// check: ld.global.nc.b32
// not: .nc.b32
// check: ; kernel reads_either
// not: .nc.b32

// test: quick show=asm
// not: .nc.b32
kernel void adds(global int* a, global int* b, int n) { a[n] += b[n]; }
kernel void reads_either(global int* a, global int* b, int n) { a[0] = 1; a[1] = (n ? a : b)[n]; }
