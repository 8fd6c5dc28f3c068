// test: quick
// check: $(root=%\w+) = $(=.*)@llvm.sqrt
// check: @llvm.arithmetic.fence.f64(double $root)
// nextln: select
kernel void k(global double* g) { *g = sqrt(*g); }
