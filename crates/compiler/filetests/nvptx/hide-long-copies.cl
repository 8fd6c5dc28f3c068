// test: quick
// check: $(value=%\w+) = freeze <16 x i64>
// nextln: store <16 x i64> $value

// test: show=asm
// not: $(=ld.global.b8|polled)
kernel void k(global long16* g, int n) { *g = g[n]; }
