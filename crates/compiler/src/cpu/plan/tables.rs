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
use crate::analysis::ranges::{Ranges, Trust};
use crate::analysis::uniformity::Lanes;
use crate::cpu::tuning::access::MAX_TABLE_REGISTERS;
use crate::llvm::Value;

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
        let range = Ranges::new(Trust::Flags).of(index).filter(|range| range.is_non_negative());
        let by_index = range.and_then(|range| {
            let offset = |index: i128| i64::try_from(index).ok()?.checked_mul(scale);
            Some([offset(range.min)?, offset(range.max)?.checked_add(size)?])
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
