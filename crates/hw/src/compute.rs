//! Methods of the compute engine: `clcbc0.h`.

use crate::{Shifted, UpperFirst};

method! {
    /// `NVCBC0_SET_OBJECT`
    SetObject[1] @ Compute 0x0000 { 15:0 class: u32 }
}

method! {
    /// `NVCBC0_WAIT_FOR_IDLE`. It holds back the engine's later methods, but not the host's.
    WaitForIdle[1] @ Compute 0x0110 {}
}

method! {
    /// `NVCBC0_SET_SHADER_SHARED_MEMORY_WINDOW_A` and `_B`
    SetSharedMemoryWindow[2] @ Compute 0x02a0 { 63:0 address: UpperFirst }
}

method! {
    /// `NVCBC0_SET_SHADER_LOCAL_MEMORY_WINDOW_A` and `_B`
    SetLocalMemoryWindow[2] @ Compute 0x07b0 { 63:0 address: UpperFirst }
}

method! {
    /// `NVCBC0_SET_SHADER_LOCAL_MEMORY_A` and `_B`
    SetLocalMemory[2] @ Compute 0x0790 { 63:0 address: UpperFirst }
}

method! {
    /// `NVCBC0_SET_SHADER_LOCAL_MEMORY_NON_THROTTLED_A` to `_C`
    SetLocalMemorySize[3] @ Compute 0x02e4 {
        63:0 bytes_per_tpc: UpperFirst,
        72:64 max_sm_count: u32,
    }
}

method! {
    /// `NVCBC0_INVALIDATE_SHADER_CACHES_NO_WFI`
    InvalidateShaderCaches[1] @ Compute 0x1698 {
        0:0 instruction: bool,
        4:4 global_data: bool,
        12:12 constant: bool,
    }
}

method! {
    /// `NVCBC0_INVALIDATE_SKED_CACHES`: the scheduler forgets the descriptors that it has read.
    InvalidateSchedulerCaches[1] @ Compute 0x0298 {}
}

method! {
    /// `NVCBC0_SEND_PCAS_A`
    SendPcas[1] @ Compute 0x02b4 { 31:0 qmd: Shifted<8> }
}

choices! {
    /// `NVCBC0_SEND_SIGNALING_PCAS2_B_PCAS_ACTION`
    PcasAction { PrefetchSchedule = 9 }
}

method! {
    /// `NVCBC0_SEND_SIGNALING_PCAS2_B`: starts the descriptor that [`SendPcas`] named.
    SignalPcas[1] @ Compute 0x02c0 { 3:0 action: PcasAction }
}
