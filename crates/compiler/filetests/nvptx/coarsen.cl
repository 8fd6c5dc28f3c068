// A short kernel issues the loads of four groups before any store.
// test:
// check: ; groups in a block: 4
// check: $(=load i32, ptr addrspace.*\n.*)load i32, ptr addrspace(1)
// nextln: load i32, ptr addrspace(1)
// nextln: load i32, ptr addrspace(1)

// test: global=4096
// check: ; groups in a block: 1
kernel void k(global int* g, int n) { if (get_global_id(0) < n) g[get_global_id(0)]++; }
