// test:
// check: ; kernel ignores_groups
// check: ; flat: true
// check: ; kernel reads_its_local_id
// not: ; flat: true

// test: wide
// not: ; flat: true

// test: device=gpu
// not: ; flat: true
kernel void ignores_groups(global int* g) { g[get_global_id(0)] = 1; }
kernel void reads_its_local_id(global int* g) { g[get_global_id(0)] = get_local_id(0); }
kernel void has_a_barrier(global int* g) { barrier(CLK_GLOBAL_MEM_FENCE); }
