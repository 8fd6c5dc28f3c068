// test: disjoint
// not: call void @llvm.lifetime
// not: call void @llvm.experimental.noalias
// check: !"roots"
// not: copy
void copy(int* restrict to, global int* restrict from, int n) { for (int i = 0; i < n; i++) to[i] = from[i]; }

kernel void k(global int* to, global int* from, int n) {
    int t[100];
    copy(t, from, n);
    *to = t[*from];
}
