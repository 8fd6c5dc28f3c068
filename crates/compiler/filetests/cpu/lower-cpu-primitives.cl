// test: kernel=device
// check: fence seq_cst

// One thread runs the whole group.
// test: kernel=group
// not: fence seq_cst
// not: call void @__ferrule_fence
kernel void device() { atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_seq_cst, memory_scope_device); }
kernel void group() { atomic_work_item_fence(CLK_LOCAL_MEM_FENCE, memory_order_seq_cst, memory_scope_work_group); }
