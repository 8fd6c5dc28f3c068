// test: device=sve256 disjoint local=48 global=48 groups=1 offset=0 first-group=0 dimensions=1
// check: load volatile <8 x i32>

// The code generator would find no instruction for this kernel.
// test: device=sve256 disjoint local=48 global=48 groups=1 offset=0 first-group=0 dimensions=1 show=asm
// check: run_groups
kernel void k(global uint* triples, global ushort* out, global int* shifts) {
    ulong i = get_global_id(0);
    if (i < 32) out[shifts[i] + (int)i] = 1 + (ushort)triples[3 * i];
}
