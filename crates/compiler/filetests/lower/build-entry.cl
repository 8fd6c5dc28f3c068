// Each argument is read from the launch block, whose header takes 144 bytes.
// test: device=avx2,gpu
// check: define void @__ferrule_kernel(ptr noalias readonly align 8
// check: i64 144
// nextln: load ptr addrspace(1)
// check: i64 152
// nextln: load i32
// check: @__ferrule_dynamic_local
kernel void k(global int* out, local int* scratch) { *out = *scratch; }
