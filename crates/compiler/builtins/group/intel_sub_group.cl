// cl_intel_subgroups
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
SHUFFLES(int)
SHUFFLES(uint)
SHUFFLES(long)
SHUFFLES(ulong)
EACH_FLOATING(SHUFFLES)

// A block in an image starts `at.x` bytes into a row, and each component is in the next row.
typedef uint __attribute__((aligned(1))) loose_uint;

HELPER int last_word_of_row(Image image) { return image->width * pixel_size(image) - 4; }

HELPER global loose_uint* word_at(Image image, int x, int y) {
    return (global loose_uint*)(image->data + y * image->row_pitch + x);
}

HELPER uint read_word(Image image, int2 at, int row) {
    int x = clamp(at.x + 4 * (int)__ferrule_lane(), 0, max(last_word_of_row(image), 0));
    return *word_at(image, x, clamp(at.y + row, 0, (int)image->height - 1));
}

HELPER void write_word(Image image, int2 at, int row, uint word) {
    int x = at.x + 4 * __ferrule_lane(), y = at.y + row;
    if (x >= 0 && x <= last_word_of_row(image) && (uint)y < image->height)
        *word_at(image, x, y) = word;
}

#define EACH_COMPONENT(i, block) _Pragma("unroll") for (uint i = 0; i < sizeof block / 4; i++)
#define COMPONENT(block, i) ((private uint*)&block)[i]
#define PLACE(i) (__ferrule_lane() + i * __ferrule_sub_group_width())

#define BLOCKS(N) \
    BUILTIN uint##N intel_sub_group_block_read##N(const global uint* p) { \
        uint##N block; \
        EACH_COMPONENT(i, block) COMPONENT(block, i) = p[PLACE(i)]; \
        return block; \
    } \
    BUILTIN void intel_sub_group_block_write##N(global uint* p, uint##N block) { \
        EACH_COMPONENT(i, block) p[PLACE(i)] = COMPONENT(block, i); \
    } \
    BUILTIN uint##N intel_sub_group_block_read##N(IMAGE(image2d) image, int2 at) { \
        uint##N block; \
        EACH_COMPONENT(i, block) COMPONENT(block, i) = read_word((Image)image, at, i); \
        return block; \
    } \
    BUILTIN void intel_sub_group_block_write##N(IMAGE(image2d) image, int2 at, uint##N block) { \
        EACH_COMPONENT(i, block) write_word((Image)image, at, i, COMPONENT(block, i)); \
    }
BLOCKS()
BLOCKS(2)
BLOCKS(4)
BLOCKS(8)
