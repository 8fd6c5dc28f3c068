// A block adds its piece's start to its id, and leaves at once if the stream has halted.
// test: kernel=k quick
// check: $(id=%\w+) = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x
// check: add i32 $id,
// check: ret void
// check: ret void

// Only a load whose address no memory decides comes before that check.
// test: kernel=follows quick
// check: load i32, ptr addrspace(1)
// not: load i32, ptr addrspace(1)
// check: br i1
// check: load i32, ptr addrspace(1)

// A grid may run backwards, unless its groups can tell each other anything.
// test: kernel=k
// check: ; reversible: true

// test: kernel=counts
// check: ; reversible: false
kernel void counts(global int* g) { g[atomic_inc(g)] = get_group_id(0); }

kernel void follows(global int* g) { *g = g[g[get_global_id(0)]]; }

kernel void k(global int* g) { *g = get_group_id(0); }
