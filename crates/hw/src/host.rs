//! Methods that a channel's front end executes itself: `clc86f.h`.

choices! {
    /// `NVC86F_SEM_EXECUTE_OPERATION`
    SemOp { Release = 1, AcquireCircularAtLeast = 3 }
}

method! {
    /// `NVC86F_SEM_ADDR_LO` to `NVC86F_SEM_EXECUTE`
    Semaphore[5] @ Host 0x005c {
        56:0 address: u64,
        127:64 payload: u64,
        130:128 operation: SemOp,
        /// Lets other channel groups run while an acquire fails.
        140:140 acquire_switch_tsg: bool,
        /// Waits for the engine, and makes its writes visible, before a release.
        148:148 release_wfi: bool,
        152:152 payload_64bit: bool,
        /// Writes the time after the payload. The address is then aligned to 16 bytes.
        153:153 release_timestamp: bool,
    }
}

impl Semaphore {
    pub fn acquire(address: u64, payload: u64) -> Self {
        let operation = SemOp::AcquireCircularAtLeast;
        Self { operation, acquire_switch_tsg: true, ..Self::release(address, payload) }
    }

    pub fn release(address: u64, payload: u64) -> Self {
        Self { address, payload, payload_64bit: true, ..Self::default() }
    }
}

method! {
    /// `NVC56F_NON_STALL_INTERRUPT`
    NonStallInterrupt[1] @ Host 0x0020 {}
}
