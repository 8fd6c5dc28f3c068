// Reductions and scans within a sub-group.
#include "lanes.h"
#include "operations.h"

#define EACH_DISTANCE(distance) \
    _Pragma("unroll") for (uint distance = 1; distance < MOST_LANES; distance *= 2) \
        if (distance < __ferrule_sub_group_width())

// All lanes are here, but the last sub-group of a group may be short. Lane 0 then still meets only
// partners that have complete sums.
#define UNIFORM(T, operation) \
    BUILTIN T sub_group_reduce_##operation(T x) { \
        __ferrule_gather_lanes(); \
        x = OPERAND(operation, T, x); \
        EACH_DISTANCE(distance) { \
            T other = sub_group_shuffle_xor(x, distance); \
            if ((__ferrule_lane() ^ distance) < get_sub_group_size()) \
                x = COMBINE_##operation(x, other); \
        } \
        return __ferrule_is_gpu() && get_sub_group_size() == 32 ? x : sub_group_broadcast(x, 0); \
    } \
    BUILTIN T sub_group_scan_inclusive_##operation(T x) { \
        __ferrule_gather_lanes(); \
        x = OPERAND(operation, T, x); \
        EACH_DISTANCE(distance) { \
            T earlier = sub_group_shuffle_up(x, distance); \
            if (__ferrule_lane() >= distance) x = COMBINE_##operation(earlier, x); \
        } \
        return x; \
    } \
    BUILTIN T sub_group_scan_exclusive_##operation(T x) { \
        T earlier = sub_group_shuffle_up(sub_group_scan_inclusive_##operation(x), 1); \
        return __ferrule_lane() ? earlier : IDENTITY_##operation(T); \
    }

// The lanes that are here, among the `cluster` that this one belongs to.
HELPER Lanes members(uint cluster) {
    cluster = min(cluster, IS_WIDE ? 64u : 32u);
    return lanes_where(true) & run_of_lanes(__ferrule_lane() & -cluster, cluster);
}

HELPER int previous_of(Lanes lanes) { return last_of(lanes & lanes_below(__ferrule_lane())); }

// Any lanes may be missing. Each lane links to the last member that its sum does not cover yet, and
// takes over that one's sum and link, so what it covers doubles with every step.
#define NON_UNIFORM(T, operation) \
    static BUILTIN T scan_##operation(T x, uint cluster) { \
        x = OPERAND(operation, T, x); \
        int link = previous_of(members(cluster)); \
        EACH_DISTANCE(distance) if (distance < cluster) { \
            T earlier = sub_group_shuffle(x, link); \
            int next_link = sub_group_shuffle(link, link); \
            if (link >= 0) x = COMBINE_##operation(earlier, x), link = next_link; \
        } \
        return x; \
    } \
    BUILTIN T sub_group_clustered_reduce_##operation(T x, uint cluster) { \
        return sub_group_shuffle(scan_##operation(x, cluster), last_of(members(cluster))); \
    } \
    BUILTIN T sub_group_non_uniform_reduce_##operation(T x) { \
        return sub_group_clustered_reduce_##operation(x, MOST_LANES); \
    } \
    BUILTIN T sub_group_non_uniform_scan_inclusive_##operation(T x) { \
        return scan_##operation(x, MOST_LANES); \
    } \
    BUILTIN T sub_group_non_uniform_scan_exclusive_##operation(T x) { \
        int previous = previous_of(members(MOST_LANES)); \
        T earlier = sub_group_shuffle(scan_##operation(x, MOST_LANES), previous); \
        return previous >= 0 ? earlier : IDENTITY_##operation(T); \
    }

EACH_TYPE(UNIFORM, add)
EACH_TYPE(UNIFORM, mul)
EACH_TYPE(UNIFORM, min)
EACH_TYPE(UNIFORM, max)
EACH_INTEGER(UNIFORM, and)
EACH_INTEGER(UNIFORM, or)
EACH_INTEGER(UNIFORM, xor)
LOGICAL_COLLECTIVES(sub_group)
EACH_TYPE(NON_UNIFORM, add)
EACH_TYPE(NON_UNIFORM, mul)
EACH_TYPE(NON_UNIFORM, min)
EACH_TYPE(NON_UNIFORM, max)
EACH_INTEGER(NON_UNIFORM, and)
EACH_INTEGER(NON_UNIFORM, or)
EACH_INTEGER(NON_UNIFORM, xor)

HELPER int logical_and(int x, Lanes lanes) { return (lanes_where(!x) & lanes) == 0; }
HELPER int logical_or(int x, Lanes lanes) { return (lanes_where(x) & lanes) != 0; }
HELPER int logical_xor(int x, Lanes lanes) { return count_of(lanes_where(x) & lanes) & 1; }

#define LOGICAL(operation) \
    BUILTIN int sub_group_clustered_reduce_##operation(int x, uint cluster) { \
        return operation(x, members(cluster)); \
    } \
    BUILTIN int sub_group_non_uniform_reduce_##operation(int x) { return operation(x, ULONG_MAX); } \
    BUILTIN int sub_group_non_uniform_scan_inclusive_##operation(int x) { \
        return operation(x, lanes_below(__ferrule_lane()) | only_lane(__ferrule_lane())); \
    } \
    BUILTIN int sub_group_non_uniform_scan_exclusive_##operation(int x) { \
        return operation(x, lanes_below(__ferrule_lane())); \
    }
LOGICAL(logical_and)
LOGICAL(logical_or)
LOGICAL(logical_xor)
