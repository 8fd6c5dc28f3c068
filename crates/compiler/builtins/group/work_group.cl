// Collectives of a whole work-group. Values and answers lie apart in local memory, so two barriers
// a call are enough.
#include "operations.h"
#include "target/cpu/work_group.h"
#include "target/nvptx/work_group.h"

// From `room.ll`.
PURE local void* __group_values(void);
PURE local void* __group_answers(void);

HELPER int group_size() { return get_local_size(0) * get_local_size(1) * get_local_size(2); }

#define ON_EITHER(function, ...) \
    __ferrule_is_gpu() ? gpu_##function(__VA_ARGS__) : cpu_##function(__VA_ARGS__)

#define ARITHMETIC(T, operation) \
    ON_GPU(T, operation) \
    ON_CPU(T, operation) \
    BUILTIN T work_group_reduce_##operation(T x) { return ON_EITHER(reduce_##operation, x); } \
    BUILTIN T work_group_scan_inclusive_##operation(T x) { \
        return ON_EITHER(scan_##operation, x, false); \
    } \
    BUILTIN T work_group_scan_exclusive_##operation(T x) { \
        return ON_EITHER(scan_##operation, x, true); \
    }

// The CPU stores whole vectors faster than it finds one lane.
#define COLLECTIVES(T, ...) \
    ARITHMETIC(T, add) \
    ARITHMETIC(T, min) \
    ARITHMETIC(T, max) \
    BUILTIN T work_group_broadcast(T x, size_t id) { \
        local T *values = __group_values(), *answer = __group_answers(); \
        if (!__ferrule_is_gpu()) values[get_local_linear_id()] = x; \
        else if (get_local_linear_id() == id) values[0] = x; \
        __ferrule_barrier(); \
        *answer = values[__ferrule_is_gpu() ? 0 : min(id, (size_t)group_size() - 1)]; \
        __ferrule_barrier(); \
        return *answer; \
    } \
    BUILTIN T work_group_broadcast(T x, size_t i, size_t j) { \
        return work_group_broadcast(x, i + j * get_local_size(0)); \
    } \
    BUILTIN T work_group_broadcast(T x, size_t i, size_t j, size_t k) { \
        return work_group_broadcast(x, i, j + k * get_local_size(1)); \
    }
COLLECTIVES(int)
COLLECTIVES(uint)
COLLECTIVES(long)
COLLECTIVES(ulong)
EACH_FLOATING(COLLECTIVES)

BUILTIN int work_group_all(int predicate) { return work_group_reduce_min(predicate != 0); }
BUILTIN int work_group_any(int predicate) { return work_group_reduce_max(predicate != 0); }
