//! What the host does for a kernel: its memory and its launches.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::language::Scalar;

/// A pointer as the generator and the oracle see it: an object, and a signed offset from its start.
/// The allocations are the first objects.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Address(pub u64);

impl Address {
    const OFFSET_BITS: u32 = 44;

    pub fn of(object: usize) -> Address {
        Address((object as u64 + 1) << Self::OFFSET_BITS)
    }

    pub fn plus(self, bytes: i64) -> Address {
        Address(self.0.wrapping_add_signed(bytes))
    }

    /// `None` for a null pointer.
    pub fn split(self) -> Option<(usize, i64)> {
        let rounded = self.0.wrapping_add(1 << (Self::OFFSET_BITS - 1)) >> Self::OFFSET_BITS;
        let object = (rounded as usize).checked_sub(1)?;
        Some((object, self.0.wrapping_sub(Address::of(object).0) as i64))
    }
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Data {
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
    /// Where the bytes hold an [`Address`].
    pub pointers: Vec<usize>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub enum Storage {
    Buffer,
    Svm,
    SystemSvm,
    Local,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Allocation {
    pub storage: Storage,
    pub data: Data,
    /// The unused bytes before the data, in the same mapping, into which pointers may point.
    pub lead: u64,
    pub align: usize,
    /// Whether the data's end touches a guard page, as nearly as `align` allows, or its start does.
    pub is_flush_with_end: bool,
}

/// Unused axes have the size 1 and the offset 0.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct NdRange {
    pub dimensions: usize,
    pub offset: [usize; 3],
    pub global: [usize; 3],
    pub local: [usize; 3],
    /// The driver may choose another local size, as the kernel cannot tell.
    pub leaves_local_open: bool,
}

impl NdRange {
    pub fn groups(&self) -> [usize; 3] {
        [0, 1, 2].map(|axis| self.global[axis].div_ceil(self.local[axis]))
    }
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub enum Argument {
    Value(Data),
    Pointer(Address),
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Launch {
    pub range: NdRange,
    pub arguments: Vec<Argument>,
}

/// Each launch finds the memory as the one before left it.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Setup {
    pub allocations: Vec<Allocation>,
    pub launches: Vec<Launch>,
}

impl Data {
    /// Each pointer, with its place.
    pub fn addresses(&self) -> impl Iterator<Item = (usize, Address)> {
        self.pointers.iter().map(|&at| (at, Address(Scalar::ULong.read(&self.bytes[at..]))))
    }

    fn targets(&self) -> impl Iterator<Item = usize> {
        self.addresses().filter_map(|(_, address)| Some(address.split()?.0))
    }
}

impl Launch {
    /// The allocations that are arguments.
    pub fn passed(&self) -> impl Iterator<Item = usize> {
        self.arguments.iter().filter_map(|argument| match argument {
            Argument::Pointer(address) => Some(address.split()?.0),
            Argument::Value(_) => None,
        })
    }
}

impl Setup {
    /// The allocations that a launch can get to.
    pub fn reached(&self, launch: &Launch) -> BTreeSet<usize> {
        let mut pending: Vec<_> = launch.passed().collect();
        for argument in &launch.arguments {
            if let Argument::Value(data) = argument {
                pending.extend(data.targets());
            }
        }
        let mut reached = BTreeSet::new();
        while let Some(allocation) = pending.pop() {
            if reached.insert(allocation) {
                pending.extend(self.allocations[allocation].data.targets());
            }
        }
        reached
    }
}
