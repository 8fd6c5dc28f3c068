// test: local=48
// check: range(i32 0, 48) i32 @llvm.nvvm.read.ptx.sreg.tid.x
// check: call void @llvm.nvvm.membar
kernel void k(global int* g) {
    g[get_local_id(0)] = 1;
    mem_fence(CLK_GLOBAL_MEM_FENCE);
}
