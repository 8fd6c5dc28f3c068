//! Finds loads from tables so small that a few registers hold them, and a permute replaces the gather.
//!
//! ```text
//! table[x & 31]    =>    permute(vload16(0, table), vload16(1, table), x)
//! ```
//!
//! Needs: uniformity, ranges. Constant time for each load.

use super::address::Address;
use super::fields::Fields;
use super::vector::VectorPlan;
use crate::analysis::uniformity::Lanes;
use crate::cpu::tuning::access::MAX_TABLE_REGISTERS;
use crate::llvm::{Opcode, Value};

/// How far to look for what bounds an index.
const MAX_DEPTH: u32 = 4;

/// All lanes' addresses lie within `bytes` of `first`, which counts from the address for an index of 0.
#[derive(Clone, Copy)]
pub struct Table {
    pub first: i64,
    pub bytes: u32,
}

impl Table {
    pub fn of(address: &Address, fields: Fields, region: &VectorPlan) -> Option<Self> {
        let (root, size, layout) = (address.root, fields.size, region.premises.layout);
        let lanes = |value: Value| region.uniformity.shape(value).lanes;
        let (constant, terms) = address.terms(layout);
        let mut varying = terms.iter().filter(|term| lanes(term.0) != Lanes::Stride(0));
        let &(index, scale) = varying.next().filter(|term| term.1 > 0 && term.1 % size == 0)?;
        if varying.next().is_some() || address.root_stride != 0 {
            return None;
        }
        let by_index = range(index, 0).and_then(|[low, high]| {
            Some([low.checked_mul(scale)?, high.checked_mul(scale)?.checked_add(size)?])
        });
        let by_variable = (root.is_variable() && terms.len() == 1 && constant % size == 0)
            .then(|| [-constant, layout.size(root.value_type()) as i64 - constant]);
        let [first, end] =
            by_index.into_iter().chain(by_variable).min_by_key(|[first, end]| end - first)?;
        let register = region.isa.vector_bytes;
        (1..=i64::from(MAX_TABLE_REGISTERS * register)).contains(&(end - first)).then(|| Self {
            first,
            bytes: ((end - first) as u32).next_power_of_two().max(register),
        })
    }
}

/// The least and the greatest value of an index, if it is never negative.
fn range(value: Value, depth: u32) -> Option<[i64; 2]> {
    use Opcode::*;
    let constant = |index| value.operand(index).as_int().filter(|&constant| constant >= 0);
    let inner = || (depth < MAX_DEPTH).then(|| range(value.operand(0), depth + 1)).flatten();
    let greatest = |value: Value| u64::MAX >> (64 - value.ty().bits().min(64));
    let [low, high] = match value.opcode()? {
        LLVMZExt => inner().unwrap_or([0, greatest(value.operand(0)) as i64]),
        LLVMSExt => inner()?,
        LLVMAnd => [0, constant(1)?],
        LLVMURem => [0, constant(1)? - 1],
        LLVMLShr => {
            let shift = constant(1).filter(|shift| (1..64).contains(shift))?;
            inner().map_or([0, (greatest(value.operand(0)) >> shift) as i64], |ends| {
                ends.map(|end| end >> shift)
            })
        }
        LLVMAdd | LLVMOr if value.is(LLVMAdd) || value.is_disjoint() => {
            let ([low, high], addend) = (inner()?, constant(1)?);
            [low.checked_add(addend)?, high.checked_add(addend)?]
        }
        LLVMCall if value.intrinsic().as_deref() == Some("umin") => [0, constant(1)?],
        _ => return None,
    };
    (0..=(greatest(value) >> 1) as i64).contains(&high).then_some([low, high])
}
