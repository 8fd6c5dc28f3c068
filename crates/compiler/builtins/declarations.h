// The built-ins that clang does not declare by itself, for programs that use them.

#define __FERRULE_FUNCTION __attribute__((overloadable, convergent))

#define __FERRULE_VECTORS(M, T) M(T) M(T##2) M(T##3) M(T##4) M(T##8) M(T##16)

#define __FERRULE_SHUFFLES(T) \
    T __FERRULE_FUNCTION intel_sub_group_shuffle(T, uint); \
    T __FERRULE_FUNCTION intel_sub_group_shuffle_xor(T, uint); \
    T __FERRULE_FUNCTION intel_sub_group_shuffle_up(T, T, uint); \
    T __FERRULE_FUNCTION intel_sub_group_shuffle_down(T, T, uint);
__FERRULE_VECTORS(__FERRULE_SHUFFLES, int)
__FERRULE_VECTORS(__FERRULE_SHUFFLES, uint)
__FERRULE_VECTORS(__FERRULE_SHUFFLES, float)
__FERRULE_SHUFFLES(long)
__FERRULE_SHUFFLES(ulong)

#define __FERRULE_COLLECTIVE(T, group, operation) \
    T __FERRULE_FUNCTION group##_reduce_##operation(T); \
    T __FERRULE_FUNCTION group##_scan_inclusive_##operation(T); \
    T __FERRULE_FUNCTION group##_scan_exclusive_##operation(T);

#define __FERRULE_BROADCAST(T) T __FERRULE_FUNCTION intel_sub_group_broadcast(T, uint);
#define __FERRULE_SHORT_TYPE(T) \
    __FERRULE_VECTORS(__FERRULE_SHUFFLES, T) __FERRULE_VECTORS(__FERRULE_BROADCAST, T) \
    __FERRULE_COLLECTIVE(T, intel_sub_group, add) \
    __FERRULE_COLLECTIVE(T, intel_sub_group, min) __FERRULE_COLLECTIVE(T, intel_sub_group, max)
__FERRULE_SHORT_TYPE(char)
__FERRULE_SHORT_TYPE(uchar)
__FERRULE_SHORT_TYPE(short)
__FERRULE_SHORT_TYPE(ushort)

#define __FERRULE_BLOCK(T, N, suffix, from, to) \
    T##N __FERRULE_FUNCTION intel_sub_group_block_read##suffix##N(from(T)); \
    void __FERRULE_FUNCTION intel_sub_group_block_write##suffix##N(to(T), T##N);
#define __FERRULE_BLOCK_WIDTHS(T, ...) \
    __FERRULE_BLOCK(T, , __VA_ARGS__) __FERRULE_BLOCK(T, 2, __VA_ARGS__) \
    __FERRULE_BLOCK(T, 4, __VA_ARGS__) __FERRULE_BLOCK(T, 8, __VA_ARGS__) \
    __FERRULE_BLOCK(T, 16, __VA_ARGS__)
#define __FERRULE_BLOCKS(...) \
    __FERRULE_BLOCK_WIDTHS(uint, , __VA_ARGS__) __FERRULE_BLOCK_WIDTHS(uint, _ui, __VA_ARGS__) \
    __FERRULE_BLOCK_WIDTHS(uchar, _uc, __VA_ARGS__) __FERRULE_BLOCK_WIDTHS(ushort, _us, __VA_ARGS__) \
    __FERRULE_BLOCK_WIDTHS(ulong, _ul, __VA_ARGS__)
#define __FERRULE_FROM_GLOBAL(T) const __global T*
#define __FERRULE_TO_GLOBAL(T) __global T*
#define __FERRULE_FROM_LOCAL(T) const __local T*
#define __FERRULE_TO_LOCAL(T) __local T*
#define __FERRULE_FROM_IMAGE(T) __read_only image2d_t, int2
#define __FERRULE_TO_IMAGE(T) __write_only image2d_t, int2
#define __FERRULE_IN_IMAGE(T) __read_write image2d_t, int2
__FERRULE_BLOCKS(__FERRULE_FROM_GLOBAL, __FERRULE_TO_GLOBAL)
__FERRULE_BLOCKS(__FERRULE_FROM_LOCAL, __FERRULE_TO_LOCAL)
__FERRULE_BLOCKS(__FERRULE_FROM_IMAGE, __FERRULE_TO_IMAGE)
#ifdef __opencl_c_read_write_images
__FERRULE_BLOCKS(__FERRULE_IN_IMAGE, __FERRULE_IN_IMAGE)
#endif

#define __FERRULE_INTEGER_COLLECTIVES(T) \
    __FERRULE_COLLECTIVE(T, work_group, mul) __FERRULE_COLLECTIVE(T, work_group, and) \
    __FERRULE_COLLECTIVE(T, work_group, or) __FERRULE_COLLECTIVE(T, work_group, xor)
__FERRULE_INTEGER_COLLECTIVES(int)
__FERRULE_INTEGER_COLLECTIVES(uint)
__FERRULE_INTEGER_COLLECTIVES(long)
__FERRULE_INTEGER_COLLECTIVES(ulong)
__FERRULE_COLLECTIVE(float, work_group, mul)
__FERRULE_COLLECTIVE(int, work_group, logical_and)
__FERRULE_COLLECTIVE(int, work_group, logical_or)
__FERRULE_COLLECTIVE(int, work_group, logical_xor)

#ifdef cl_khr_fp16
__FERRULE_SHUFFLES(half)
__FERRULE_COLLECTIVE(half, work_group, mul)
#endif
#ifdef cl_khr_fp64
__FERRULE_SHUFFLES(double)
__FERRULE_COLLECTIVE(double, work_group, mul)
#endif

#define __FERRULE_BOX_COPIES(to, from) \
    event_t __FERRULE_FUNCTION async_work_group_copy_2D2D(to void*, size_t, const from void*, size_t, \
                                                          size_t, size_t, size_t, size_t, size_t, event_t); \
    event_t __FERRULE_FUNCTION async_work_group_copy_3D3D(to void*, size_t, const from void*, size_t, \
                                                          size_t, size_t, size_t, size_t, size_t, size_t, \
                                                          size_t, size_t, event_t);
__FERRULE_BOX_COPIES(__local, __global)
__FERRULE_BOX_COPIES(__global, __local)
void __FERRULE_FUNCTION async_work_group_copy_fence(cl_mem_fence_flags);

#define __FERRULE_BFLOAT16(N) \
    ushort##N __attribute__((overloadable)) intel_convert_bfloat16##N##_as_ushort##N(float##N); \
    float##N __attribute__((overloadable)) intel_convert_as_bfloat16##N##_float##N(ushort##N);
__FERRULE_BFLOAT16()
__FERRULE_BFLOAT16(2)
__FERRULE_BFLOAT16(3)
__FERRULE_BFLOAT16(4)
__FERRULE_BFLOAT16(8)
__FERRULE_BFLOAT16(16)
