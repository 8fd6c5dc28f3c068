//! Methods of the copy engines: `clc8b5.h`.

use crate::UpperFirst;

method! {
    /// `NVC86F_SET_OBJECT`
    SetObject[1] @ Copy 0x0000 { 15:0 class: u32 }
}

method! {
    /// `NVC8B5_OFFSET_IN_UPPER` to `NVC8B5_LINE_COUNT`
    SetLines[8] @ Copy 0x0400 {
        63:0 from: UpperFirst,
        127:64 to: UpperFirst,
        159:128 from_pitch: u32,
        191:160 to_pitch: u32,
        /// In bytes, or in elements where [`LaunchDma::remap`] is set.
        223:192 length: u32,
        255:224 count: u32,
    }
}

choices! {
    /// `NVC8B5_SET_REMAP_COMPONENTS_DST_X`
    Component { ConstantA = 4, ConstantB = 5 }
}

method! {
    /// `NVC8B5_SET_REMAP_CONST_A` to `NVC8B5_SET_REMAP_COMPONENTS`: the element that a fill writes.
    SetRemap[3] @ Copy 0x0700 {
        31:0 constant_a: u32,
        63:32 constant_b: u32,
        66:64 x: Component,
        70:68 y: Component,
        81:80 component_bytes_minus_one: u32,
        89:88 components_minus_one: u32,
    }
}

method! {
    /// `NVC8B5_SET_SEMAPHORE_A` to `NVC8B5_SET_SEMAPHORE_PAYLOAD_UPPER`
    SetSemaphore[4] @ Copy 0x0240 {
        63:0 address: UpperFirst,
        127:64 payload: u64,
    }
}

choices! {
    /// `NVC8B5_LAUNCH_DMA_DATA_TRANSFER_TYPE`. A pipelined transfer may overlap the one before.
    Transfer { None = 0, Pipelined = 1, NonPipelined = 2 }
}

choices! {
    /// `NVC8B5_LAUNCH_DMA_SEMAPHORE_TYPE`
    Release { None = 0, Payload = 1, PayloadAndTimestamp = 2 }
}

method! {
    /// `NVC8B5_LAUNCH_DMA`
    LaunchDma[1] @ Copy 0x0300 {
        1:0 transfer: Transfer,
        2:2 flush: bool,
        4:3 release: Release,
        7:7 from_pitch_layout: bool,
        8:8 to_pitch_layout: bool,
        9:9 multi_line: bool,
        10:10 remap: bool,
        27:27 payload_64bit: bool,
    }
}
