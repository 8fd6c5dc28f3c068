// test:
// not: call spir_func void @__ferrule_mark_order

// test: checked races
// check: call spir_func void @__ferrule_mark_order
kernel void k() { barrier(CLK_LOCAL_MEM_FENCE); }
