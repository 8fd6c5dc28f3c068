// test:
// not: uitofp
// check: @llvm.nvvm.prmt(
// check: fadd float $(=%\w+), 0xC160000000000000
// not: uitofp
kernel void k(global float* to, global uint* from) { *to = *from >> 8 & 0xff; }
