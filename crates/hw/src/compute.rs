//! Methods of the compute engine: `clcbc0.h`.

use crate::{Shifted, UpperFirst};

definitions! {
    "NVCBC0_";

    method SetObject(1 @ Compute 0x0000 "SET_OBJECT") {
        15:0 class: u32 = "SET_OBJECT.CLASS_ID",
    }

    /// Holds back the engine's later methods, but not the host's.
    method WaitForIdle(1 @ Compute 0x0110 "WAIT_FOR_IDLE") {}

    method SetSharedMemoryWindow(2 @ Compute 0x02a0 "SET_SHADER_SHARED_MEMORY_WINDOW_A") {
        63:0 address: UpperFirst = "SET_SHADER_SHARED_MEMORY_WINDOW_A.BASE_ADDRESS_UPPER \
            SET_SHADER_SHARED_MEMORY_WINDOW_B.BASE_ADDRESS",
    }

    method SetLocalMemoryWindow(2 @ Compute 0x07b0 "SET_SHADER_LOCAL_MEMORY_WINDOW_A") {
        63:0 address: UpperFirst = "SET_SHADER_LOCAL_MEMORY_WINDOW_A.BASE_ADDRESS_UPPER \
            SET_SHADER_LOCAL_MEMORY_WINDOW_B.BASE_ADDRESS",
    }

    method SetLocalMemory(2 @ Compute 0x0790 "SET_SHADER_LOCAL_MEMORY_A") {
        63:0 address: UpperFirst = "SET_SHADER_LOCAL_MEMORY_A.ADDRESS_UPPER \
            SET_SHADER_LOCAL_MEMORY_B.ADDRESS_LOWER",
    }

    method SetLocalMemorySize(3 @ Compute 0x02e4 "SET_SHADER_LOCAL_MEMORY_NON_THROTTLED_A") {
        63:0 bytes_per_tpc: UpperFirst = "SET_SHADER_LOCAL_MEMORY_NON_THROTTLED_A.SIZE_UPPER \
            SET_SHADER_LOCAL_MEMORY_NON_THROTTLED_B.SIZE_LOWER",
        72:64 max_sm_count: u32 = "SET_SHADER_LOCAL_MEMORY_NON_THROTTLED_C.MAX_SM_COUNT",
    }

    method InvalidateShaderCaches(1 @ Compute 0x1698 "INVALIDATE_SHADER_CACHES_NO_WFI") {
        0:0 instruction: bool = "INVALIDATE_SHADER_CACHES_NO_WFI.INSTRUCTION=TRUE",
        4:4 global_data: bool = "INVALIDATE_SHADER_CACHES_NO_WFI.GLOBAL_DATA=TRUE",
        12:12 constant: bool = "INVALIDATE_SHADER_CACHES_NO_WFI.CONSTANT=TRUE",
    }

    /// The scheduler forgets the descriptors that it has read.
    method InvalidateSchedulerCaches(1 @ Compute 0x0298 "INVALIDATE_SKED_CACHES") {}

    /// Names a launch descriptor.
    method SendPcas(1 @ Compute 0x02b4 "SEND_PCAS_A") {
        31:0 qmd: Shifted<8> = "SEND_PCAS_A.QMD_ADDRESS_SHIFTED8",
    }

    choices PcasAction("SEND_SIGNALING_PCAS2_B_PCAS_ACTION_") {
        PrefetchSchedule = 9 "PREFETCH_SCHEDULE",
    }

    /// Starts the descriptor that [`SendPcas`] named.
    method SignalPcas(1 @ Compute 0x02c0 "SEND_SIGNALING_PCAS2_B") {
        3:0 action: PcasAction = "SEND_SIGNALING_PCAS2_B.PCAS_ACTION",
    }
}
