//! Arguments of the ioctls on `/dev/nvidia-uvm`.

structs! {
    Initialize = UVM_INITIALIZE_PARAMS { flags = flags: u64, status = rmStatus: u32, _tail: u32 }

    MmInitialize = UVM_MM_INITIALIZE_PARAMS { fd = uvmFd: i32, status = rmStatus: u32 }

    RegisterGpu = UVM_REGISTER_GPU_PARAMS {
        uuid = gpu_uuid: [u8; 16],
        _numa: [u32; 2],
        control = rmCtrlFd: i32,
        _partition: [u32; 2],
        status = rmStatus: u32,
    }

    RegisterSpace = UVM_REGISTER_GPU_VASPACE_PARAMS {
        uuid = gpuUuid: [u8; 16],
        control = rmCtrlFd: i32,
        client = hClient: u32,
        space = hVaSpace: u32,
        status = rmStatus: u32,
    }

    RegisterChannel = UVM_REGISTER_CHANNEL_PARAMS {
        uuid = gpuUuid: [u8; 16],
        control = rmCtrlFd: i32,
        client = hClient: u32,
        channel = hChannel: u32,
        _pad: u32,
        base = base: u64,
        length = length: u64,
        status = rmStatus: u32,
        _tail: u32,
    }

    UnregisterChannel = UVM_UNREGISTER_CHANNEL_PARAMS in 590.., {
        client = hClient: u32,
        channel = hChannel: u32,
        status = rmStatus: u32,
    }

    UnregisterChannelBefore590 = UVM_UNREGISTER_CHANNEL_PARAMS in ..590, {
        uuid = gpuUuid: [u8; 16],
        client = hClient: u32,
        channel = hChannel: u32,
        status = rmStatus: u32,
    }

    CreateRange = UVM_CREATE_EXTERNAL_RANGE_PARAMS {
        base = base: u64,
        length = length: u64,
        status = rmStatus: u32,
        _tail: u32,
    }

    MappingAttributes = UvmGpuMappingAttributes {
        uuid = gpuUuid: [u8; 16],
        access = gpuMappingType: u32,
        _rest: [u32; 4],
    }

    MapAllocation = UVM_MAP_EXTERNAL_ALLOCATION_PARAMS {
        base = base: u64,
        length = length: u64,
        offset = offset: u64,
        gpus = perGpuAttributes: [MappingAttributes; 256],
        gpu_count = gpuAttributesCount: u64,
        control = rmCtrlFd: i32,
        client = hClient: u32,
        memory = hMemory: u32,
        status = rmStatus: u32,
    }

    FreeRange = UVM_FREE_PARAMS in 590.., { base = base: u64, status = rmStatus: u32, _tail: u32 }

    FreeRangeBefore590 = UVM_FREE_PARAMS in ..590, {
        base = base: u64,
        length = length: u64,
        status = rmStatus: u32,
        _tail: u32,
    }
}
