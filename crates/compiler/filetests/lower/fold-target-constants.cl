// test: device=avx2,gpu
// not: $(=call .*)@__ferrule_sub_group_width

// test: device=avx2 show=simplify
// check: store i32 8,

// test: device=gpu show=simplify
// check: store i32 32,
kernel void k(global uint* g) { *g = get_max_sub_group_size(); }
