// Collectives of a whole work-group.
//
// Each sub-group leaves its total in local memory, the first sub-group combines the totals, and all
// read their answer. Totals and answers lie apart, so two barriers a call are enough.
#include "operations.h"

// From `room.ll`.
PURE local void* __group_totals(void);
PURE local void* __group_answers(void);

#define ARITHMETIC(T, operation) \
    BUILTIN T work_group_reduce_##operation(T x) { \
        local T *total = __group_totals(), *answer = __group_answers(); \
        uint lane = __ferrule_lane(), count = get_num_sub_groups(); \
        x = sub_group_reduce_##operation(x); \
        if (lane == 0) total[get_sub_group_id()] = x; \
        __ferrule_barrier(); \
        if (get_local_linear_id() < __ferrule_sub_group_width()) { \
            T sum = IDENTITY_##operation(T); \
            for (uint i = lane; i < count; i += __ferrule_sub_group_width()) \
                sum = COMBINE_##operation(sum, total[i]); \
            sum = sub_group_reduce_##operation(sum); \
            if (lane == 0) *answer = sum; \
        } \
        __ferrule_barrier(); \
        return *answer; \
    } \
    /* What all earlier sub-groups come to, given each work-item's inclusive scan in its own. */ \
    HELPER T carry_##operation(T scanned) { \
        local T *total = __group_totals(), *answer = __group_answers(); \
        if (__ferrule_lane() == get_sub_group_size() - 1) total[get_sub_group_id()] = scanned; \
        __ferrule_barrier(); \
        if (get_local_linear_id() < __ferrule_sub_group_width()) { \
            uint width = __ferrule_sub_group_width(), count = get_num_sub_groups(); \
            T carry = IDENTITY_##operation(T); \
            for (uint first = 0; first < count; first += width) { \
                uint i = first + __ferrule_lane(); \
                T sum = i - 1 < count - 1 ? total[i - 1] : IDENTITY_##operation(T); \
                sum = sub_group_scan_inclusive_##operation(sum); \
                sum = COMBINE_##operation(carry, sum); \
                if (i < count) answer[i] = sum; \
                carry = sub_group_broadcast(sum, get_sub_group_size() - 1); \
            } \
        } \
        __ferrule_barrier(); \
        return answer[get_sub_group_id()]; \
    } \
    BUILTIN T work_group_scan_inclusive_##operation(T x) { \
        T scanned = sub_group_scan_inclusive_##operation(x), carry = carry_##operation(scanned); \
        return COMBINE_##operation(carry, scanned); \
    } \
    BUILTIN T work_group_scan_exclusive_##operation(T x) { \
        T scanned = sub_group_scan_inclusive_##operation(x), earlier = sub_group_shuffle_up(scanned, 1); \
        T carry = carry_##operation(scanned); \
        return __ferrule_lane() ? (T)COMBINE_##operation(carry, earlier) : carry; \
    }

#define COLLECTIVES(T, ...) \
    ARITHMETIC(T, add) \
    ARITHMETIC(T, min) \
    ARITHMETIC(T, max) \
    BUILTIN T work_group_broadcast(T x, size_t id) { \
        local T* slot = __group_totals(); \
        if (get_local_linear_id() == id) *slot = x; \
        __ferrule_barrier(); \
        x = *slot; \
        __ferrule_barrier(); \
        return x; \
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
