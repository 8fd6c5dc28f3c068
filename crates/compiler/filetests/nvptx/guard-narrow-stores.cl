// test: quick
// check: mov.b32 %bits0, %r$()
// sameln: ], %bits0; }
kernel void k(global uchar* g, float x) { *g = as_uint(x + 1); }
