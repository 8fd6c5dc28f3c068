// A sum that cannot wrap still gives its constant to the address.
// test: device=sm_90 show=asm
// check: ; kernel wraps
// not: +404]
// check: ; kernel is_signed
// check: +404]
kernel void wraps(global int* g, char c) { g[(char)(c + 101)] = 1; }
kernel void is_signed(global int* g, int i) { g[i + 101] = 1; }
