// A short kernel issues the loads of four groups before any store.
// test:
// check: ; groups in a block: 4
// check: $(=load i32, ptr addrspace.*\n.*)load i32, ptr addrspace(1)
// nextln: load i32, ptr addrspace(1)
// nextln: load i32, ptr addrspace(1)

// test: global=4096
// check: ; groups in a block: 1

// In several dimensions, they follow each other along the last that has enough groups.
// test: options=-DROWS global=4096,4096,2 groups=16,4096,2
// check: ; groups in a block: 4, along axis 1
#ifdef ROWS
#define get_global_id(axis) (get_global_id(0) + 4096 * get_global_id(1) + (get_global_id(2) << 24))
#endif
kernel void k(global int* g, int n) { if (get_global_id(0) < n) g[get_global_id(0)]++; }
