// One step of all-pairs shortest paths: allows paths through vertex k.
kernel void relax(global uint* distances, global uint* via, uint n, uint k) {
    uint to = get_global_id(0), from = get_global_id(1);
    uint direct = distances[from * n + to];
    uint indirect = distances[from * n + k] + distances[k * n + to];
    if (indirect < direct) {
        distances[from * n + to] = indirect;
        via[from * n + to] = k;
    }
}
