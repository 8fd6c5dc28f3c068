//! The work that a stream takes, as plain data.
//!
//! Making an op is safe, since its addresses are mere numbers until
//! [`Stream::submit`](super::Stream::submit) takes it.

use std::any::Any;
use std::ffi::c_void;
use std::sync::Arc;

use ferrule_binary::abi::{LaunchHeader, MAX_ALIGN};
use ferrule_binary::check::Bounds;
use ferrule_binary::program::ArgInfo;
use smallvec::SmallVec;
use zerocopy::{FromBytes, IntoBytes};

use super::{DeviceInfo, DeviceKernel};
use crate::device_enqueue::Blocks;
use crate::trace::TracedLaunch;

#[derive(Clone)]
pub enum Op {
    Copy(CopyOp),
    Fill(FillOp),
    Launch(Launch),
    /// Only for devices with [`native_kernels`](super::DeviceInfo::native_kernels).
    Native(NativeCall),
    /// What [`OpenDevice::record`](super::OpenDevice::record) returned.
    Replay(Arc<dyn Any + Send + Sync>),
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Space {
    /// Ordinary memory of the process.
    Host,
    /// Within one [`Allocation`](super::Allocation) that the device made or imported.
    Device,
}

/// Rows of bytes in memory. A pitch means nothing where the extent is 1.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Rows {
    pub space: Space,
    pub address: u64,
    pub row_pitch: usize,
    pub slice_pitch: usize,
}

impl Rows {
    pub fn linear(space: Space, address: u64) -> Self {
        Self { space, address, row_pitch: 0, slice_pitch: 0 }
    }

    pub fn row_address(&self, row: usize, slice: usize) -> u64 {
        self.address + (row * self.row_pitch + slice * self.slice_pitch) as u64
    }
}

/// Bytes in a row, rows in a slice, and slices; none is zero. Rows that touch are merged.
pub type Extent = [usize; 3];

/// The two sides do not overlap. Any pair of spaces occurs.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct CopyOp {
    pub from: Rows,
    pub to: Rows,
    pub extent: Extent,
}

impl CopyOp {
    pub fn involves_host(&self) -> bool {
        self.from.space == Space::Host || self.to.space == Space::Host
    }
}

/// Repeats a pattern along each row.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct FillOp {
    /// Always in [`Space::Device`] unless the device shares the host's memory.
    pub to: Rows,
    pub extent: Extent,
    /// A power of two up to 128 bytes, which divides a row.
    pub pattern: SmallVec<[u8; 16]>,
}

/// One piece of a range: groups of one size.
#[derive(Clone)]
pub struct Launch {
    pub kernel: Arc<dyn DeviceKernel>,
    pub block: LaunchBlock,
    /// At least 1, and within [`max_groups`](super::DeviceInfo::max_groups).
    pub groups: [u32; 3],
    /// Whether [`Variant::narrow`](ferrule_binary::code::Variant::narrow) holds.
    pub narrow: bool,
    /// Whether [`Variant::disjoint`](ferrule_binary::code::Variant::disjoint) holds.
    pub disjoint: bool,
    /// Whether [`Variant::aligned`](ferrule_binary::code::Variant::aligned) holds.
    pub aligned: bool,
    /// What the kernel may enqueue. The device must then run it as a [`Caller`](crate::device_enqueue::Caller).
    pub blocks: Option<Arc<Blocks>>,
    /// What its event in the trace will say.
    pub traced: Option<Arc<TracedLaunch>>,
}

/// A [`LaunchHeader`] and a kernel's arguments, aligned to 8 bytes.
#[derive(Clone, Debug, PartialEq)]
pub struct LaunchBlock(Box<[u64]>);

impl LaunchBlock {
    /// `size` is a kernel's [`block_size`](ferrule_binary::program::KernelInfo::block_size).
    pub fn zeroed(size: u32) -> Self {
        let size = (size as usize).max(size_of::<LaunchHeader>());
        Self(vec![0; size.div_ceil(8)].into())
    }

    pub fn bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }

    pub fn header(&self) -> &LaunchHeader {
        LaunchHeader::ref_from_prefix(self.bytes()).expect("a block begins with its header").0
    }

    pub fn header_mut(&mut self) -> &mut LaunchHeader {
        let bytes = self.0.as_mut_bytes();
        LaunchHeader::mut_from_prefix(bytes).expect("a block begins with its header").0
    }

    pub fn append_bounds(&mut self, bounds: Bounds) {
        self.append(&[bounds.offset, bounds.size]);
    }

    pub fn append(&mut self, words: &[u64]) {
        self.0 = [&self.0[..], words].concat().into();
    }

    /// Puts a `local` argument after those before it, and adds its bytes to theirs.
    pub(crate) fn place_local(
        &mut self,
        arg: &ArgInfo,
        size: u64,
        device: &DeviceInfo,
        used: &mut LocalBytes,
    ) {
        let after =
            |bytes: u64| bytes.checked_next_multiple_of(MAX_ALIGN.into()).unwrap_or(u64::MAX);
        let start = after(used.taken);
        self.write(arg.offset, (start as u32).as_bytes());
        used.needed = after(used.needed).saturating_add(size);
        used.taken = start.saturating_add(size).saturating_add(device.checks_kernels.into());
    }

    pub fn write(&mut self, offset: u32, bytes: &[u8]) {
        self.0.as_mut_bytes()[offset as usize..][..bytes.len()].copy_from_slice(bytes);
    }
}

/// The memory of a launch's `local` arguments.
#[derive(Default)]
pub(crate) struct LocalBytes {
    /// What counts against the device's limit.
    pub needed: u64,
    /// With the gap that the checker needs after each.
    pub taken: u64,
}

/// A function of the application, and the block that it receives.
#[derive(Clone, Debug)]
pub struct NativeCall {
    pub function: unsafe extern "C" fn(*mut c_void),
    /// Empty stands for a null pointer.
    pub arguments: Vec<u128>,
}
