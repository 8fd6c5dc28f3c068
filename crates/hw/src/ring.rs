//! A channel's ring of pushbuffers, and the registers that announce it: `clc86f.h` and `clc361.h`.

use crate::Shifted;

/// Pushbuffers, rings and launch descriptors lie below this address.
pub const ADDRESS_LIMIT: u64 = 1 << 40;

/// `Nvc86fControl::GPPut`, in a channel's control block: the index after the last entry.
pub const USERD_PUT: usize = 0x8c;

pub const USERMODE_BYTES: usize = 0x1_0000;

/// `NVC361_NOTIFY_CHANNEL_PENDING`, which takes a channel's token.
pub const USERMODE_DOORBELL: usize = 0x90;

pub const ENTRY_BYTES: usize = 8;

definitions! {
    "NVC86F_";

    layout Entry(2) {
        39:2 pushbuffer: Shifted<2> = "GP_ENTRY0_GET GP_ENTRY1_GET_HI+32",
        62:42 words: u32 = "GP_ENTRY1_LENGTH+32",
    }
}
