//! The facts of a variant that a kernel's code relies on.

use std::collections::BTreeMap;
use std::mem::offset_of;

use ferrule_binary::abi::LaunchHeader;
use ferrule_binary::code::Variant;

/// The arguments follow this many bytes of the launch block.
pub(super) const HEADER_SIZE: u32 = size_of::<LaunchHeader>() as u32;

/// Hands out a variant's facts and remembers which were taken: the code suits any launch that
/// agrees on those.
pub struct Assumptions<'a> {
    offered: &'a Variant,
    disjoint: bool,
    aligned: bool,
    words: BTreeMap<u32, u32>,
}

impl<'a> Assumptions<'a> {
    pub fn new(offered: &'a Variant) -> Self {
        Self { offered, disjoint: false, aligned: false, words: BTreeMap::new() }
    }

    /// Lengthens the lifetime. `offered` is the variant that these assumptions were made from.
    pub(super) fn rebind(self, offered: &Variant) -> Assumptions<'_> {
        Assumptions { offered, disjoint: self.disjoint, aligned: self.aligned, words: self.words }
    }

    pub fn taken(&self) -> Variant {
        Variant {
            quick: self.offered.quick,
            narrow: self.offered.narrow,
            disjoint: self.disjoint,
            aligned: self.aligned,
            known_words: self.words.iter().map(|(&offset, &value)| (offset, value)).collect(),
            ..self.offered.mode()
        }
    }

    pub fn narrow(&self) -> bool {
        self.offered.narrow
    }

    pub fn disjoint(&mut self) -> bool {
        self.disjoint = self.offered.disjoint;
        self.disjoint
    }

    pub fn aligned(&mut self) -> bool {
        self.aligned = self.offered.aligned;
        self.aligned
    }

    pub fn word(&mut self, offset: u32) -> Option<u32> {
        let value = self.offered.known_word(offset)?;
        self.words.insert(offset, value);
        Some(value)
    }

    pub fn long(&mut self, offset: u32) -> Option<u64> {
        self.bytes(offset, 8)
    }

    pub fn local_size(&mut self, dimension: usize) -> Option<u32> {
        self.word((offset_of!(LaunchHeader, local_size) + 4 * dimension) as u32)
    }

    /// What the variant offers, without relying on it: for choices that only affect speed.
    pub fn offered(&self) -> &'a Variant {
        self.offered
    }

    pub(super) fn has_arguments(&self) -> bool {
        self.words.range(HEADER_SIZE..).next().is_some()
    }

    /// Up to 8 bytes, as a little-endian number.
    pub(super) fn bytes(&mut self, offset: u32, count: u32) -> Option<u64> {
        let places = offset..offset + count;
        places.clone().try_for_each(|place| self.offered.known_word(place & !3).map(drop))?;
        places.rev().try_fold(0, |value, place| {
            Some(value << 8 | u64::from(self.word(place & !3)? >> (place % 4 * 8) & 0xff))
        })
    }
}
