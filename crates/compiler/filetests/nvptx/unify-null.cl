// test:
// not: addrspacecast (ptr null
// check: store ptr addrspace(3) null
kernel void k(local int* global* g) { *g = NULL; }
