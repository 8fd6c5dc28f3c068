// Reductions and scans over a work-group on the CPU, for `group/work_group.cl`.
#pragma once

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
