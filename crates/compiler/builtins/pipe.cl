// Pipes, under the names that clang calls. No function here waits or retries.
//
// A reservation takes packets from its end's `available`, and then the next places in the ring. Commits may
// come in any order, so the other end gets the packets only once no reservation is open.
#include "builtin.h"

// The value of a pipe is the address of its header, and that of a reservation its first place in the ring.
typedef private struct ocl_pipe* Pipe;
typedef private struct ocl_reserveid* Reservation;

#define NO_RESERVATION ((Reservation)ULONG_MAX)

HELPER global PipeHeader* header(Pipe handle) { return (global PipeHeader*)(ulong)handle; }

HELPER long add(global void* counter, long amount) {
    return __scoped_atomic_fetch_add((global long*)counter, amount, __ATOMIC_ACQ_REL, __MEMORY_SCOPE_DEVICE);
}

HELPER long available(global PipeEnd* end) {
    return max(__scoped_atomic_load_n(&end->available, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE), 0l);
}

BUILTIN bool is_valid_reserve_id(Reservation reservation) { return reservation != NO_RESERVATION; }

HELPER Reservation reserve(Pipe handle, global PipeEnd* end, uint count, uint size) {
    // The first test keeps a hopeless request from hiding packets from others for a moment.
    if (count == 0 || count > available(end) || size > header(handle)->packet_size) return NO_RESERVATION;
    if (add(&end->available, -(long)count) < count) return add(&end->available, count), NO_RESERVATION;
    add(&end->pending, (ulong)count << 32 | 1);
    return (Reservation)((ulong)add(&end->position, count) % header(handle)->capacity);
}

HELPER void commit(global PipeEnd* end, global PipeEnd* other, Reservation reservation) {
    if (!is_valid_reserve_id(reservation)) return;
    ulong pending = add(&end->pending, -1) - 1;
    // If the exchange fails, a later reservation has come, whose commit passes these packets on too.
    if ((uint)pending == 0 && __scoped_atomic_compare_exchange_n(&end->pending, &pending, 0, false,
                                  __ATOMIC_ACQ_REL, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE))
        add(&other->available, pending >> 32);
}

// Null unless the reservation is valid and the index within the ring.
HELPER global void* packet(Pipe handle, Reservation reservation, uint index) {
    global PipeHeader* ring = header(handle);
    if (!is_valid_reserve_id(reservation) || index >= ring->capacity) return NULL;
    ulong place = (ulong)reservation + index;
    if (place >= ring->capacity) place -= ring->capacity;
    return (global uchar*)(ring + 1) + place * ring->packet_size;
}

// The first work-item of a group acts for it.
#define FOR_GROUP(group, id, verb) \
    Reservation __##group##_reserve_##verb##_pipe(Pipe handle, uint count, uint size, uint align) { \
        Reservation own = id() == 0 ? __reserve_##verb##_pipe(handle, count, size, align) : NO_RESERVATION; \
        Reservation shared = (Reservation)group##_broadcast((ulong)own, 0); \
        return group##_barrier(CLK_GLOBAL_MEM_FENCE), shared; \
    } \
    void __##group##_commit_##verb##_pipe(Pipe handle, Reservation reservation, uint size, uint align) { \
        group##_barrier(CLK_GLOBAL_MEM_FENCE); \
        if (id() == 0) __commit_##verb##_pipe(handle, reservation, size, align); \
    }

#define END(verb, own, other, to, from) \
    Reservation __reserve_##verb##_pipe(Pipe handle, uint count, uint size, uint align) { \
        return reserve(handle, &header(handle)->own, count, size); \
    } \
    void __commit_##verb##_pipe(Pipe handle, Reservation reservation, uint size, uint align) { \
        commit(&header(handle)->own, &header(handle)->other, reservation); \
    } \
    int __##verb##_pipe_4(Pipe handle, Reservation reservation, uint index, void* value, uint size, \
                          uint align) { \
        global void* place = packet(handle, reservation, index); \
        if (!place) return -1; \
        __builtin_memcpy(to, from, size); \
        return 0; \
    } \
    int __##verb##_pipe_2(Pipe handle, void* value, uint size, uint align) { \
        Reservation reservation = __reserve_##verb##_pipe(handle, 1, size, align); \
        int result = __##verb##_pipe_4(handle, reservation, 0, value, size, align); \
        __commit_##verb##_pipe(handle, reservation, size, align); \
        return result; \
    } \
    FOR_GROUP(work_group, get_local_linear_id, verb) \
    FOR_GROUP(sub_group, get_sub_group_local_id, verb)
END(read, reading, writing, value, place)
END(write, writing, reading, place, value)

uint __get_pipe_max_packets_ro(Pipe handle, uint size, uint align) { return header(handle)->capacity; }
uint __get_pipe_max_packets_wo(Pipe handle, uint size, uint align) { return header(handle)->capacity; }
uint __get_pipe_num_packets_ro(Pipe handle, uint size, uint align) { return available(&header(handle)->reading); }
uint __get_pipe_num_packets_wo(Pipe handle, uint size, uint align) {
    return header(handle)->capacity - available(&header(handle)->writing);
}
