// Of a nest that is too long as a whole, only the outer loop polls.
// test:
// check: ; polls: 1
// unordered: call void @__ferrule_loop(i64 0)
// unordered: call void @__ferrule_loop(i64 500)
kernel void k(volatile global int* g) {
#pragma unroll 1
    for (int i = 0; i < 500; i++)
#pragma unroll 1
        for (int j = 0; j < 500; j++) *g = j;
}
