// test:
// check: $(sum=%\w+) = fadd
// check: $(is_nan=%\w+) = fcmp uno float $sum, $sum
// nextln: select i1 $is_nan, float 0x7FF8000000000000, float $sum
kernel void k(global float* g) { g[0] = g[1] + g[2]; }
