// test:
// check: call i32 @__ferrule_memory_at
// not: call $(=.*)@__ferrule_is_local
kernel void k(global ulong* g) { g[1] = to_local((int*)g[0]) != 0; }
