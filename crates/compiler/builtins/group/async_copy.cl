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

BUILTIN void wait_group_events(int count, event_t* events) { __ferrule_barrier(); }
