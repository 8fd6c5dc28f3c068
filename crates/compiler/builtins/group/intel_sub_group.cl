// cl_intel_subgroups, with its extensions for other types and for local memory.
#include "image/image.h"
#include "types.h"

#define SHUFFLES(T, ...) \
    BUILTIN T intel_sub_group_shuffle(T x, uint lane) { return sub_group_shuffle(x, lane); } \
    BUILTIN T intel_sub_group_shuffle_xor(T x, uint mask) { \
        return sub_group_shuffle_xor(x, mask); \
    } \
    BUILTIN T intel_sub_group_shuffle_down(T x, T next, uint delta) { \
        T near = sub_group_shuffle_down(x, delta), far = sub_group_shuffle_down(next, delta); \
        return __ferrule_lane() + delta < __ferrule_sub_group_width() ? near : far; \
    } \
    BUILTIN T intel_sub_group_shuffle_up(T previous, T x, uint delta) { \
        T near = sub_group_shuffle_up(x, delta), far = sub_group_shuffle_up(previous, delta); \
        return delta <= __ferrule_lane() ? near : far; \
    }
EACH_TYPE(SHUFFLES)

#define RENAMED(T, name) BUILTIN T intel_sub_group_##name(T x) { return sub_group_##name(x); }
#define COLLECTIVE(T, operation) \
    RENAMED(T, reduce_##operation) \
    RENAMED(T, scan_inclusive_##operation) RENAMED(T, scan_exclusive_##operation)
#define COLLECTIVES(T) \
    COLLECTIVE(T, add) COLLECTIVE(T, min) COLLECTIVE(T, max) \
    BUILTIN T intel_sub_group_broadcast(T x, uint lane) { return sub_group_broadcast(x, lane); }
COLLECTIVES(char)
COLLECTIVES(uchar)
COLLECTIVES(short)
COLLECTIVES(ushort)

// A block in an image starts `at.x` bytes into a row, and each component is in the next row.
HELPER int last_in_row(Image image, int size) { return image->width * pixel_size(image) - size; }
HELPER global void* byte_at(Image image, int x, int y) { return image->data + y * image->row_pitch + x; }

#define IMAGE_ELEMENTS(T, ...) \
    typedef T __attribute__((aligned(1))) loose_##T; \
    HELPER T read_##T(Image image, int2 at, int row) { \
        int x = clamp(at.x + (int)(sizeof(T) * __ferrule_lane()), 0, max(last_in_row(image, sizeof(T)), 0)); \
        return *(global loose_##T*)byte_at(image, x, clamp(at.y + row, 0, (int)image->height - 1)); \
    } \
    HELPER void write_##T(Image image, int2 at, int row, T value) { \
        int x = at.x + sizeof(T) * __ferrule_lane(), y = at.y + row; \
        if (x >= 0 && x <= last_in_row(image, sizeof(T)) && (uint)y < image->height) \
            *(global loose_##T*)byte_at(image, x, y) = value; \
    }
EACH_UNSIGNED(IMAGE_ELEMENTS)

#define EACH_COMPONENT(T, i) _Pragma("unroll") for (uint i = 0; i < sizeof block / sizeof(T); i++)
#define COMPONENT(T, i) ((private T*)&block)[i]
#define PLACE(i) (__ferrule_lane() + i * __ferrule_sub_group_width())

#define BLOCKS(N, T, suffix) \
    BUILTIN T##N intel_sub_group_block_read##suffix##N(const T* p) { \
        T##N block; \
        EACH_COMPONENT(T, i) COMPONENT(T, i) = p[PLACE(i)]; \
        return block; \
    } \
    BUILTIN void intel_sub_group_block_write##suffix##N(T* p, T##N block) { \
        EACH_COMPONENT(T, i) p[PLACE(i)] = COMPONENT(T, i); \
    } \
    BUILTIN T##N intel_sub_group_block_read##suffix##N(IMAGE(image2d) image, int2 at) { \
        T##N block; \
        EACH_COMPONENT(T, i) COMPONENT(T, i) = read_##T((Image)image, at, i); \
        return block; \
    } \
    BUILTIN void intel_sub_group_block_write##suffix##N(IMAGE(image2d) image, int2 at, T##N block) { \
        EACH_COMPONENT(T, i) write_##T((Image)image, at, i, COMPONENT(T, i)); \
    }
#define ALL_BLOCKS(...) BLOCKS(, __VA_ARGS__) EACH_EVEN_WIDTH(BLOCKS, __VA_ARGS__)
ALL_BLOCKS(uint, )
ALL_BLOCKS(uchar, _uc)
ALL_BLOCKS(ushort, _us)
ALL_BLOCKS(uint, _ui)
ALL_BLOCKS(ulong, _ul)
