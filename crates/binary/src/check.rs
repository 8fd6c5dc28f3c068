//! What checked code and the driver agree on. `docs/checking.md` explains the method.
//!
//! A checked launch block goes on after the arguments: one [`Bounds`] for each, and with races a
//! [`CheckHeader`] and one 64-bit *position* for each.
//!
//! Every byte that work-items share has a position, at which shadow memory keeps *stamps* of its latest
//! accesses. Position 0 stands for none. From its lowest bits up, a stamp has the index of one of
//! [`Checks::accesses`], the work-item's linear local id, the sub-group's barriers so far, the group's, and
//! a number for the group that no other group in the process has had.

use serde::{Deserialize, Serialize};
use zerocopy::{Immutable, IntoBytes};

use crate::program::KernelInfo;

/// The import that reports a fault at one of [`Checks::sites`].
pub const REPORT_FUNCTION: &str = "__ferrule_report";
pub type ReportFn =
    extern "C" fn(site: u32, a: i64, b: i64, c: i64, d: i64, x: u64, y: u64, z: u64);

/// The import that reports what shadow memory shows of an access. `rival` is another stamp,
/// [`UNINITIALISED`] or [`MISALIGNED`].
pub const CONFLICT_FUNCTION: &str = "__ferrule_report_conflict";
pub type ConflictFn = extern "C" fn(own: u64, rival: u64, object: u32, offset: u64);
pub const UNINITIALISED: u64 = 1;
pub const MISALIGNED: u64 = 2;

/// The import that finds the object at an address. The answer lasts as long as the launch.
pub const FIND_FUNCTION: &str = "__ferrule_find_object";
pub type FindFn = extern "C" fn(address: u64) -> *const Found;

/// The object of a null pointer, and of any other to unmapped memory.
pub const NO_OBJECT: u32 = u32::MAX;

pub const ITEM_SHIFT: u32 = 11;
pub const TIME_SHIFT: u32 = 21;
/// The index in the stamps of all accesses from this one on.
pub const LAST_ACCESS: u32 = (1 << ITEM_SHIFT) - 1;

/// Shadow memory has two planes for each of the four kinds of access.
pub const PLANES: u64 = 8;

/// Objects start at a multiple of this, where their own address does. The positions below it hold, in local
/// shadow memory, the stamps with which the group last saw an atomic write of its own, and of another group.
pub const POSITION_ALIGN: u64 = 128;

/// Where a pointer argument lies in its memory.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct Bounds {
    pub offset: u64,
    pub size: u64,
}

impl Bounds {
    /// For memory that the driver did not allocate.
    pub const UNKNOWN: Self = Self { offset: 1 << 62, size: i64::MAX as u64 };
}

#[derive(Clone, Copy, Debug, Default, Immutable, IntoBytes)]
#[repr(C)]
pub struct Shadow {
    /// A position `p` with `g` bytes to a stamp has its stamp at byte `p * 8 / g`.
    pub stamps: u64,
    /// The same address. A load through it shows which lane of a vector has stored last.
    pub same_stamps: u64,
    /// Bytes from one plane to the next.
    pub pitch: u64,
}

#[derive(Clone, Copy, Debug, Default, Immutable, IntoBytes)]
#[repr(C)]
pub struct CheckHeader {
    pub of_global: Shadow,
    pub of_local: Shadow,
    /// Lesser stamps are from earlier launches.
    pub first_stamp: u64,
    /// The bits of a stamp that name the group, that count its barriers, and that count the sub-group's.
    pub group_mask: u64,
    pub epoch_mask: u64,
    pub sub_epoch_mask: u64,
    /// The position of the program's variables.
    pub variables: u64,
}

pub fn bounds_offset(info: &KernelInfo, argument: usize) -> usize {
    info.block_size as usize + argument * size_of::<Bounds>()
}

pub fn header_offset(info: &KernelInfo) -> usize {
    bounds_offset(info, info.args.len())
}

pub fn position_offset(info: &KernelInfo, argument: usize) -> usize {
    header_offset(info) + size_of::<CheckHeader>() + argument * size_of::<u64>()
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Found {
    pub start: u64,
    pub size: u64,
    pub position: u64,
    /// An index of [`Checks::objects`], or a number of the driver's own.
    pub object: u32,
}

/// What the numbers in a kernel's reports stand for.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Checks {
    /// Names: the arguments', those of the program's variables, then the rest.
    pub objects: Vec<String>,
    pub sites: Vec<Site>,
    pub accesses: Vec<Access>,
    /// `None` unless the code looks for races.
    pub shadows: Option<Shadows>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Shadows {
    /// The position of the memory that all `local` arguments share.
    pub local_arguments: u64,
    pub has_barriers: bool,
    pub has_sub_group_barriers: bool,
}

#[derive(Clone, Debug, Deserialize, Eq, Hash, PartialEq, Serialize)]
pub struct Site {
    /// Such as `line 3` or `tile.h:12`; empty if it is not known.
    pub place: String,
    pub fault: Fault,
}

/// Each says what the numbers of its report are.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, PartialEq, Serialize)]
pub enum Fault {
    /// The offset, the object's size, the bytes accessed and the object.
    OutOfBounds(Action),
    /// The work-items that came, and those of the group.
    FewAtBarrier,
    /// None.
    BarrierInTurns,
    /// The pixel's coordinates.
    OutsideImage,
}

#[derive(Clone, Debug, Deserialize, Eq, Hash, PartialEq, Serialize)]
pub struct Access {
    pub place: String,
    pub action: Action,
    /// Whether an atomic write can follow it, and so may tell others that it has happened.
    pub may_be_published: bool,
}

#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, PartialEq, Serialize)]
pub enum Action {
    Reads,
    Writes,
    Updates,
}

impl Action {
    pub fn verb(self) -> &'static str {
        match self {
            Self::Reads => "reads",
            Self::Writes => "writes",
            Self::Updates => "updates",
        }
    }
}

/// The bits that tell `__check_access` in `builtins/check.cl` what to do.
pub mod plan {
    // The kinds of access.
    pub const WRITE: u32 = 1;
    pub const READ: u32 = 2;
    pub const ATOMIC_WRITE: u32 = 4;
    pub const ATOMIC_READ: u32 = 8;

    pub const IS_LOCAL: u32 = 1;
    /// All of the bytes, or some, must have been written by the group.
    pub const NEEDS_ALL: u32 = 2;
    pub const NEEDS_SOME: u32 = 4;
    /// An atomic write counts for that too.
    pub const ATOMICS_INITIALISE: u32 = 8;
    /// The work-item may act on what another has written atomically.
    pub const ACQUIRES: u32 = 16;
}
