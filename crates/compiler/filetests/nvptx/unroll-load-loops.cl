// Four loads in the loop and one in its remainder, unless the program forbids unrolling.
// test: show=asm
// check: ; kernel strides
// check: ld.global.nc.b32
// check: ld.global.nc.b32
// check: ld.global.nc.b32
// check: ld.global.nc.b32
// check: ld.global.nc.b32
// not: ld.global.nc.b32
// check: ; kernel forbids
// check: ld.global.nc.b32
// not: ld.global.nc.b32
kernel void strides(global int* g, local int* bins, int n) {
    for (int i = get_global_id(0); i < n; i += 96000) atomic_inc(bins + g[i]);
}
kernel void forbids(global int* g, local int* bins, int n) {
#pragma unroll 1
    for (int i = get_global_id(0); i < n; i += 96000) atomic_inc(bins + g[i]);
}
