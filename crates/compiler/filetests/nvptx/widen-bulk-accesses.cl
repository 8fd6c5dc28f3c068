// test:
// check: store i32 0
// check: load <4 x i32>
typedef struct { float4 rows[20]; } Matrix;
kernel void k(global int* g, global Matrix* m) {
    int counts[65] = {0};
    counts[g[0]]++;
    g[0] = counts[g[1]];
    m[g[2]] = m[0];
}
