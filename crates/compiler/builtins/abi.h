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
} ImageDescriptor;
