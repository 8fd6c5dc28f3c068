// test: device=avx512 local=15
// check: $(mask=%\w+) = call <16 x i1> asm ""
// nextln: @llvm.masked.load$(=.*)$mask
kernel void k(global int* g) { g[get_local_id(0)]++; }
