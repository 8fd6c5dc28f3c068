// The built-ins that clang does not declare by itself, for programs that use them.

#define __FERRULE_FUNCTION __attribute__((overloadable, convergent))

#define __FERRULE_SHUFFLES(T) \
    T __FERRULE_FUNCTION intel_sub_group_shuffle(T, uint); \
    T __FERRULE_FUNCTION intel_sub_group_shuffle_xor(T, uint); \
    T __FERRULE_FUNCTION intel_sub_group_shuffle_up(T, T, uint); \
    T __FERRULE_FUNCTION intel_sub_group_shuffle_down(T, T, uint);
#define __FERRULE_VECTOR_SHUFFLES(T) \
    __FERRULE_SHUFFLES(T) __FERRULE_SHUFFLES(T##2) __FERRULE_SHUFFLES(T##3) \
    __FERRULE_SHUFFLES(T##4) __FERRULE_SHUFFLES(T##8) __FERRULE_SHUFFLES(T##16)
__FERRULE_VECTOR_SHUFFLES(int)
__FERRULE_VECTOR_SHUFFLES(uint)
__FERRULE_VECTOR_SHUFFLES(float)
__FERRULE_SHUFFLES(long)
__FERRULE_SHUFFLES(ulong)
__FERRULE_SHUFFLES(double)
__FERRULE_SHUFFLES(half)

#define __FERRULE_BUFFER_BLOCKS(T, read, write) \
    T __FERRULE_FUNCTION read(const __global uint*); \
    void __FERRULE_FUNCTION write(__global uint*, T);
#define __FERRULE_IMAGE_BLOCKS(T, read, write) \
    T __FERRULE_FUNCTION read(__read_only image2d_t, int2); \
    void __FERRULE_FUNCTION write(__write_only image2d_t, int2, T);
#define __FERRULE_READ_WRITE_BLOCKS(T, read, write) \
    T __FERRULE_FUNCTION read(__read_write image2d_t, int2); \
    void __FERRULE_FUNCTION write(__read_write image2d_t, int2, T);
#define __FERRULE_EACH_BLOCK(M) \
    M(uint, intel_sub_group_block_read, intel_sub_group_block_write) \
    M(uint2, intel_sub_group_block_read2, intel_sub_group_block_write2) \
    M(uint4, intel_sub_group_block_read4, intel_sub_group_block_write4) \
    M(uint8, intel_sub_group_block_read8, intel_sub_group_block_write8)
__FERRULE_EACH_BLOCK(__FERRULE_BUFFER_BLOCKS)
__FERRULE_EACH_BLOCK(__FERRULE_IMAGE_BLOCKS)
#ifdef __opencl_c_read_write_images
__FERRULE_EACH_BLOCK(__FERRULE_READ_WRITE_BLOCKS)
#endif
