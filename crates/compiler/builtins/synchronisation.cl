// Barriers, fences, and what a generic pointer points to.
#include "builtin.h"

HELPER void fence_at(memory_scope scope) {
    if (scope == memory_scope_all_svm_devices) __ferrule_fence_system();
    else if (scope == memory_scope_device) __ferrule_fence_device();
    else __ferrule_fence_group();
}

HELPER bool reaches_past_group(cl_mem_fence_flags flags, memory_scope scope) {
    return flags & ~CLK_LOCAL_MEM_FENCE &&
           (scope == memory_scope_device || scope == memory_scope_all_svm_devices);
}

BUILTIN void barrier(cl_mem_fence_flags flags) {
    __ferrule_barrier();
    __ferrule_mark_order(flags, false);
}
BUILTIN void work_group_barrier(cl_mem_fence_flags flags) { barrier(flags); }
BUILTIN void sub_group_barrier(cl_mem_fence_flags flags) {
    __ferrule_sub_group_barrier();
    __ferrule_mark_order(flags, true);
}

#define SCOPED_BARRIER(name) \
    BUILTIN void name(cl_mem_fence_flags flags, memory_scope scope) { \
        if (reaches_past_group(flags, scope)) fence_at(scope); \
        name(flags); \
        if (reaches_past_group(flags, scope)) fence_at(scope); \
    }
SCOPED_BARRIER(work_group_barrier)
SCOPED_BARRIER(sub_group_barrier)

BUILTIN void atomic_work_item_fence(cl_mem_fence_flags flags, memory_order order,
                                    memory_scope scope) {
    if (order == memory_order_relaxed) return;
    fence_at(flags & CLK_GLOBAL_MEM_FENCE ? scope : memory_scope_work_group);
}

// Programs from before scopes existed use these to publish results to other groups.
#define LEGACY_FENCE(name) \
    BUILTIN void name(cl_mem_fence_flags flags) { \
        atomic_work_item_fence(flags, memory_order_acq_rel, memory_scope_device); \
    }
LEGACY_FENCE(mem_fence)
LEGACY_FENCE(read_mem_fence)
LEGACY_FENCE(write_mem_fence)

global void* __to_global(void* p) {
    return __ferrule_is_local(p) || __ferrule_is_private(p) ? NULL : (global void*)p;
}
local void* __to_local(void* p) { return __ferrule_is_local(p) ? (local void*)p : NULL; }
private void* __to_private(void* p) { return __ferrule_is_private(p) ? (private void*)p : NULL; }

BUILTIN cl_mem_fence_flags get_fence(const void* p) {
    return __ferrule_is_local(p) ? CLK_LOCAL_MEM_FENCE : CLK_GLOBAL_MEM_FENCE;
}
