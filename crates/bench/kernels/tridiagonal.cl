// Parallel cyclic reduction: a group solves one tridiagonal system. A row is (a, b, c, d).
#define N 256

kernel void solve(global const float4* rows, global float* solution) {
    local float a[N], b[N], c[N], d[N];
    int i = get_local_id(0);
    float4 row = rows[get_global_id(0)];
    if (i == 0) row.x = 0.0f;
    if (i == N - 1) row.z = 0.0f;
    for (int reach = 1; reach < N; reach *= 2) {
        a[i] = row.x, b[i] = row.y, c[i] = row.z, d[i] = row.w;
        barrier(CLK_LOCAL_MEM_FENCE);
        int low = max(i - reach, 0), high = min(i + reach, N - 1);
        float p = row.x / b[low], q = row.z / b[high];
        row = (float4)(-a[low] * p, row.y - c[low] * p - a[high] * q, -c[high] * q,
                       row.w - d[low] * p - d[high] * q);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    solution[get_global_id(0)] = row.w / row.y;
}
