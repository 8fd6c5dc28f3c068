// The functions that each back end must define for the built-in library. `target/` has the code that
// serves only one of them. The rest is portable OpenCL C over clang's builtins, which become LLVM
// instructions and intrinsics.
#pragma once
#include "abi.h"

#define PURE __attribute__((const))
#define CONVERGENT __attribute__((convergent))

// Constant in each compilation, so that the branches they decide disappear.
PURE bool __ferrule_is_gpu(void);
PURE bool __ferrule_has_fma(void);
PURE bool __ferrule_is_relaxed(void);  // all of the kernel has `-cl-fast-relaxed-math`
PURE bool __ferrule_is_narrow(void);  // `Variant::narrow`
PURE uint __ferrule_sub_group_width(void);  // a power of two, 4 to 64

// Only loads at constant offsets may go through these pointers.
PURE const private LaunchHeader* __ferrule_launch(void);
// An image is a `const private ImageDescriptor*`, and a sampler a pointer whose value is its bits.

// Group ids count from the header's `first_group`.
PURE uint __ferrule_local_id_x(void);
PURE uint __ferrule_local_id_y(void);
PURE uint __ferrule_local_id_z(void);
PURE uint __ferrule_group_id_x(void);
PURE uint __ferrule_group_id_y(void);
PURE uint __ferrule_group_id_z(void);
// `lower` computes these from the ids above.
PURE ulong __ferrule_global_id_x(void);
PURE ulong __ferrule_global_id_y(void);
PURE ulong __ferrule_global_id_z(void);

// Waits for the whole group, and orders local and global memory within it.
CONVERGENT void __ferrule_barrier(void);
// Orders memory within the group, within the device, or with the host too.
void __ferrule_fence_group(void);
void __ferrule_fence_device(void);
void __ferrule_fence_system(void);

// Has the host print the finished record between these words of a printf buffer. Not on a GPU.
void __ferrule_print(global void* buffer, ulong start, ulong end);

// Which memory a generic pointer names.
PURE bool __ferrule_is_local(const generic void*);
PURE bool __ferrule_is_private(const generic void*);

// A sub-group is `__ferrule_sub_group_width()` work-items with consecutive local linear ids.
PURE uint __ferrule_lane(void);
// One bit for each of the first 32 lanes that is here and passes true; then likewise for the next 32.
CONVERGENT uint __ferrule_ballot(bool);
CONVERGENT uint __ferrule_ballot_high(bool);
// The `value` of another lane that is here.
CONVERGENT uint __ferrule_shuffle(uint value, uint lane);
CONVERGENT void __ferrule_sub_group_barrier(void);
// All lanes get here, and go on together. It orders no memory.
CONVERGENT void __ferrule_gather_lanes(void);

// The hardware's estimate, with a relative error below 2^-11 for normal inputs and results.
PURE float __ferrule_estimate_rsqrt(float);
// A constant: the error is below 2^-14, for denormals too.
PURE bool __ferrule_has_fine_estimates(void);

// A counter that rises while a kernel runs.
ulong __ferrule_clock(void);

// Marks for the checker, which mean nothing to other code.
// The program has asked for a barrier with these fences.
CONVERGENT void __ferrule_mark_order(uint fences, bool is_of_sub_group);
void __ferrule_mark_outside_image(int x, int y, int z);
// Only checked code has this.
__attribute__((cold)) void __ferrule_report_conflict(ulong own, ulong rival, uint object, ulong offset);

// Device-side enqueue, which `ferrule_runtime::device_enqueue` does for kernels that can call the host.
ulong __ferrule_default_queue(void);
int __ferrule_enqueue(const private EnqueueRequest*);
uint __ferrule_block_group_size(uint kernel_index);
uint __ferrule_block_group_multiple(uint kernel_index);
uint __ferrule_block_sub_group_size(uint kernel_index);
ulong __ferrule_create_event(void);
void __ferrule_count_event(ulong event, int references);
int __ferrule_is_event(ulong event);
void __ferrule_set_event(ulong event, int status);
void __ferrule_profile_event(ulong event, global void* times);
