// One level of a breadth-first search: vertices at `level` mark their unvisited neighbours.
kernel void expand(global const int* starts, global const int* edges, global int* levels, int level,
                   int vertices) {
    int vertex = get_global_id(0);
    if (vertex >= vertices || levels[vertex] != level) return;
    for (int i = starts[vertex]; i < starts[vertex + 1]; i++) {
        int other = edges[i];
        if (levels[other] < 0) levels[other] = level + 1;
    }
}
