// test:
// check: "mul.wide.u32 $$0, $$1, $$1;", "=l,r"

// test: show=asm
// check: %smid;
// check: mul.wide.u32 %rd$()
// check: tanh.approx.f32 %r$()
kernel void k(global uint* g, global ulong* h, global float* f) {
    asm volatile("mov.u32 %0, %%smid;" : "=r"(g[0]));
    asm volatile("mul.wide.u32 %0, %1, %1;" : "=l"(h[0]) : "r"(g[1]));
    asm volatile("tanh.approx.f32 %0, %1;" : "=f"(f[0]) : "f"(f[1]));
}
