// A pointer argument and a struct's field lie in the block, but a buffer's element does not.
// test:
// check: load ptr addrspace(1)
// sameln: ; offset 144
// check: load float
// sameln: ; offset 168
// check: load i32
// not: ; offset
// check: ret void
typedef struct { int pad[4]; float scale; } Settings;
kernel void k(global int* a, Settings settings) { a[1] = a[0] * settings.scale; }
