; The local memory of work-group collectives, which OpenCL C can declare only inside a kernel.
; Each array has a slot for every sub-group of the largest group. A GPU's sub-groups are wider.

declare spir_func zeroext i1 @__ferrule_is_gpu() nounwind willreturn memory(none)

@totals.gpu = internal addrspace(3) global [32 x i64] undef, align 8
@totals.cpu = internal addrspace(3) global [256 x i64] undef, align 64
@answers.gpu = internal addrspace(3) global [32 x i64] undef, align 8
@answers.cpu = internal addrspace(3) global [256 x i64] undef, align 64

define spir_func ptr addrspace(3) @__group_totals() {
  %gpu = call spir_func i1 @__ferrule_is_gpu()
  %room = select i1 %gpu, ptr addrspace(3) @totals.gpu, ptr addrspace(3) @totals.cpu
  ret ptr addrspace(3) %room
}

define spir_func ptr addrspace(3) @__group_answers() {
  %gpu = call spir_func i1 @__ferrule_is_gpu()
  %room = select i1 %gpu, ptr addrspace(3) @answers.gpu, ptr addrspace(3) @answers.cpu
  ret ptr addrspace(3) %room
}
