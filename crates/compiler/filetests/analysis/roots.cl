// test: kernel=known
// check: store volatile i32 1
// sameln: ; argument a
// check: store volatile i32 2
// sameln: ; several
// check: store volatile i32 3
// sameln: ; local
// check: load i32, ptr addrspace(2)
// sameln: ; program
// check: store volatile i32 4
// sameln: ; argument b
constant int table[] = {3, 1, 4};
kernel void known(volatile global int* a, volatile global int* b, volatile local int* l, int n) {
    a[n] = 1;
    *(n > 0 ? a : b) = 2;
    l[n] = 3;
    for (volatile global int* p = b + table[n]; *p; p++) *p = 4;
}

// test: kernel=unknown
// check: store volatile i32 1
// sameln: ; unknown
// check: store volatile i32 2
// sameln: ; unknown
// check: store volatile i32 3
// sameln: ; unknown
typedef struct { volatile global int* data; } View;
kernel void unknown(global View* views, View view, ulong address) {
    *views->data = 1;
    *view.data = 2;
    *(volatile global int*)address = 3;
}
