// Neighbours move together only in buffers that are known to be aligned.
// test: aligned show=asm
// check: ld.global.v4
// check: st.global.v4

// test: show=asm
// not: .v4
kernel void k(global int* g) { vstore4(vload4(get_global_id(0), g) + 1, 7, g); }
