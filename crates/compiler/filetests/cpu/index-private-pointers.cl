// test: kernel=measures
// not: phi ptr
// check: phi i64
// not: ptrtoint

// test: kernel=may_leave_the_array
// check: phi ptr
kernel void measures(global int* g) {
    char text[64];
    for (int i = 0; i < g[1]; i++) text[i] = g[i];
    char* end = text;
    while (*end) end++;
    g[get_global_id(0)] = end - text;
}

kernel void may_leave_the_array(global int* g) {
    char one[64], other[64];
    for (int i = 0; i < g[1]; i++) one[i] = g[i], other[i] = g[i + 1];
    char* end = one;
    while (*end) end = *end > 9 ? other + *end : end + 1;
    g[get_global_id(0)] = end[1];
}
