// Sets of a sub-group's lanes, one bit each. Only the widest sub-groups pay for 64-bit arithmetic.
#pragma once
#include "builtin.h"

typedef ulong Lanes;

#define MOST_LANES 64u
#define IS_WIDE (__ferrule_sub_group_width() > 32)

// The lanes that are here and pass true.
HELPER Lanes lanes_where(bool is_so) {
    Lanes low = __ferrule_ballot(is_so);
    return IS_WIDE ? (Lanes)__ferrule_ballot_high(is_so) << 32 | low : low;
}

HELPER Lanes only_lane(uint lane) { return IS_WIDE ? 1ul << lane : 1u << lane; }
HELPER Lanes lanes_below(uint lane) { return IS_WIDE ? (1ul << lane) - 1 : (1u << lane) - 1; }

// `count` is at least 1, and the run ends within a full sub-group.
HELPER Lanes run_of_lanes(uint first, uint count) {
    return IS_WIDE ? ULONG_MAX >> (64 - count) << first : UINT_MAX >> (32 - count) << first;
}

HELPER bool has_lane(Lanes lanes, uint lane) { return (IS_WIDE ? lanes >> lane : (uint)lanes >> lane) & 1; }
HELPER uint count_of(Lanes lanes) { return IS_WIDE ? popcount(lanes) : popcount((uint)lanes); }
HELPER uint first_of(Lanes lanes) { return IS_WIDE ? ctz(lanes) : ctz((uint)lanes); }
// -1 if there is none.
HELPER int last_of(Lanes lanes) { return IS_WIDE ? 63 - clz(lanes) : 31 - clz((uint)lanes); }
