// test: device=avx2,gpu kernel=copies disjoint
// check: load i32, ptr addrspace(1)
// sameln: !alias.scope
// check: store i32
// sameln: !alias.scope
// sameln: !noalias

// Buffers that may overlap share a scope.
// test: device=avx2,gpu kernel=copies
// check: load i32, ptr addrspace(1) $(=.*)!alias.scope $(scope=!\d+)
// check: store i32 $(=.*)!alias.scope $scope

// What work-items communicate by keeps its order with everything.
// test: device=avx2,gpu kernel=signals disjoint
// check: store i32 1, $(=.*)!noalias
// not: !noalias
// check: ret void
kernel void copies(global int* to, global int* from) { *to = *from; }

kernel void signals(global int* data, volatile global int* flag, global int* count) {
    *data = 1;
    *flag = 2;
    barrier(CLK_GLOBAL_MEM_FENCE);
    atomic_inc(count);
}
