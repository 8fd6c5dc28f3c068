// test:
// check: switch i32
kernel void k(global volatile int* g) {
    if (g[0]) goto second;
first:
    if (g[1] == 3) return;
second:
    if (g[2] != 5) goto first;
}
