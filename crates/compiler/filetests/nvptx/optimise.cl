// The generic pointer is found to be global, and the loop is unrolled.
// test:
// not: phi
// check: store i32 79, ptr addrspace(1)
kernel void k(global int* g) {
    int* any = g;
    for (int i = 0; i < 80; i++) any[i] = i;
}
