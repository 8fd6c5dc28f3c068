// Copies and fills in video memory, where a copy engine reaches a thirtieth of the bandwidth.
// A work-item moves up to four elements of one row. Pitches count bytes.

#define ROW(T, name) \
    ((global T*)(name + get_global_id(1) * name##_row + get_global_id(2) * name##_slice))
#define COLUMN(step) ((4 * get_group_id(0) + step) * get_local_size(0) + get_local_id(0))
#define EACH_STEP _Pragma("unroll") for (int step = 0; step < 4; step++) if (COLUMN(step) < width)

// A pattern has eight elements. Choosing among them this way needs no stack.
#define PICK(T) \
    T element = pattern.elements[0]; \
    _Pragma("unroll") for (int index = 1; index < 8; index++) \
        if (get_local_id(0) % 8 == index) element = pattern.elements[index];

#define MOVERS(T, bytes) \
    kernel void copy_##bytes(global uchar* to, ulong to_row, ulong to_slice, ulong width, ulong height, \
                             global const uchar* from, ulong from_row, ulong from_slice) { \
        if (get_global_id(1) >= height) return; \
        T elements[4]; \
        EACH_STEP elements[step] = ROW(T, from)[COLUMN(step)]; \
        EACH_STEP ROW(T, to)[COLUMN(step)] = elements[step]; \
    } \
    typedef struct { T elements[8]; } Pattern##bytes; \
    kernel void fill_##bytes(global uchar* to, ulong to_row, ulong to_slice, ulong width, ulong height, \
                             Pattern##bytes pattern) { \
        if (get_global_id(1) >= height) return; \
        PICK(T) \
        EACH_STEP ROW(T, to)[COLUMN(step)] = element; \
    }

MOVERS(uchar, 1)
MOVERS(ushort, 2)
MOVERS(uint, 4)
MOVERS(uint2, 8)
MOVERS(uint4, 16)
