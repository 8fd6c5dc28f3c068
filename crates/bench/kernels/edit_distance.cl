// Levenshtein distance of two strings for each group, one anti-diagonal at a time.
#define N 128

kernel void edit_distance(global const uchar* firsts, global const uchar* seconds,
                          global int* distances) {
    local uchar second[N];
    local int diagonals[3][N + 1];
    int row = get_local_id(0) + 1, pair = get_group_id(0);
    uchar letter = firsts[pair * N + row - 1];
    second[row - 1] = seconds[pair * N + row - 1];

    for (int d = 0; d <= 2 * N; d++) {
        local int* now = diagonals[d % 3];
        local const int* last = diagonals[(d + 2) % 3];
        local const int* before = diagonals[(d + 1) % 3];
        int column = d - row;
        if (row == 1) now[0] = d;
        if (column == 0) {
            now[row] = row;
        } else if (column > 0 && column <= N) {
            int replace = before[row - 1] + (letter != second[column - 1]);
            now[row] = min(replace, min(last[row - 1], last[row]) + 1);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (row == N) distances[pair] = diagonals[2 * N % 3][N];
}
