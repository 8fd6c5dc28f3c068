; Only SPIR-V loads a whole struct as a value, so this test is in IR.
; test:
; not: load { i8, [40 x i64] }
; check: call void @llvm.memcpy
; check: call void @llvm.memcpy

; test: show=error
; check: accepted
target triple = "spir64"

define spir_kernel void @k(ptr addrspace(1) %to, ptr addrspace(1) %from) {
  %record = load { i8, [40 x i64] }, ptr addrspace(1) %from
  store { i8, [40 x i64] } %record, ptr addrspace(1) %to
  ret void
}
