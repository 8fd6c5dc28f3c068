// test: show=asm
// unordered: {1, 2, 3, 0, 4, 5, 6
// unordered: {7, 7, 7, 0, 8, 9, 0, 0, 1,
typedef struct { uchar3 first; uchar rest[2]; } Pair;
constant uchar3 rows[] = {(uchar3)(1, 2, 3), (uchar3)(4, 5, 6)};
constant Pair pairs[] = {{(uchar3)(7), {8, 9}}, {(uchar3)(1), {2, 3}}};
kernel void k(global uchar3* g, int n) { *g = rows[n] + pairs[n].rest[1]; }
