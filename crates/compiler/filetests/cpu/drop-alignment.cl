// test:
// check: store <16 x i32> $(=.*), align 8
kernel void k(global int16* g) { g[get_global_id(0)] = 1; }
