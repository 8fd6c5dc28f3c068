// The launch block's structs, as `ferrule_binary::abi` defines them.
#pragma once

typedef struct {
    ulong global_offset[3], global_size[3], num_groups[3], first_group[3];
    uint local_size[3], enqueued_local_size[3];
    uint work_dim, dynamic_local_bytes;
    global uchar* globals;
    global uchar* printf_buffer;
} LaunchHeader;

typedef struct {
    global uchar* data;
    ulong row_pitch, slice_pitch;
    uint width, height, depth, array_size;
    uint channel_order, channel_type;
    uint mip_levels, unused;
} ImageDescriptor;

#define SAMPLER_MIP_FILTER_LINEAR 0x40
#define SAMPLER_LOD_MIN_SHIFT 8
#define SAMPLER_LOD_MAX_SHIFT 20
#define SAMPLER_LOD_MASK 0xfff
#define SAMPLER_LOD_UNIT 256

typedef struct {
    long available;
    ulong position, pending;
} PipeEnd;

typedef struct {
    PipeEnd writing, reading;
    uint packet_size, capacity;
    ulong unused;
} PipeHeader;

// As `ferrule_binary::enqueue` defines it.
typedef struct {
    ulong queue, range, waits, event, literal, local_sizes;
    uint kernel_index, literal_size, wait_count, local_count;
} EnqueueRequest;

// As `ferrule_binary::check` defines them.
typedef struct {
    global uchar *stamps, *same_stamps;
    ulong pitch;
} Shadow;

typedef struct {
    Shadow of_global, of_local;
    ulong first_stamp, group_mask, epoch_mask, sub_epoch_mask, variables;
} CheckHeader;

enum {
    CHECK_UNINITIALISED = 1, CHECK_MISALIGNED = 2, CHECK_ITEM_SHIFT = 11, CHECK_TIME_SHIFT = 21,
    CHECK_WRITE = 1, CHECK_READ = 2, CHECK_ATOMIC_WRITE = 4, CHECK_ATOMIC_READ = 8,
    CHECK_IS_LOCAL = 1, CHECK_NEEDS_ALL = 2, CHECK_NEEDS_SOME = 4, CHECK_ATOMICS_INITIALISE = 8,
    CHECK_ACQUIRES = 16,
};
