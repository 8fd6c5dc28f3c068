//! Kernels for NVIDIA GPUs.

use serde::{Deserialize, Serialize};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// The kernel's name in its code. Its one parameter is the launch block, followed by a [`Trailer`].
pub const ENTRY: &str = "ferrule_kernel";

/// An architecture and a version of PTX, both times ten.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, PartialEq, Serialize)]
pub struct PtxTarget {
    pub sm: u32,
    pub version: u32,
}

impl PtxTarget {
    /// That of the driver's release 570. It has all that the compiler uses.
    pub const LATEST_VERSION: u32 = 87;

    /// Each architecture, with the least version that it is given. 8.2 is that of release 535.
    pub const ALL: [Self; 7] = [
        Self { sm: 75, version: 82 },
        Self { sm: 80, version: 82 },
        Self { sm: 86, version: 82 },
        Self { sm: 89, version: 82 },
        Self { sm: 90, version: 82 },
        Self { sm: 100, version: 86 },
        Self { sm: 120, version: 87 },
    ];

    /// The version for a libcuda that reports `cuda_version`, such as 12020 for 12.2.
    pub fn version_for_cuda(cuda_version: u32) -> Option<u32> {
        match cuda_version / 10 {
            ..1202 => None,
            minor @ 1202..=1205 => Some(minor - 1120),
            1206 => Some(85),
            1207 => Some(86),
            _ => Some(Self::LATEST_VERSION),
        }
    }

    /// libcuda assembles PTX for any GPU that is no older than its architecture.
    pub fn best(capability: u32, version: u32) -> Option<Self> {
        let least = Self::ALL.iter().rfind(|it| it.sm <= capability && it.version <= version)?;
        Some(Self { sm: least.sm, version })
    }
}

/// How code finds its groups from the blocks of a grid.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub struct Grouping {
    pub coarseness: Coarseness,
    /// Whether [`Trailer::first_block`] may be negative.
    pub is_reversible: bool,
}

/// The consecutive groups that a coarse block runs. Any other block runs one.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Coarseness {
    pub groups: u32,
    pub axis: u32,
}

impl Coarseness {
    pub const NONE: Self = Self { groups: 1, axis: 0 };
}

impl Default for Coarseness {
    fn default() -> Self {
        Self::NONE
    }
}

/// Code for libcuda, which has no polls.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct PtxCode {
    pub text: String,
    /// The dynamic shared memory before that of the `local` arguments.
    pub dynamic_shared_bytes: u32,
    pub grouping: Grouping,
}

/// Machine code for the direct path.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct NvidiaCode {
    /// The instructions, then the constant banks and tables. To be loaded at a multiple of
    /// [`NvidiaCode::ALIGN`].
    #[serde(with = "serde_bytes")]
    pub image: Vec<u8>,
    pub instruction_bytes: u32,
    /// Offsets of the 64-bit words to which the image's address is added.
    pub relocations: Vec<u32>,
    /// Every constant bank but 0, which holds the launch block.
    pub banks: Vec<Bank>,
    pub registers: u32,
    pub barriers: u32,
    /// The shared memory before that of the `local` arguments; 0 if the kernel uses none at all.
    pub shared_bytes: u32,
    /// One thread's stack.
    pub stack_bytes: u32,
    pub grouping: Grouping,
    /// An upper estimate of the time until a block ends or polls, on a GPU that is full of them.
    pub block_nanoseconds: u64,
    /// `None` if every loop has a proven, short bound.
    pub suspendable: Option<Suspendable>,
}

impl NvidiaCode {
    pub const ALIGN: usize = 256;
}

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Bank {
    pub index: u32,
    pub offset: u32,
    pub bytes: u32,
}

/// Code that polls. A suspended block leaves a *slot*: a [`SlotHeader`], its threads' private memory
/// in rows of one word a thread, and its local memory.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Suspendable {
    /// Of one thread, with its live values: a multiple of 8.
    pub private_bytes: u32,
    /// Of the `local` variables, which the `local` arguments follow: a multiple of 8.
    pub local_bytes: u32,
    /// What the code that resumes blocks is made from.
    #[serde(with = "serde_bytes")]
    pub ir: Vec<u8>,
}

impl Suspendable {
    pub fn slot_bytes(&self, threads: u32, dynamic_local_bytes: u32) -> u64 {
        let private = u64::from(self.private_bytes) * u64::from(threads);
        let local = u64::from(self.local_bytes + dynamic_local_bytes);
        (SlotHeader::ROOM + private + local).next_multiple_of(SlotHeader::ROOM)
    }
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct SlotHeader {
    pub block: [u32; 3],
    /// Private memory keeps its address, so that pointers to it stay right. Code that resumes blocks
    /// must start its own stack below that of the code that started them.
    pub private_address: u32,
}

impl SlotHeader {
    pub const ROOM: u64 = 128;
}

#[derive(Clone, Copy, Debug, Default, FromBytes, Immutable, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct Trailer {
    /// How many blocks at the start of the whole grid, along the code's axis, are coarse.
    pub coarse: u32,
    /// A large grid runs in pieces. This is where the piece starts. A grid that runs backwards has
    /// the negated id of its last block.
    pub first_block: [u32; 3],
    /// The address of the stream's [`Control`]. Code that does not poll may get 0, and then always runs.
    pub control: u64,

    // Only code that polls reads the rest.
    /// The launch's number in its stream: not 0.
    pub serial: u64,
    /// The GPU's time from which no block starts. With 0 the launch is a *repeat*: only blocks that
    /// were skipped start, for `window` nanoseconds from the first one.
    pub deadline: u64,
    pub window: u32,
    /// The nanoseconds after which a block is suspended.
    pub slice: u32,
    /// The address of a word in the host's memory, which gets `serial` along with [`Control::halted`].
    pub notice: u64,
    /// The address of the slots to fill, and how many there are.
    pub slots: u64,
    pub slot_bytes: u64,
    pub slot_count: u64,
    /// The address of the slots to resume, one for each block of the grid.
    pub saved_slots: u64,
}

/// The state of a stream's suspendable launches, in video memory. One bit for each block of a piece
/// follows, which is set while the block is skipped.
#[derive(Clone, Copy, Debug, Default, FromBytes, Immutable, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct Control {
    /// The serial of a launch that left work undone, or 0. Every other launch then does nothing.
    pub halted: u64,
    /// In a repeat or a resumption, the GPU's time at which the window closes; 0 before it opens.
    pub window_end: u64,
    /// How many slots were taken.
    pub saved: u32,
    /// Whether any block was skipped.
    pub skipped: u32,
}

impl Control {
    /// The most blocks in a piece that polls.
    pub const MOST_BLOCKS: u64 = 1 << 20;
    pub const BITS_OFFSET: u64 = 128;
    pub const BYTES: u64 = Self::BITS_OFFSET + Self::MOST_BLOCKS / 8;
}

#[test]
fn a_gpu_gets_the_latest_architecture_that_its_driver_knows() {
    let best = |capability, cuda_version| {
        let target = PtxTarget::best(capability, PtxTarget::version_for_cuda(cuda_version)?)?;
        Some((target.sm, target.version))
    };
    assert_eq!([best(75, 12020), best(87, 12060)], [Some((75, 82)), Some((86, 85))]);
    assert_eq!([best(100, 12040), best(121, 13000)], [Some((90, 84)), Some((120, 87))]);
    assert_eq!([best(70, 13000), best(90, 12010)], [None, None]);
}
