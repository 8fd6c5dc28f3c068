// For each query, the number of sorted keys that are smaller.
kernel void lower_bound(global const uint* keys, int count, global const uint* queries,
                        global int* positions, int n) {
    int i = get_global_id(0);
    if (i >= n) return;
    uint query = queries[i];
    int low = 0, high = count;
    while (low < high) {
        int middle = (low + high) >> 1;
        if (keys[middle] < query)
            low = middle + 1;
        else
            high = middle;
    }
    positions[i] = low;
}
