// test:
// check: $(=call .*)@__ferrule_is_due
// check: $(=call .*)@__ferrule_suspend
kernel void k(volatile global int* g) { while (*g) {} }
