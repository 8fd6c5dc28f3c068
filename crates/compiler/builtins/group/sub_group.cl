// The shape of sub-groups, and votes, ballots and shuffles within one.
#include "lanes.h"
#include "types.h"

#define ITEMS(size) (uint)(size(0) * size(1) * size(2))

HELPER uint sub_groups_in(uint items) {
    return (items + __ferrule_sub_group_width() - 1) / __ferrule_sub_group_width();
}

BUILTIN uint get_max_sub_group_size() { return __ferrule_sub_group_width(); }
BUILTIN uint get_num_sub_groups() { return sub_groups_in(ITEMS(get_local_size)); }
BUILTIN uint get_enqueued_num_sub_groups() { return sub_groups_in(ITEMS(get_enqueued_local_size)); }
BUILTIN uint get_sub_group_local_id() { return __ferrule_lane(); }

// The broadcast shows the vectoriser that all lanes agree.
BUILTIN uint get_sub_group_id() {
    uint id = get_local_linear_id();
    return (__ferrule_is_gpu() ? id : sub_group_broadcast_first(id)) / __ferrule_sub_group_width();
}

BUILTIN uint get_sub_group_size() {
    uint width = __ferrule_sub_group_width(), items = ITEMS(get_local_size), rest = items % width;
    return rest && get_local_linear_id() >= items - rest ? rest : width;
}

HELPER uint first_active_lane() { return first_of(lanes_where(true)); }

BUILTIN int sub_group_non_uniform_all(int predicate) { return lanes_where(!predicate) == 0; }
BUILTIN int sub_group_non_uniform_any(int predicate) { return lanes_where(predicate) != 0; }
BUILTIN int sub_group_all(int x) { return __ferrule_gather_lanes(), sub_group_non_uniform_all(x); }
BUILTIN int sub_group_any(int x) { return __ferrule_gather_lanes(), sub_group_non_uniform_any(x); }
BUILTIN int sub_group_elect() { return __ferrule_lane() == first_active_lane(); }

HELPER uint4 as_ballot(Lanes lanes) { return (uint4)(lanes, lanes >> 32, 0, 0); }
HELPER Lanes as_lanes(uint4 ballot) { return IS_WIDE ? upsample(ballot.y, ballot.x) : ballot.x; }
HELPER uint4 all_lanes() { return as_ballot(run_of_lanes(0, get_sub_group_size())); }

BUILTIN uint4 sub_group_ballot(int predicate) { return as_ballot(lanes_where(predicate)); }
BUILTIN uint4 get_sub_group_eq_mask() { return as_ballot(only_lane(__ferrule_lane())); }
BUILTIN uint4 get_sub_group_lt_mask() { return as_ballot(lanes_below(__ferrule_lane())); }
BUILTIN uint4 get_sub_group_le_mask() { return get_sub_group_lt_mask() | get_sub_group_eq_mask(); }
BUILTIN uint4 get_sub_group_ge_mask() { return all_lanes() & ~get_sub_group_lt_mask(); }
BUILTIN uint4 get_sub_group_gt_mask() { return all_lanes() & ~get_sub_group_le_mask(); }

BUILTIN int sub_group_inverse_ballot(uint4 ballot) { return has_lane(as_lanes(ballot), __ferrule_lane()); }
BUILTIN int sub_group_ballot_bit_extract(uint4 ballot, uint lane) {
    return ballot[lane / 32 % 4] >> lane & 1;
}

// These look at as many bits as a full sub-group has, even in a smaller one.
HELPER Lanes counted(uint4 ballot) { return as_lanes(ballot) & run_of_lanes(0, get_max_sub_group_size()); }
BUILTIN uint sub_group_ballot_bit_count(uint4 ballot) { return count_of(counted(ballot)); }
BUILTIN uint sub_group_ballot_find_lsb(uint4 ballot) { return first_of(as_lanes(ballot)); }
BUILTIN uint sub_group_ballot_find_msb(uint4 ballot) { return last_of(counted(ballot)); }

BUILTIN uint sub_group_ballot_inclusive_scan(uint4 ballot) {
    return count_of(as_lanes(ballot & get_sub_group_le_mask()));
}

BUILTIN uint sub_group_ballot_exclusive_scan(uint4 ballot) {
    return count_of(as_lanes(ballot & get_sub_group_lt_mask()));
}

HELPER ulong shuffle_bits(ulong bits, uint size, uint lane) {
    lane &= __ferrule_sub_group_width() - 1;
    uint low = __ferrule_shuffle(bits, lane);
    return size <= 4 ? low : (ulong)__ferrule_shuffle(bits >> 32, lane) << 32 | low;
}

#define SHUFFLES(T, ...) \
    BUILTIN T sub_group_shuffle(T x, uint lane) { \
        return FROM_BITS(T, shuffle_bits(BITS_OF(T, x), sizeof x, lane)); \
    } \
    BUILTIN T sub_group_broadcast(T x, uint lane) { \
        return __ferrule_gather_lanes(), sub_group_shuffle(x, lane); \
    } \
    BUILTIN T sub_group_non_uniform_broadcast(T x, uint lane) { \
        return sub_group_shuffle(x, lane); \
    } \
    BUILTIN T sub_group_broadcast_first(T x) { return sub_group_shuffle(x, first_active_lane()); } \
    BUILTIN T sub_group_shuffle_xor(T x, uint mask) { \
        return sub_group_shuffle(x, __ferrule_lane() ^ mask); \
    } \
    BUILTIN T sub_group_shuffle_up(T x, uint delta) { \
        return sub_group_shuffle(x, __ferrule_lane() - delta); \
    } \
    BUILTIN T sub_group_shuffle_down(T x, uint delta) { \
        return sub_group_shuffle(x, __ferrule_lane() + delta); \
    } \
    BUILTIN T sub_group_rotate(T x, int delta) { return sub_group_shuffle_down(x, delta); } \
    BUILTIN T sub_group_clustered_rotate(T x, int delta, uint cluster) { \
        uint lane = __ferrule_lane(); \
        return sub_group_shuffle(x, (lane & -cluster) | ((lane + delta) & (cluster - 1))); \
    } \
    BUILTIN int sub_group_non_uniform_all_equal(T x) { \
        return sub_group_non_uniform_all(x == sub_group_broadcast_first(x)); \
    }
EACH_TYPE(SHUFFLES)
