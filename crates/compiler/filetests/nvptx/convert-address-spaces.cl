// test:
// check: target triple = "nvptx64
// not: $(=addrspace\([24]\))

// test: show=asm
// unordered: ld.global.nc.b32
// unordered: $(=\t)st.b32

// test: show=asm
// not: $(=\.const|cvta\.param)
constant int table[] = {1, 5, 7};
kernel void k(global int* g, local int* l, int n) {
    int own[8] = {n};
    int* any = n > 2 ? (int*)g : n > 1 ? (int*)l : own;
    any[n] = table[g[0]];
    g[1] = own[g[2]];
}
