// The shape of sub-groups, and votes, ballots and shuffles within one.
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

HELPER uint active_lanes() { return __ferrule_ballot(true); }
HELPER uint lanes_below(uint lane) { return (1u << lane) - 1; }
HELPER uint first_lanes(uint count) { return UINT_MAX >> (32 - count); }
HELPER uint all_lanes() { return first_lanes(get_sub_group_size()); }

BUILTIN int sub_group_non_uniform_all(int predicate) { return __ferrule_ballot(!predicate) == 0; }
BUILTIN int sub_group_non_uniform_any(int predicate) { return __ferrule_ballot(predicate) != 0; }
BUILTIN int sub_group_all(int x) { return __ferrule_gather_lanes(), sub_group_non_uniform_all(x); }
BUILTIN int sub_group_any(int x) { return __ferrule_gather_lanes(), sub_group_non_uniform_any(x); }
BUILTIN int sub_group_elect() { return __ferrule_lane() == ctz(active_lanes()); }

HELPER uint4 as_ballot(uint lanes) { return (uint4)(lanes, 0, 0, 0); }

BUILTIN uint4 sub_group_ballot(int predicate) { return as_ballot(__ferrule_ballot(predicate)); }
BUILTIN uint4 get_sub_group_eq_mask() { return as_ballot(1u << __ferrule_lane()); }
BUILTIN uint4 get_sub_group_lt_mask() { return as_ballot(lanes_below(__ferrule_lane())); }
BUILTIN uint4 get_sub_group_le_mask() { return get_sub_group_lt_mask() | get_sub_group_eq_mask(); }
BUILTIN uint4 get_sub_group_ge_mask() { return as_ballot(all_lanes()) & ~get_sub_group_lt_mask(); }
BUILTIN uint4 get_sub_group_gt_mask() { return as_ballot(all_lanes()) & ~get_sub_group_le_mask(); }

BUILTIN int sub_group_inverse_ballot(uint4 ballot) { return ballot.x >> __ferrule_lane() & 1; }
BUILTIN int sub_group_ballot_bit_extract(uint4 ballot, uint lane) {
    return ballot[lane / 32 % 4] >> lane & 1;
}

// These look at as many bits as a full sub-group has, even in a smaller one.
HELPER uint counted_bits(uint4 ballot) { return ballot.x & first_lanes(get_max_sub_group_size()); }
BUILTIN uint sub_group_ballot_bit_count(uint4 ballot) { return popcount(counted_bits(ballot)); }
BUILTIN uint sub_group_ballot_find_lsb(uint4 ballot) { return ctz(ballot.x); }
BUILTIN uint sub_group_ballot_find_msb(uint4 ballot) { return 31 - clz(counted_bits(ballot)); }

BUILTIN uint sub_group_ballot_inclusive_scan(uint4 ballot) {
    return popcount(ballot.x & get_sub_group_le_mask().x);
}

BUILTIN uint sub_group_ballot_exclusive_scan(uint4 ballot) {
    return popcount(ballot.x & get_sub_group_lt_mask().x);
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
    BUILTIN T sub_group_broadcast_first(T x) { return sub_group_shuffle(x, ctz(active_lanes())); } \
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
