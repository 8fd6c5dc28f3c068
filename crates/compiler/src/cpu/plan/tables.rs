//! Loads whose lanes lie so close together that a permute can do a gather's work: from small tables,
//! and from a row that is being resampled.

use std::cell::Cell;

use ferrule_binary::isa::x86::Level as X86Level;

use crate::analysis::derivation;
use crate::analysis::uniformity::{Lanes, Uniformity};
use crate::cpu::plan::access::Fields;
use crate::llvm::{Layout, Opcode, Value};

/// Four registers. Larger tables are no faster this way.
const MAX_BYTES: i64 = 256;

/// How far to look for what bounds an index.
const MAX_DEPTH: u32 = 4;

/// How many instructions to look at for a scaled position.
const MAX_STEPS: u32 = 400;

/// All lanes' addresses lie within `bytes` of `first`, which counts from the address for an index of 0.
#[derive(Clone, Copy)]
pub struct Table {
    pub first: i64,
    pub bytes: u32,
}

impl Table {
    pub fn of(
        load: Value,
        uniformity: &Uniformity,
        layout: Layout,
        level: X86Level,
    ) -> Option<Self> {
        let size = element_size(load, layout, level)?;
        let lanes = |value: Value| uniformity.shape(value).lanes;
        let (mut constant, mut terms, mut links) = (0i64, Vec::new(), derivation(load.operand(0)));
        let root = loop {
            let link = links.next()?;
            match lanes(link).stride() {
                Some(0) => break link,
                Some(_) => return None,
                None if link.is(Opcode::LLVMGetElementPtr) => {
                    let (offset, more) = link.gep_terms(layout);
                    constant = constant.wrapping_add(offset);
                    terms.extend(more);
                }
                None => {}
            }
        };
        let mut varying = terms.iter().filter(|term| lanes(term.0) != Lanes::Stride(0));
        let &(index, scale) = varying.next().filter(|term| term.1 > 0 && term.1 % size == 0)?;
        if varying.next().is_some() || root.is_zero() {
            return None;
        }
        let by_index = range(index, 0).and_then(|[low, high]| {
            Some([low.checked_mul(scale)?, high.checked_mul(scale)?.checked_add(size)?])
        });
        let by_variable = (root.is_variable() && terms.len() == 1 && constant % size == 0)
            .then(|| [-constant, layout.size(root.value_type()) as i64 - constant]);
        let [first, end] =
            by_index.into_iter().chain(by_variable).min_by_key(|[first, end]| end - first)?;
        (1..=MAX_BYTES)
            .contains(&(end - first))
            .then(|| Self { first, bytes: ((end - first) as u32).next_power_of_two().max(64) })
    }
}

/// The bytes that a load reads, if a permute can move them.
fn element_size(load: Value, layout: Layout, level: X86Level) -> Option<i64> {
    let fields = Fields::of(layout, load.ty()).filter(|it| it.count == 1 && it.size <= 4)?;
    (level == X86Level::Avx512 && load.is(Opcode::LLVMLoad)).then_some(fields.size)
}

/// Whether a load's address follows a position that was scaled and then rounded, as `row[x / 2]` does.
/// Its lanes are then probably close, which is tested when it runs.
pub fn resamples(load: Value, uniformity: &Uniformity, layout: Layout, level: X86Level) -> bool {
    element_size(load, layout, level).is_some()
        && Walk { uniformity, budget: Cell::new(MAX_STEPS) }.is_smooth(load.operand(0), false)
}

struct Walk<'a> {
    uniformity: &'a Uniformity,
    budget: Cell<u32>,
}

impl Walk<'_> {
    /// Whether a value changes little from lane to lane. One that `is_rounded` later may be any multiple.
    fn is_smooth(&self, value: Value, is_rounded: bool) -> bool {
        use Opcode::*;
        match self.uniformity.shape(value).lanes.guess() {
            Some(stride) => return is_rounded || stride == 0,
            None if self.budget.replace(self.budget.get().saturating_sub(1)) == 0 => return false,
            None => {}
        }
        let all = |skipped: usize, is_rounded| {
            value.operands().skip(skipped).all(|operand| self.is_smooth(operand, is_rounded))
        };
        match value.opcode() {
            Some(LLVMFPToSI | LLVMFPToUI | LLVMUDiv | LLVMSDiv | LLVMLShr | LLVMAShr) => {
                all(0, true)
            }
            Some(LLVMMul | LLVMShl) if !is_rounded => {
                value
                    .operand(1)
                    .as_uint()
                    .is_some_and(|factor| factor <= if value.is(LLVMMul) { 4 } else { 2 })
                    && all(0, false)
            }
            Some(LLVMSelect) => all(1, is_rounded),
            Some(LLVMXor | LLVMURem | LLVMSRem) => false,
            Some(LLVMCall) => value.intrinsic().is_some() && all(0, is_rounded),
            Some(LLVMGetElementPtr | LLVMFreeze | LLVMFNeg) => all(0, is_rounded),
            _ => (value.is_binary() || value.is_cast()) && all(0, is_rounded),
        }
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
