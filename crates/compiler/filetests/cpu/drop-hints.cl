// test: disjoint
// not: call void @llvm.lifetime
// not: !alias.scope
kernel void k(global int* to, global int* from, int n) {
    int t[100];
    for (int i = 0; i < n; i++) t[i] = from[i];
    *to = t[*from];
}
