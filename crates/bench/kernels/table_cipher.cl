// Ten rounds in the manner of AES, with the round table staged in local memory.
#define COLUMN(a, b, c, d)                                                                  \
    (table[a >> 24] ^ rotate(table[(b >> 16) & 255], 24u) ^ rotate(table[(c >> 8) & 255], 16u) ^ \
     rotate(table[d & 255], 8u))

kernel void encrypt(global const uint4* in, global uint4* out, global const uint* round_table,
                    constant uint4* keys, int n) {
    local uint table[256];
    for (int i = get_local_id(0); i < 256; i += get_local_size(0)) table[i] = round_table[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    int id = get_global_id(0);
    if (id >= n) return;
    uint4 s = in[id] ^ keys[0];
    for (int round = 1; round <= 10; round++) {
        s = (uint4)(COLUMN(s.x, s.y, s.z, s.w), COLUMN(s.y, s.z, s.w, s.x),
                    COLUMN(s.z, s.w, s.x, s.y), COLUMN(s.w, s.x, s.y, s.z)) ^ keys[round];
    }
    out[id] = s;
}
