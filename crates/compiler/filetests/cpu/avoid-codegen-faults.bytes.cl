// test: device=avx512 local=1,1,2 global=3,2,2 offset=0,0,0 groups=3,2,1 first-group=0,0,0 aligned
// check: $(bytes=%\w+) = call <64 x i8> asm ""
// nextln: shufflevector <64 x i8> $bytes

// The code generator would never end on this kernel.
// test: device=avx512 local=1,1,2 global=3,2,2 offset=0,0,0 groups=3,2,1 first-group=0,0,0 aligned show=asm
// check: vmovdqu8
typedef struct { uint a, b, c; } Record;
kernel void k(global Record* in, global char2* from, global char2* to, global Record* out) {
    int i = ((int)get_global_id(2) * (int)get_global_size(1) + (int)get_global_id(1)) * (int)get_global_size(0)
        + (int)get_global_id(0);
    Record r = in[11];
    r.a = r.b;
    to[i].x ^= (char)-(char)r.c - (char)((char)i * from[i].x);
    out[i] = r;
}
