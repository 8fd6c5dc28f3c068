//! Parameters of control calls.

structs! {
    IdInfo = NV0000_CTRL_GPU_GET_ID_INFO_V2_PARAMS {
        gpu_id = gpuId: u32,
        _flags: u32,
        device_instance = deviceInstance: u32,
        subdevice_instance = subDeviceInstance: u32,
        _rest: [u32; 4],
    }

    Architecture = NV2080_CTRL_MC_GET_ARCH_INFO_PARAMS {
        architecture = architecture: u32,
        _rest: [u32; 3],
    }

    Name = NV2080_CTRL_GPU_GET_NAME_STRING_PARAMS size |branch| if branch < 595 { 132 } else { 68 }, {
        _flags: u32,
        text = gpuNameString: [u8; 128],
    }

    Gid = NV2080_CTRL_GPU_GET_GID_INFO_PARAMS {
        _index: u32,
        flags = flags: u32,
        _length: u32,
        uuid = data: [u8; 16],
        _rest: [u8; 240],
    }

    Info = NV2080_CTRL_FB_INFO { index = index: u32, value = data: u32 }

    GraphicsInfo = NV2080_CTRL_GR_GET_INFO_PARAMS {
        count = grInfoListSize: u32,
        _pad: u32,
        list = grInfoList: u64,
        _route: [u64; 2],
    }

    Preemption = NV2080_CTRL_GR_SET_CTXSW_PREEMPTION_MODE_PARAMS {
        flags = flags: u32,
        channel = hChannel: u32,
        _graphics: u32,
        compute = cilpPreemptMode: u32,
        _route: [u64; 2],
    }

    SwitchModes = NV2080_CTRL_GR_GET_CTXSW_MODES_PARAMS {
        channel = hChannel: u32,
        _others: [u32; 3],
        compute = cilpPreemptMode: u32,
        _graphics: u32,
    }

    ComputeMode = NV2080_CTRL_GPU_QUERY_COMPUTE_MODE_RULES_PARAMS { rules = rules: u32 }

    MemoryInfo = NV2080_CTRL_FB_GET_INFO_V2_PARAMS
    size |branch| 4 + 8 * if branch < 580 { 0x39 } else { 0x80 }, {
        count = fbInfoListSize: u32,
        list = fbInfoList: [Info; 0x80],
    }

    Ecc = NV2080_CTRL_GPU_QUERY_ECC_CONFIGURATION_PARAMS {
        enabled = currentConfiguration: u32,
        _default: u32,
    }

    CopyCaps = NV2080_CTRL_CE_GET_ALL_CAPS_PARAMS {
        caps = capsTbl: [[u8; 2]; 64],
        present = present: u64,
    }

    Time = NV2080_CTRL_TIMER_GET_TIME_PARAMS { nanoseconds = time_nsec: u64 }

    SubmitToken = NVC36F_CTRL_CMD_GPFIFO_GET_WORK_SUBMIT_TOKEN_PARAMS { token = workSubmitToken: u32 }

    Schedule = NVA06C_CTRL_GPFIFO_SCHEDULE_PARAMS size |branch| if branch < 575 { 2 } else { 3 }, {
        enable = bEnable: u8,
        _skip: [u8; 2],
    }

    MmuFault = NV906F_CTRL_GET_MMU_FAULT_INFO_PARAMS {
        address_high = addrHi: u32,
        address_low = addrLo: u32,
        _type: u32,
        text = faultString: [u8; 32],
        _rest: [u32; 15],
    }
}
