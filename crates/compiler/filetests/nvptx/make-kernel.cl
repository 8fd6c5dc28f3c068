// test: local=16,4
// check: define ptx_kernel void @ferrule_kernel(ptr byval(
// check: "nvvm.maxntid"="64"

// A limit on registers applies unless the group needs a lower one.
// test: show=asm options='-cl-nv-maxrregcount 40 -cl-nv-opt-level 2'
// check: .maxnreg 40

// test: show=asm options=-cl-nv-maxrregcount=200
// check: .maxntid 1024
kernel void k(global int* g) { *g = 1; }
