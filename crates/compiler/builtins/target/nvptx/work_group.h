// Reductions and scans over a work-group on a GPU, for `group/work_group.cl`.
#pragma once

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
