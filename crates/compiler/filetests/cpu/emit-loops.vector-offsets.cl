// LLVM's fast selector for AArch64 copies a vector of offsets from the flags.
// test: quick device=sve256 show=asm
// not: NZCV
// check: ret
// not: NZCV
__attribute__((intel_reqd_sub_group_size(4))) kernel void k(global long* a, global int* b) {
    if (b[get_global_id(0)]) a[get_global_id(0)] = sub_group_broadcast_first(a[b[get_global_id(0)]]);
}
