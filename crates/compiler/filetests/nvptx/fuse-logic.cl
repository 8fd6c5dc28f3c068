// test:
// check: lop3.b32 $$0, $$1, $$2, $$3, 232;
kernel void k(global uint* g, uint a, uint b, uint c) { *g = a & b | a & c | b & c; }
