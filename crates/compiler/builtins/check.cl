// Finds races and reads of unwritten local memory. `lower/check/races.rs` calls these, mostly with
// constants, and `ferrule_binary::check` describes stamps and shadow memory.
//
// All of it must hold when the lanes of a vector take each step together.
#include "builtin.h"

typedef const private CheckHeader* Header;

#define ITEM_MASK ((1ul << CHECK_TIME_SHIFT) - (1ul << CHECK_ITEM_SHIFT))

// The part of the group's first stamps that its work-items share.
ulong __check_first_time(Header header) {
    ulong group = (get_group_id(2) * get_num_groups(1) + get_group_id(1)) * get_num_groups(0) +
                  get_group_id(0);
    return header->first_stamp + group * -header->group_mask;
}

ulong __check_item(void) { return (ulong)((uint)get_local_linear_id() << CHECK_ITEM_SHIFT); }

// A count stays at its greatest value, where the driver stops trusting it.
ulong __check_next_time(Header header, ulong time, uint is_of_sub_group) {
    ulong mask = is_of_sub_group ? header->sub_epoch_mask : header->epoch_mask;
    if (!is_of_sub_group) time &= ~header->sub_epoch_mask;
    return (time & mask) == mask ? time : time + (mask & -mask);
}

// The stamps of one position.
typedef struct {
    Header header;
    const private Shadow* shadow;
    ulong at;
    bool is_local;
    // The sub-group's size if the kernel has barriers for sub-groups, and else 0.
    uint lanes;
} Cell;

// The first plane of a kind has its latest access. The second has the farthest that is not ordered with that.
HELPER ulong place(Cell cell, uint kind, uint plane) {
    return (2 * __builtin_ctz(kind) + plane) * cell.shadow->pitch + cell.at;
}

HELPER global ulong* stamp(Cell cell, uint kind, uint plane) {
    return (global ulong*)(cell.shadow->stamps + place(cell, kind, plane));
}

HELPER bool is_of_group(Cell cell, ulong earlier, ulong own) {
    return ((earlier ^ own) & cell.header->group_mask) == 0;
}

// The smallest team whose barrier would have ordered two accesses.
enum { ORDERED, SUB_GROUP, GROUP, NO_TEAM };

HELPER long apart(Cell cell, ulong earlier, ulong own) {
    Header header = cell.header;
    ulong differs = earlier ^ own;
    bool is_at_once = (differs & (header->group_mask | header->epoch_mask)) == 0;
    ulong others = cell.lanes ? ITEM_MASK & ~((ulong)(cell.lanes - 1) << CHECK_ITEM_SHIFT) : ITEM_MASK;
    bool in_group = is_at_once & ((differs & others) != 0);
    bool in_sub_group = (cell.lanes != 0) & is_at_once & ((differs & ITEM_MASK) != 0) &
                        ((differs & header->sub_epoch_mask) == 0);
    bool in_launch =
        !cell.is_local & !is_of_group(cell, earlier, own) & ((long)earlier >= (long)header->first_stamp);
    return in_launch ? NO_TEAM : in_group ? GROUP : in_sub_group ? SUB_GROUP : ORDERED;
}

HELPER ulong farther(Cell cell, ulong a, ulong b, ulong own) {
    return apart(cell, a, own) >= apart(cell, b, own) ? a : b;
}

// Returns the farthest stamp that `own` has replaced, or lost against.
HELPER ulong record(Cell cell, uint kind, ulong own) {
    ulong before = *stamp(cell, kind, 0);
    *stamp(cell, kind, 0) = own;
    ulong last = *(global ulong*)(cell.shadow->same_stamps + place(cell, kind, 0));
    ulong lost = farther(cell, before, own, last);
    // Two plain writes that are not ordered are a race at once.
    if (kind != CHECK_WRITE && apart(cell, lost, last) != ORDERED &&
        apart(cell, lost, last) > apart(cell, *stamp(cell, kind, 1), last))
        *stamp(cell, kind, 1) = lost;
    return farther(cell, before, last, own);
}

// A stamp of this kind that is not ordered before `own`, or else `found`.
HELPER ulong rival_among(Cell cell, uint kind, ulong own, ulong found) {
    ulong first = *stamp(cell, kind, 0);
    found = apart(cell, first, own) != ORDERED ? first : found;
    if (kind == CHECK_WRITE) return found;
    ulong second = *stamp(cell, kind, 1);
    return apart(cell, second, own) != ORDERED ? second : found;
}

HELPER void note_acquired(Cell cell, ulong replaced, ulong own) {
    ulong seen = farther(cell, *stamp(cell, CHECK_ATOMIC_WRITE, 0), replaced, own);
    seen = farther(cell, *stamp(cell, CHECK_ATOMIC_WRITE, 1), seen, own);
    global ulong* acquired = (global ulong*)cell.header->of_local.stamps;
    if (apart(cell, seen, own) != ORDERED) acquired[0] = own;
    if (apart(cell, seen, own) == NO_TEAM) acquired[1] = own;
}

// Records an access as `kind`, unless that is 0, and compares it with the kinds in `rivals`. A stamp
// stands for `granule` bytes, at most 8.
void __check_access(Header header, const private Shadow* shadow, ulong own, uint object, ulong position,
                    ulong offset, ulong bytes, uint granule, uint kind, uint rivals, uint plan,
                    uint lanes) {
    if (position == 0) return;
    ulong found = CHECK_MISALIGNED, found_at = 0;
    if (__builtin_expect(((position + offset) & (granule - 1)) == 0, true)) {
        bool has_some = false;
        found = 0;
        for (ulong done = 0; done < bytes; done += granule) {
            ulong at = (position + offset + done) * (8 >> __builtin_ctz(granule)), rival = 0;
            Cell cell = {header, shadow, at, plan & CHECK_IS_LOCAL, lanes};
            if (plan & (CHECK_NEEDS_ALL | CHECK_NEEDS_SOME)) {
                bool is_set = is_of_group(cell, *stamp(cell, CHECK_WRITE, 0), own);
                if (plan & CHECK_ATOMICS_INITIALISE)
                    is_set |= is_of_group(cell, *stamp(cell, CHECK_ATOMIC_WRITE, 0), own);
                has_some |= is_set;
                if (plan & CHECK_NEEDS_ALL) rival = is_set ? 0 : CHECK_UNINITIALISED;
            }
            ulong replaced = kind ? record(cell, kind, own) : own;
            if (kind == CHECK_WRITE) rival = apart(cell, replaced, own) != ORDERED ? replaced : rival;
            else if (rivals & CHECK_WRITE) rival = rival_among(cell, CHECK_WRITE, own, rival);
            if (rivals & CHECK_READ) rival = rival_among(cell, CHECK_READ, own, rival);
            if (rivals & CHECK_ATOMIC_WRITE) rival = rival_among(cell, CHECK_ATOMIC_WRITE, own, rival);
            if (rivals & CHECK_ATOMIC_READ) rival = rival_among(cell, CHECK_ATOMIC_READ, own, rival);
            if (plan & CHECK_ACQUIRES)
                note_acquired(cell, kind == CHECK_ATOMIC_WRITE ? replaced : own, own);
            found_at = found ? found_at : done;
            found = found ? found : rival;
        }
        if (plan & CHECK_NEEDS_SOME && !has_some && !found && bytes) found = CHECK_UNINITIALISED, found_at = 0;
    }
    if (__builtin_expect(found != 0, false)) __ferrule_report_conflict(own, found, object, offset + found_at);
}
