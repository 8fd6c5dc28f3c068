// test: local=1
// check: $(early=%\w+) = xor i32
// nextln: xor i32 $(=%\w+), $early
kernel void k(global uint* g, uint a, uint b) {
    uint late = g[g[g[get_group_id(0)]]];
    g[0] = (late ^ a) ^ b;
}
