//! Methods that a channel's front end executes itself: `clc86f.h`, and `clc56f.h` for what that leaves out.

use crate::Shifted;

definitions! {
    "NVC86F_";

    choices SemOp("SEM_EXECUTE_OPERATION_") {
        Release = 1 "RELEASE",
        AcquireCircularAtLeast = 3 "ACQ_CIRC_GEQ",
    }

    method Semaphore(5 @ Host 0x005c "SEM_ADDR_LO") {
        56:2 address: Shifted<2> = "SEM_ADDR_LO.OFFSET SEM_ADDR_HI.OFFSET",
        127:64 payload: u64 = "NVC56F_SEM_PAYLOAD_LO.PAYLOAD NVC56F_SEM_PAYLOAD_HI.PAYLOAD",
        130:128 operation: SemOp = "SEM_EXECUTE.OPERATION",
        /// Lets other channel groups run while an acquire fails.
        140:140 acquire_switch_tsg: bool = "SEM_EXECUTE.ACQUIRE_SWITCH_TSG=EN",
        /// Waits for the engine, and makes its writes visible, before a release.
        148:148 release_wfi: bool = "SEM_EXECUTE.RELEASE_WFI",
        152:152 payload_64bit: bool = "SEM_EXECUTE.PAYLOAD_SIZE",
        /// Writes the time after the payload. The address is then aligned to 16 bytes.
        153:153 release_timestamp: bool = "SEM_EXECUTE.RELEASE_TIMESTAMP=EN",
    }

    method NonStallInterrupt(1 @ Host 0x0020 "NVC56F_NON_STALL_INTERRUPT") {}
}

impl Semaphore {
    pub fn acquire(address: u64, payload: u64) -> Self {
        let operation = SemOp::AcquireCircularAtLeast;
        Self { operation, acquire_switch_tsg: true, ..Self::release(address, payload) }
    }

    pub fn release(address: u64, payload: u64) -> Self {
        Self { address: Shifted(address), payload, payload_64bit: true, ..Self::default() }
    }
}
