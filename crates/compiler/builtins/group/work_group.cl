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
    BUILTIN T sub_group_reduce_##operation(T), sub_group_scan_inclusive_##operation(T), \
        sub_group_scan_exclusive_##operation(T); \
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
    ARITHMETIC(T, mul) \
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
#define INTEGER_COLLECTIVES(T) COLLECTIVES(T) ARITHMETIC(T, and) ARITHMETIC(T, or) ARITHMETIC(T, xor)
INTEGER_COLLECTIVES(int)
INTEGER_COLLECTIVES(uint)
INTEGER_COLLECTIVES(long)
INTEGER_COLLECTIVES(ulong)
EACH_FLOATING(COLLECTIVES)
LOGICAL_COLLECTIVES(work_group)

// SPIR-V has these for chars and shorts too. Saturation turns the identity of an extreme into the type's own.
#define WIDENED(T, name, saturation) \
    BUILTIN T work_group_##name(T x) { return convert_##T##saturation(work_group_##name((int)x)); }
#define WIDENED_KINDS(T, operation, saturation) \
    WIDENED(T, reduce_##operation, saturation) WIDENED(T, scan_inclusive_##operation, saturation) \
    WIDENED(T, scan_exclusive_##operation, saturation)
#define SHORT_COLLECTIVES(T) \
    WIDENED_KINDS(T, add, ) WIDENED_KINDS(T, mul, ) WIDENED_KINDS(T, min, _sat) WIDENED_KINDS(T, max, _sat) \
    WIDENED_KINDS(T, and, ) WIDENED_KINDS(T, or, ) WIDENED_KINDS(T, xor, ) \
    BUILTIN T work_group_broadcast(T x, size_t i) { return work_group_broadcast((int)x, i); } \
    BUILTIN T work_group_broadcast(T x, size_t i, size_t j) { return work_group_broadcast((int)x, i, j); } \
    BUILTIN T work_group_broadcast(T x, size_t i, size_t j, size_t k) { \
        return work_group_broadcast((int)x, i, j, k); \
    }
SHORT_COLLECTIVES(char)
SHORT_COLLECTIVES(uchar)
SHORT_COLLECTIVES(short)
SHORT_COLLECTIVES(ushort)

BUILTIN int work_group_all(int predicate) { return work_group_reduce_min(predicate != 0); }
BUILTIN int work_group_any(int predicate) { return work_group_reduce_max(predicate != 0); }
