// Twelve words take three loads. A row that is not aligned, or a pragma, leaves the loop as it is.
// test: device=sm_90 show=asm aligned disjoint disable=add-prologue
// check: ; kernel walks
// not: ld.global.nc.b32
// check: ld.global.nc.v4.b32
// check: ld.global.nc.v4.b32
// check: ld.global.nc.v4.b32
// not: ld.global.nc
// check: ; kernel is_not_aligned
// not: .v4.
// check: ; kernel forbids
// not: .v4.
#define MIX(x) sum = rotate(sum * (x), sum) ^ sum >> 7, sum += sum * sum >> 9, sum ^= sum * (x) >> 3
#define OFTEN(x) MIX(x), MIX(x), MIX(x), MIX(x), MIX(x), MIX(x), MIX(x), MIX(x)
#define WALK(length, pragma)                                                                      \
    uint sum = 1; int row = length * get_global_id(0);                                            \
    pragma for (int i = 0; i < 100; i++)                                                          \
        OFTEN(in[row + 3 * i]), OFTEN(in[row + 3 * i + 1]), OFTEN(in[row + 3 * i + 2]);           \
    out[get_global_id(0)] = sum;
kernel void walks(global uint* in, global uint* out) { WALK(300, ) }
kernel void is_not_aligned(global uint* in, global uint* out) { WALK(301, ) }
kernel void forbids(global uint* in, global uint* out) { WALK(300, _Pragma("unroll 1")) }
