// test: kernel=deep quick
// check: define internal void @helper

// test: kernel=shallow quick
// not: define internal void @helper
#define TWICE(outer, inner) void outer(global float* p) { if (*p > 1) inner(p); if (*p > 2) inner(p + 1); }
void f0(global float* p) { *p = *p * *p / 3 + 1; }
TWICE(f1, f0) TWICE(f2, f1) TWICE(f3, f2) TWICE(f4, f3) TWICE(f5, f4) TWICE(f6, f5)
TWICE(f7, f6) TWICE(f8, f7) TWICE(f9, f8) TWICE(f10, f9) TWICE(f11, f10) TWICE(f12, f11)

kernel void deep(global float* p) { f12(p + 16 * get_global_id(0)); }
kernel void shallow(global float* p) { f2(p + 16 * get_global_id(0)); }
