// test: local=1
// check: $(early=%\w+) = xor i32
// nextln: xor i32 $(=%\w+), $early
kernel void k(global uint* g) {
    size_t i = get_group_id(0);
    uint late = g[g[g[i]]], a = g[i + 1], b = g[i + 2];
    g[0] = (late ^ a) ^ b;
}
