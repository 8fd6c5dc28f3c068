//! Methods of the copy engines: `clc8b5.h`.

use crate::UpperFirst;

definitions! {
    "NVC8B5_";

    /// The channel's front end executes this one.
    method SetObject(1 @ Copy 0x0000 "NVC56F_SET_OBJECT") {
        15:0 class: u32 = "NVC56F_SET_OBJECT.NVCLASS",
    }

    /// Describes a transfer of `count` lines.
    method SetLines(8 @ Copy 0x0400 "OFFSET_IN_UPPER") {
        63:0 from: UpperFirst = "OFFSET_IN_UPPER.UPPER OFFSET_IN_LOWER.VALUE",
        127:64 to: UpperFirst = "OFFSET_OUT_UPPER.UPPER OFFSET_OUT_LOWER.VALUE",
        159:128 from_pitch: u32 = "PITCH_IN.VALUE",
        191:160 to_pitch: u32 = "PITCH_OUT.VALUE",
        /// In bytes, or in elements where [`LaunchDma::remap`] is set.
        223:192 length: u32 = "LINE_LENGTH_IN.VALUE",
        255:224 count: u32 = "LINE_COUNT.VALUE",
    }

    choices Component("SET_REMAP_COMPONENTS_DST_X_") {
        ConstantA = 4 "CONST_A",
        ConstantB = 5 "CONST_B",
    }

    /// Describes the element that a fill writes.
    method SetRemap(3 @ Copy 0x0700 "SET_REMAP_CONST_A") {
        31:0 constant_a: u32 = "SET_REMAP_CONST_A.V",
        63:32 constant_b: u32 = "SET_REMAP_CONST_B.V",
        66:64 x: Component = "SET_REMAP_COMPONENTS.DST_X",
        70:68 y: Component = "SET_REMAP_COMPONENTS.DST_Y",
        81:80 component_bytes_minus_one: u32 = "SET_REMAP_COMPONENTS.COMPONENT_SIZE=TWO",
        89:88 components_minus_one: u32 = "SET_REMAP_COMPONENTS.NUM_DST_COMPONENTS=TWO",
    }

    method SetSemaphore(4 @ Copy 0x0240 "SET_SEMAPHORE_A") {
        63:0 address: UpperFirst = "SET_SEMAPHORE_A.UPPER SET_SEMAPHORE_B.LOWER",
        127:64 payload: u64 = "SET_SEMAPHORE_PAYLOAD.PAYLOAD SET_SEMAPHORE_PAYLOAD_UPPER.PAYLOAD",
    }

    /// A pipelined transfer may overlap the one before.
    choices Transfer("LAUNCH_DMA_DATA_TRANSFER_TYPE_") {
        None = 0 "NONE",
        Pipelined = 1 "PIPELINED",
        NonPipelined = 2 "NON_PIPELINED",
    }

    choices Release("LAUNCH_DMA_SEMAPHORE_TYPE_") {
        None = 0 "NONE",
        Payload = 1 "RELEASE_SEMAPHORE_NO_TIMESTAMP",
        PayloadAndTimestamp = 2 "RELEASE_SEMAPHORE_WITH_TIMESTAMP",
    }

    method LaunchDma(1 @ Copy 0x0300 "LAUNCH_DMA") {
        1:0 transfer: Transfer = "LAUNCH_DMA.DATA_TRANSFER_TYPE",
        2:2 flush: bool = "LAUNCH_DMA.FLUSH_ENABLE=TRUE",
        4:3 release: Release = "LAUNCH_DMA.SEMAPHORE_TYPE",
        7:7 from_pitch_layout: bool = "LAUNCH_DMA.SRC_MEMORY_LAYOUT=PITCH",
        8:8 to_pitch_layout: bool = "LAUNCH_DMA.DST_MEMORY_LAYOUT=PITCH",
        9:9 multi_line: bool = "LAUNCH_DMA.MULTI_LINE_ENABLE=TRUE",
        10:10 remap: bool = "LAUNCH_DMA.REMAP_ENABLE=TRUE",
        27:27 payload_64bit: bool = "LAUNCH_DMA.SEMAPHORE_PAYLOAD_SIZE=TWO_WORD",
    }
}
