// test: checked
// check: writes
// check: call void @__ferrule_report

// test:
// not: __ferrule_report
kernel void k(global int* g, int n) { g[n] = 1; }
