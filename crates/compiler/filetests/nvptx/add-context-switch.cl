// A poll reads the clock, and a block that stops takes a slot for its memory.
// test:
// check: ; dynamic shared bytes: 128
// unordered: $(=call .*)@llvm.nvvm.read.ptx.sreg.globaltimer.lo
// unordered: atomicrmw add

// test:
// not: $(=call .*)@__ferrule_suspend
kernel void k(volatile global int* g) { while (*g) {} }
