// Copies between global and local memory. Each work-item copies its share at once, so waiting is a
// barrier and an event carries nothing.
#include "types.h"

typedef private struct ocl_event* Event;

// `MOVED` is the type whose bytes are copied. What fits in local memory is counted by an int.
#define COPY(T, MOVED, to_space, from_space, to_stride, from_stride) \
    BUILTIN Event async_work_group_strided_copy(to_space T* to, const from_space T* from, \
                                                size_t count, size_t stride, Event event) { \
        int items = get_local_size(0) * get_local_size(1) * get_local_size(2); \
        to_space MOVED* target = (to_space MOVED*)to; \
        const from_space MOVED* source = (const from_space MOVED*)from; \
        for (int first = 0; first < (int)count; first += items) { \
            int i = first + (int)get_local_linear_id(); \
            if (i < (int)count) target[i * to_stride] = source[i * from_stride]; \
        } \
        return event; \
    } \
    BUILTIN Event async_work_group_copy(to_space T* to, const from_space T* from, size_t count, \
                                        Event event) { \
        return async_work_group_strided_copy(to, from, count, 1, event); \
    }

#define COPIES_AS(T, MOVED) \
    COPY(T, MOVED, local, global, 1, stride) \
    COPY(T, MOVED, global, local, stride, 1) \
    BUILTIN void prefetch(const global T* p, size_t count) {}
#define VECTOR_COPIES(N, T) COPIES_AS(T##N, T##N)
#define COPIES(T, ...) COPIES_AS(T, T) COPIES_AS(T##3, T##4) EACH_EVEN_WIDTH(VECTOR_COPIES, T)
EACH_TYPE(COPIES)

BUILTIN void wait_group_events(int count, event_t* events) {
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
}

BUILTIN void async_work_group_copy_fence(cl_mem_fence_flags flags) { barrier(flags); }

// The work-items share each line's elements. The element's size is nearly always a constant.
#define BOX_COPY(to_space, from_space) \
    BUILTIN Event async_work_group_copy_3D3D( \
        to_space void* to, size_t to_offset, const from_space void* from, size_t from_offset, \
        size_t size, size_t columns, size_t lines, size_t planes, size_t from_line, size_t from_plane, \
        size_t to_line, size_t to_plane, Event event) { \
        uint items = get_local_size(0) * get_local_size(1) * get_local_size(2); \
        uint count = columns * lines * planes; \
        for (uint first = 0; first < count; first += items) { \
            uint i = first + (uint)get_local_linear_id(), row = i / (uint)columns; \
            uint x = i % (uint)columns, y = row % (uint)lines, z = row / (uint)lines; \
            size_t target = to_offset + x + y * to_line + z * to_plane; \
            size_t source = from_offset + x + y * from_line + z * from_plane; \
            if (i < count) \
                __builtin_memcpy((to_space char*)to + target * size, \
                                 (const from_space char*)from + source * size, size); \
        } \
        return event; \
    } \
    BUILTIN Event async_work_group_copy_2D2D( \
        to_space void* to, size_t to_offset, const from_space void* from, size_t from_offset, \
        size_t size, size_t columns, size_t lines, size_t from_line, size_t to_line, Event event) { \
        return async_work_group_copy_3D3D(to, to_offset, from, from_offset, size, columns, lines, 1, \
                                          from_line, 0, to_line, 0, event); \
    }
BOX_COPY(local, global)
BOX_COPY(global, local)
