// test:
// check: getelementptr inbounds
// check: inttoptr
// not: getelementptr inbounds
// check: store i32
kernel void k(global ulong* g) {
    global int* found = (global int*)g[get_global_id(0)];
    found[get_global_id(0)] = 1;
}
