// The lanes that take the branch meet, and the shuffle names just those.
// test:
// check: call i32 @__ferrule_meet
// check: $(=call .*)@llvm.nvvm.shfl.sync.idx.i32(i32 %
kernel void k(global int* g) {
    global int* own = g + get_global_id(0);
    if (*own) *own = sub_group_non_uniform_broadcast(*own, 3);
}
