// test: checked kernel=stores
// check: call void @__ferrule_report(
// not: __check_access

// test: checked races kernel=stores
// check: call spir_func void @__check_access(

// test: checked races kernel=only_reads
// not: call spir_func void @__check_access(
kernel void stores(global int* g, int n) { g[n] = 1; }
kernel void only_reads(global int* g, int n) { printf("%d", g[n]); }
