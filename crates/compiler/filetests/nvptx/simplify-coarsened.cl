// The four copies share one read of the thread's id, and the original code has another.
// test:
// check: $(=call .*)sreg.tid.x
// check: $(=call .*)sreg.tid.x
// not: $(=call .*)sreg.tid.x
kernel void k(global int* g) { g[get_global_id(0)]++; }
