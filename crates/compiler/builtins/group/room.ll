; The local memory of work-group collectives, which OpenCL C can declare only inside a kernel.
; For the largest group, a GPU needs a slot for each sub-group and the CPU one for each work-item.

declare spir_func zeroext i1 @__ferrule_is_gpu() nounwind willreturn memory(none)

@values.gpu = internal addrspace(3) global [32 x i64] undef, align 8
@values.cpu = internal addrspace(3) global [1024 x i64] undef, align 64
@answers.gpu = internal addrspace(3) global [32 x i64] undef, align 8
@answers.cpu = internal addrspace(3) global [1024 x i64] undef, align 64

define spir_func ptr addrspace(3) @__group_values() {
  %gpu = call spir_func i1 @__ferrule_is_gpu()
  %room = select i1 %gpu, ptr addrspace(3) @values.gpu, ptr addrspace(3) @values.cpu
  ret ptr addrspace(3) %room
}

define spir_func ptr addrspace(3) @__group_answers() {
  %gpu = call spir_func i1 @__ferrule_is_gpu()
  %room = select i1 %gpu, ptr addrspace(3) @answers.gpu, ptr addrspace(3) @answers.cpu
  ret ptr addrspace(3) %room
}
