// test: local=1
// check: @llvm.floor.v4f32
kernel void k(global float4* g) { g[get_local_id(0) + get_group_id(0)] = floor(g[0]); }
