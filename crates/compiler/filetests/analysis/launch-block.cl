// A struct's field has a fixed place, but an element that an index chooses has none.
// test:
// check: load ptr addrspace(1)
// sameln: ; offset 128
// check: load float
// sameln: ; offset 152
// check: load i32
// not: ; offset
// check: ret void
typedef struct { int pad[4]; float scale; } Settings;
kernel void k(global int* a, Settings settings) { a[1] = a[0] * settings.scale; }
