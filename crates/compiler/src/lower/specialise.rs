//! Replaces loads from the launch block with the values that the variant knows.

use std::collections::BTreeMap;
use std::mem::offset_of;

use ferrule_binary::abi::{LaunchHeader, MAX_GROUP_SIZE};
use ferrule_binary::code::Variant;
use rustc_hash::FxHashSet;

use crate::analysis::launch_block;
use crate::llvm::{Module, Opcode, Type, Value};

const HEADER_SIZE: u32 = size_of::<LaunchHeader>() as u32;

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

    /// The same facts, borrowed from `offered`, which is the same variant, for its whole lifetime.
    pub(super) fn rebind(self, offered: &Variant) -> Assumptions<'_> {
        Assumptions { offered, disjoint: self.disjoint, aligned: self.aligned, words: self.words }
    }

    pub fn taken(&self) -> Variant {
        Variant {
            quick: self.offered.quick,
            narrow: self.offered.narrow,
            disjoint: self.disjoint,
            aligned: self.aligned,
            checked: self.offered.checked,
            suspension: self.offered.suspension,
            cache_mebibytes: 0,
            known_words: self.words.iter().map(|(&offset, &value)| (offset, value)).collect(),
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
    fn bytes(&mut self, offset: u32, count: u32) -> Option<u64> {
        let places = offset..offset + count;
        places.clone().try_for_each(|place| self.offered.known_word(place & !3).map(drop))?;
        places.rev().try_fold(0, |value, place| {
            Some(value << 8 | u64::from(self.word(place & !3)? >> (place % 4 * 8) & 0xff))
        })
    }
}

pub fn fold_known_words(module: &Module, function: Value, assumptions: &mut Assumptions) {
    for (load, offset) in launch_block::loads(function, module.layout()) {
        load.set_metadata("invariant.load", Some(Value::node(&[])));
        let worthwhile = load.ty().scalar().is_int() && (offset < HEADER_SIZE || steers(load));
        match worthwhile.then(|| read(assumptions, offset, load.ty())).flatten() {
            Some(constant) => load.replace(constant),
            None => bound_header_field(load, offset as usize, assumptions.narrow()),
        }
    }
}

/// Knowing that ids are not negative, the optimiser keeps index arithmetic in a form with strides.
fn bound_header_field(load: Value, offset: usize, narrow: bool) {
    let (local_sizes, end) =
        (offset_of!(LaunchHeader, local_size), offset_of!(LaunchHeader, work_dim));
    let range = match load.ty() {
        ty if ty == Type::i64() && narrow && offset < local_sizes => {
            [0, Variant::NARROW_LIMIT as i64]
        }
        ty if ty == Type::i32() && (local_sizes..end).contains(&offset) => {
            [1, i64::from(MAX_GROUP_SIZE) + 1]
        }
        _ => return,
    };
    load.set_metadata("range", Some(Value::node(&range.map(|limit| load.ty().const_int(limit)))));
}

fn read(assumptions: &mut Assumptions, offset: u32, ty: Type) -> Option<Value> {
    let size = ty.scalar().bits() / 8;
    if !(1..=8).contains(&size) {
        return None;
    }
    let lanes = (0..ty.lanes())
        .map(|lane| {
            Some(ty.scalar().const_int(assumptions.bytes(offset + lane * size, size)? as i64))
        })
        .collect::<Option<Vec<_>>>()?;
    Some(if ty.is_vector() { Value::vector(&lanes) } else { lanes[0] })
}

/// Whether an integer reaches a comparison, an address or a divisor. Others, such as seeds and
/// coefficients, gain nothing as constants and tend to change from launch to launch.
fn steers(value: Value) -> bool {
    use Opcode::*;
    let (mut pending, mut seen) = (vec![value], FxHashSet::default());
    while let Some(value) = pending.pop() {
        for user in value.users() {
            match user.opcode() {
                Some(LLVMICmp | LLVMSwitch | LLVMGetElementPtr | LLVMIntToPtr) => return true,
                Some(LLVMSDiv | LLVMUDiv | LLVMSRem | LLVMURem) if user.operand(1) == value => {
                    return true;
                }
                _ if user.ty().scalar().is_int() && seen.insert(user) => pending.push(user),
                _ => {}
            }
        }
    }
    false
}
