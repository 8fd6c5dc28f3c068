// test: kernel=hash quick
// check: mad.lo.u32

// test: kernel=sums quick
// not: mad.lo.u32
#define ROUNDS _Pragma("unroll") for (int i = 0; i < 40; i++)
kernel void hash(global uint* g, uint a, uint b) { ROUNDS a += rotate(b, 5u) ^ b >> 3, b ^= rotate(a, 9u); *g = a; }
kernel void sums(global uint* g, uint a, uint b) { ROUNDS a += rotate(b, 5u), b += a; *g = a; }
