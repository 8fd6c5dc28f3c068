// A write that is not understood keeps every buffer out of the read-only cache.
// test: disjoint quick show=asm
// check: ; kernel understood
// check: ld.global.nc.b32
// check: ld.global.nc.b32
// check: ; kernel through_a_struct
// not: ld.global.nc.b32

// Neither `restrict` nor `constant` is trusted.
// test: quick show=asm
// not: ld.global.nc.b32
typedef struct { global int* p; } Holder;
#define KERNEL(name, write) \
    kernel void name(global int* restrict a, constant int* c, global int* out, Holder h, ulong n) { \
        write; \
        barrier(CLK_GLOBAL_MEM_FENCE); \
        out[0] = a[1] + c[1]; \
    }
KERNEL(understood, out[1] = 1)
KERNEL(through_a_struct, *h.p = 1)
KERNEL(through_an_integer, *(global int*)n = 1)
KERNEL(through_memory, **(global int* global*)out = 1)
KERNEL(in_inline_ptx, asm("st.u32 [%0], 1;" :: "l"(n)))
