// A block adds its piece's start to its id, and leaves at once if the stream has halted.
// test: quick
// check: $(id=%\w+) = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x
// check: add i32 $id,
// check: ret void
// check: ret void
kernel void k(global int* g) { *g = get_group_id(0); }
