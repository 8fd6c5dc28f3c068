// test: aligned
// check: setp.ne.b32 %vote, %bit, 0; vote.sync.ballot.b32
// sameln: , %vote,
kernel void k(global uint4* g) { g[get_local_id(0)].x = sub_group_any(all(g[get_local_id(0)] > 7)); }
