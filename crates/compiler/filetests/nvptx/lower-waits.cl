// test: quick
// check: call void @llvm.nvvm.barrier.cta.sync.all

// Unlike `bar.sync`, this form allows a warp to arrive in parts.
// test: show=asm
// not: bar.sync
// check: barrier.sync
// not: bar.sync
kernel void k(global int* g) { g[0] = 1; barrier(CLK_GLOBAL_MEM_FENCE); g[1] = g[2]; }
