// test: device=sm_90
// check: .target sm_90a
kernel void k() { asm volatile("wgmma.fence.sync.aligned;"); }
