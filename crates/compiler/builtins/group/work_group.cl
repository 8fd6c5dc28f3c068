// Collectives of a whole work-group. Values and answers lie apart in local memory, so two barriers
// a call are enough.
#include "operations.h"

// From `room.ll`.
PURE local void* __group_values(void);
PURE local void* __group_answers(void);

HELPER int group_size() { return get_local_size(0) * get_local_size(1) * get_local_size(2); }

// Each sub-group leaves its total, and the first sub-group combines the totals.
#define ON_GPU(T, operation) \
    HELPER T gpu_reduce_##operation(T x) { \
        local T *totals = __group_values(), *answer = __group_answers(); \
        uint lane = __ferrule_lane(); \
        x = sub_group_reduce_##operation(x); \
        if (lane == 0) totals[get_sub_group_id()] = x; \
        __ferrule_barrier(); \
        if (get_sub_group_id() == 0) { \
            x = lane < get_num_sub_groups() ? totals[lane] : IDENTITY_##operation(T); \
            *answer = sub_group_reduce_##operation(x); \
        } \
        __ferrule_barrier(); \
        return *answer; \
    } \
    HELPER T gpu_scan_##operation(T x, bool is_exclusive) { \
        local T *totals = __group_values(), *carries = __group_answers(); \
        uint lane = __ferrule_lane(); \
        x = sub_group_scan_inclusive_##operation(x); \
        if (lane == get_sub_group_size() - 1) totals[get_sub_group_id()] = x; \
        __ferrule_barrier(); \
        if (get_sub_group_id() == 0) { \
            T total = lane < get_num_sub_groups() ? totals[lane] : IDENTITY_##operation(T); \
            carries[lane] = sub_group_scan_exclusive_##operation(total); \
        } \
        __ferrule_barrier(); \
        T carry = carries[get_sub_group_id()]; \
        if (is_exclusive) x = sub_group_shuffle_up(x, 1); \
        return is_exclusive && lane == 0 ? carry : (T)COMBINE_##operation(carry, x); \
    }

#define LANES (int16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)

// Combines each component of `sums` with the one `n` before it.
#define SCAN_STEP(operation, n) \
    sums = COMBINE_##operation(sums, __builtin_shufflevector( \
        identity, sums, 16 - n, 17 - n, 18 - n, 19 - n, 20 - n, 21 - n, 22 - n, 23 - n, \
        24 - n, 25 - n, 26 - n, 27 - n, 28 - n, 29 - n, 30 - n, 31 - n))

// Every work-item leaves its value. What follows depends on no id, so the CPU runs it only once.
#define ON_CPU(T, operation) \
    HELPER void share_for_##operation(T x) { \
        ((local T*)__group_values())[get_local_linear_id()] = OPERAND(operation, T, x); \
        __ferrule_barrier(); \
    } \
    HELPER T##16 shared_for_##operation(int first, T##16 identity) { \
        T##16 values = vload16(0, (local T*)__group_values() + first); \
        if (group_size() % 16 == 0) return values; \
        return __builtin_convertvector(LANES < group_size() - first, CAT(SIGNED(T), 16)) ? values \
                                                                                       : identity; \
    } \
    HELPER T cpu_reduce_##operation(T x) { \
        share_for_##operation(x); \
        T##16 identity = (T)IDENTITY_##operation(T), sums = identity; \
        for (int first = 0; first < group_size(); first += 16) { \
            T##16 values = shared_for_##operation(first, identity); \
            sums = COMBINE_##operation(sums, values); \
        } \
        sums.lo = COMBINE_##operation(sums.lo, sums.hi); \
        sums.s0123 = COMBINE_##operation(sums.s0123, sums.s4567); \
        sums.s01 = COMBINE_##operation(sums.s01, sums.s23); \
        local T* answer = __group_answers(); \
        *answer = COMBINE_##operation(sums.s01, sums.s10).x; \
        __ferrule_barrier(); \
        return *answer; \
    } \
    HELPER T cpu_scan_##operation(T x, bool is_exclusive) { \
        share_for_##operation(x); \
        local T* answers = __group_answers(); \
        T##16 identity = (T)IDENTITY_##operation(T), before = identity; \
        for (int first = 0; first < group_size(); first += 16) { \
            T##16 sums = shared_for_##operation(first, identity); \
            SCAN_STEP(operation, 1), SCAN_STEP(operation, 2); \
            SCAN_STEP(operation, 4), SCAN_STEP(operation, 8); \
            T##16 carry = before.sf; \
            before = COMBINE_##operation(carry, sums); \
            vstore16(is_exclusive ? (T##16)(carry.s0, before.s012, before.s3456, before.s789abcde) \
                                  : before, \
                     0, answers + first); \
        } \
        __ferrule_barrier(); \
        return answers[get_local_linear_id()]; \
    }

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
