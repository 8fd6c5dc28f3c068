//! Parameters with which objects are allocated.

structs! {
    Device = NV0080_ALLOC_PARAMETERS {
        instance = deviceId: u32,
        share_client = hClientShare: u32,
        _rest: [u64; 6],
    }

    Subdevice = NV2080_ALLOC_PARAMETERS { instance = subDeviceId: u32 }

    Usermode = NV_HOPPER_USERMODE_A_PARAMS { through_bar1 = bBar1Mapping: u8, _privileged: u8 }

    VaSpace = NV_VASPACE_ALLOCATION_PARAMETERS size |branch| if branch < 580 { 48 } else { 56 }, {
        _index: u32,
        flags = flags: u32,
        size = vaSize: u64,
        _internal: [u64; 3],
        base = vaBase: u64,
        _pasid: u64,
    }

    Group = NV_CHANNEL_GROUP_ALLOCATION_PARAMETERS {
        _notifiers: [u32; 2],
        space = hVASpace: u32,
        engine = engineType: u32,
        _plugin: u32,
    }

    ContextShare = NV_CTXSHARE_ALLOCATION_PARAMETERS {
        space = hVASpace: u32,
        flags = flags: u32,
        _id: u32,
    }

    Channel = NV_CHANNEL_ALLOC_PARAMS {
        notifier = hObjectError: u32,
        ring_memory = hObjectBuffer: u32,
        ring_address = gpFifoOffset: u64,
        ring_entries = gpFifoEntries: u32,
        _flags: u32,
        context_share = hContextShare: u32,
        _space: u32,
        userd_memory = hUserdMemory: u32,
        _other_userd_memory: [u32; 7],
        userd_offset = userdOffset: u64,
        _other_userd_offsets: [u64; 7],
        engine = engineType: u32,
        _rest: [u32; 59],
    }

    CopyObject = NVB0B5_ALLOCATION_PARAMETERS { version = version: u32, engine = engineType: u32 }

    Memory = NV_MEMORY_ALLOCATION_PARAMS {
        owner = owner: u32,
        _type: u32,
        flags = flags: u32,
        _shape: [u32; 3],
        attributes = attr: u32,
        attributes2 = attr2: u32,
        _format: [u64; 4],
        size = size: u64,
        alignment = alignment: u64,
        _rest: [u64; 6],
    }

    Event = NV0005_ALLOC_PARAMETERS {
        client = hParentClient: u32,
        source = hSrcResource: u32,
        class = hClass: u32,
        index = notifyIndex: u32,
        fd = data: u64,
    }

    Notification = NvNotification {
        _time: u64,
        code = info32: u32,
        _engine: u16,
        status = status: u16,
    }
}

/// For a class that takes no parameters.
impl super::Struct for () {
    fn size(_: super::Release) -> usize {
        0
    }
}
