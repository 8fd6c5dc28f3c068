// test: device=sm_90 show=asm aligned disjoint disable=coarsen,add-prologue
// check: ; kernel one_guard
// check: ld.global.nc.b32
// not: ld.global.nc
// check: ; kernel two_guards
// check: ld.global.nc.b32
// check: ld.global.nc.b32
// check: ; kernel lanes
// check: ld.global.nc.v4.b32
// not: ld.global.nc
// check: ; kernel short_sums
// check: ld.global.nc.b32
// check: ld.global.nc.b32
kernel void one_guard(global int* in, global int* out, uint i, int c) {
    out[0] = c ? in[(int)(i + 1)] : 0;
    out[9] = 1;
    out[1] = c ? (in + (int)(i + 2))[-1] : 0;
}
kernel void two_guards(global int* in, global int* out, int i, int c, int d) {
    out[0] = c ? in[i] : 0;
    out[1] = d ? in[i] : 0;
}
kernel void lanes(global int* in, global int* out, int i, int c) {
    out[0] = in[4 * i + 1];
    if (c) out[8] = in[4 * i + 2];
}
// The first index wraps at 256.
kernel void short_sums(global int* in, global int* out, uchar i) {
    out[0] = in[(uchar)(i + 1)];
    out[9] = in[i + 1];
}
