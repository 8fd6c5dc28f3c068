// Device-side enqueue, under the names that clang calls. The host does the work.
//
// Linking has replaced the address of each block's kernel with its index; see `front/blocks.rs`.
#include "builtin.h"

// The values of these are the host's numbers.
typedef private struct ocl_queue* Queue;
typedef private struct ocl_clkevent* Event;

typedef const private ndrange_t* Range;
typedef const private size_t* Sizes;

// For built-ins whose opaque types appear where `src/library/overload.rs` cannot adapt them.
Queue default_queue(void) __asm__("_Z17get_default_queuev");
Event new_event(void) __asm__("_Z17create_user_eventv");
int marker(Queue, uint, const Event*, Event*)
    __asm__("_Z14enqueue_marker9ocl_queuejPU3AS4K12ocl_clkeventPU3AS4S0_");

Queue default_queue(void) { return (Queue)__ferrule_default_queue(); }
Event new_event(void) { return (Event)__ferrule_create_event(); }
BUILTIN void retain_event(Event event) { __ferrule_count_event((ulong)event, 1); }
BUILTIN void release_event(Event event) { __ferrule_count_event((ulong)event, -1); }
BUILTIN bool is_valid_event(Event event) { return __ferrule_is_event((ulong)event); }
BUILTIN void set_user_event_status(Event event, int status) { __ferrule_set_event((ulong)event, status); }
BUILTIN void capture_event_profiling_info(Event event, clk_profiling_info name, global void* times) {
    __ferrule_profile_event((ulong)event, times);
}

// A block starts after its parent has ended, which every value of `flags` allows.
int __enqueue_block(Queue queue, Range range, uint wait_count, const Event* waits, Event* event,
                    void* block, void* literal, uint literal_size, uint local_count, Sizes local_sizes) {
    EnqueueRequest request = {(ulong)queue, (ulong)range, (ulong)waits, (ulong)event, (ulong)literal,
                              (ulong)local_sizes, (ulong)block, literal_size, wait_count, local_count};
    return __ferrule_enqueue(&request);
}

int marker(Queue queue, uint wait_count, const Event* waits, Event* event) {
    return __enqueue_block(queue, NULL, wait_count, waits, event, NULL, NULL, 0, 0, NULL);
}

// Clang's literals begin with their size.
int __enqueue_kernel_events_varargs(Queue queue, int flags, Range range, uint wait_count, const Event* waits,
                                    Event* event, void* block, void* literal, uint count, Sizes sizes) {
    return __enqueue_block(queue, range, wait_count, waits, event, block, literal, *(uint*)literal, count, sizes);
}

int __enqueue_kernel_basic_events(Queue queue, int flags, Range range, uint wait_count, const Event* waits,
                                  Event* event, void* block, void* literal) {
    return __enqueue_kernel_events_varargs(queue, flags, range, wait_count, waits, event, block, literal, 0, NULL);
}

int __enqueue_kernel_varargs(Queue queue, int flags, Range range, void* block, void* literal, uint count,
                             Sizes sizes) {
    return __enqueue_kernel_events_varargs(queue, flags, range, 0, NULL, NULL, block, literal, count, sizes);
}

int __enqueue_kernel_basic(Queue queue, int flags, Range range, void* block, void* literal) {
    return __enqueue_kernel_varargs(queue, flags, range, block, literal, 0, NULL);
}

uint __get_kernel_work_group_size_impl(void* block, void* literal) {
    return __ferrule_block_group_size((ulong)block);
}

uint __get_kernel_preferred_work_group_size_multiple_impl(void* block, void* literal) {
    return __ferrule_block_group_multiple((ulong)block);
}

uint __get_kernel_max_sub_group_size_for_ndrange_impl(Range range, void* block, void* literal) {
    return __ferrule_block_sub_group_size((ulong)block);
}

uint __get_kernel_sub_group_count_for_ndrange_impl(Range range, void* block, void* literal) {
    uint items = 1, width = __ferrule_block_sub_group_size((ulong)block);
    for (uint axis = 0; axis < 3; axis++)
        if (axis < range->workDimension) items *= max(range->localWorkSize[axis], 1ul);
    return (items + width - 1) / width;
}

HELPER ndrange_t range_of(uint dimensions, Sizes offset, Sizes global_size, Sizes local_size) {
    ndrange_t range = {dimensions};
    for (uint axis = 0; axis < dimensions; axis++) {
        if (offset) range.globalWorkOffset[axis] = offset[axis];
        range.globalWorkSize[axis] = global_size[axis];
        if (local_size) range.localWorkSize[axis] = local_size[axis];
    }
    return range;
}

#define RANGES(N, T, address) \
    BUILTIN ndrange_t ndrange_##N##D(T size) { return range_of(N, NULL, address size, NULL); } \
    BUILTIN ndrange_t ndrange_##N##D(T size, T group) { return range_of(N, NULL, address size, address group); } \
    BUILTIN ndrange_t ndrange_##N##D(T offset, T size, T group) { \
        return range_of(N, address offset, address size, address group); \
    }
RANGES(1, size_t, &)
RANGES(2, Sizes, )
RANGES(3, Sizes, )
