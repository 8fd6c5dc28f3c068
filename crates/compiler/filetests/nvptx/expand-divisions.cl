// test: show=asm
// not: div.rn
// check: rcp.approx.ftz.f32
// check: div.full.f32
// not: div.rn

// test: show=asm options=-cl-fp32-correctly-rounded-divide-sqrt
// not: rcp
// check: div.rn.f32
// not: rcp
kernel void k(global float2* g) { g[0] = g[1] / g[2] / 3; }
