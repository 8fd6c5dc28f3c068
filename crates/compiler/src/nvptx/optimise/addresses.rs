//! Writes addresses as sums, modulo 2^32. That sees through extensions, and needs no flag against wrapping.
//!
//! ```text
//! p + 4 * sext(9 * (i | 1) + row) + 8    =>    p + 36 i + 4 row + 44
//! ```
//!
//! Needs: the control-flow graph. Linear in the kernel.

use rustc_hash::FxHashMap;

use crate::analysis::Graph;
use crate::analysis::induction::Counter;
use crate::llvm::{Layout, Opcode, Value};

/// A longer sum counts as one term.
const MAX_TERMS: usize = 12;

/// How far [`Sums::term_divisor`] follows counters back to their starts.
const MAX_DEPTH: u32 = 3;

/// Values and their factors, in the order in which the values were first seen.
pub type Terms = Vec<(Value, u32)>;

#[derive(Clone)]
pub struct Sum {
    pub terms: Terms,
    pub offset: u32,
}

pub struct Sums {
    known: FxHashMap<Value, Sum>,
    ranks: FxHashMap<Value, usize>,
    layout: Layout,
}

/// The largest power of two that divides a number, modulo 2^32.
pub fn divisor_of(number: u32) -> u64 {
    1 << number.trailing_zeros()
}

impl Sums {
    pub fn new(graph: &Graph, layout: Layout) -> Self {
        let mut sums = Self { known: FxHashMap::default(), ranks: FxHashMap::default(), layout };
        for instruction in graph.blocks.iter().flat_map(|block| block.instructions()) {
            if let Some(parts) = parts(instruction, layout) {
                let sum = sums.add_up(parts);
                sums.known.extend((sum.terms.len() <= MAX_TERMS).then_some((instruction, sum)));
            }
        }
        sums
    }

    pub fn of(&self, value: Value) -> Sum {
        match (value.as_int(), self.known.get(&value)) {
            (Some(constant), _) => Sum { terms: Vec::new(), offset: constant as u32 },
            (_, Some(sum)) => sum.clone(),
            _ => Sum { terms: vec![(value, 1)], offset: 0 },
        }
    }

    fn add_up(&mut self, Sum { terms: parts, mut offset }: Sum) -> Sum {
        let mut terms = Terms::new();
        for (part, scale) in parts {
            let sum = self.of(part);
            offset = offset.wrapping_add(sum.offset.wrapping_mul(scale));
            for (value, factor) in sum.terms {
                let (rank, factor) = (self.ranks.len(), factor.wrapping_mul(scale));
                self.ranks.entry(value).or_insert(rank);
                match terms.iter_mut().find(|term| term.0 == value) {
                    Some(term) => term.1 = term.1.wrapping_add(factor),
                    None => terms.push((value, factor)),
                }
            }
        }
        terms.retain(|term| term.1 != 0);
        terms.sort_by_key(|term| self.ranks[&term.0]);
        Sum { terms, offset }
    }

    /// What each iteration adds to a counter, modulo 2^32.
    pub fn step(&self, counter: Counter) -> Option<u32> {
        counter.stride(self.layout).map(|step| step as u32)
    }

    /// A power of two that divides the sum of some terms.
    pub fn divisor(&self, terms: &[(Value, u32)]) -> u64 {
        self.divisor_within(terms, MAX_DEPTH)
    }

    /// The same for all the values that a counter starts with.
    pub fn start_divisor(&self, counter: Counter) -> u64 {
        self.start_divisor_within(counter, MAX_DEPTH)
    }

    fn start_divisor_within(&self, counter: Counter, depth: u32) -> u64 {
        let starts = counter.starts().map(|start| self.of(start));
        starts
            .map(|it| self.divisor_within(&it.terms, depth).min(divisor_of(it.offset)))
            .min()
            .unwrap_or(1)
    }

    fn divisor_within(&self, terms: &[(Value, u32)], depth: u32) -> u64 {
        let of = |&(value, factor)| {
            divisor_of(factor).saturating_mul(self.term_divisor(value, depth).unwrap_or(1))
        };
        terms.iter().map(of).fold(divisor_of(0), u64::min)
    }

    fn term_divisor(&self, value: Value, depth: u32) -> Option<u64> {
        match value.opcode()? {
            Opcode::LLVMLoad => value.metadata("align")?.operand(0).as_uint(),
            Opcode::LLVMAnd => Some(divisor_of(value.operand(1).as_int()? as u32)),
            Opcode::LLVMPHI => {
                let (counter, depth) = (Counter::of(value)?, depth.checked_sub(1)?);
                Some(divisor_of(self.step(counter)?).min(self.start_divisor_within(counter, depth)))
            }
            _ => None,
        }
    }
}

/// An instruction as a sum of its operands. Arithmetic in fewer than 32 bits wraps elsewhere.
fn parts(it: Value, layout: Layout) -> Option<Sum> {
    use Opcode::*;
    let is_wide = |value: Value| value.ty().is_int() && (32..=64).contains(&value.ty().bits());
    if it.is(LLVMGetElementPtr) && it.ty().is_ptr() {
        let (offset, indices) = it.gep_terms(layout);
        let indices = indices.into_iter().map(|(index, scale)| (index, scale as u32));
        let terms = std::iter::once((it.operand(0), 1)).chain(indices).collect();
        return Some(Sum { terms, offset: offset as u32 });
    }
    let (first, constant) = (|| it.operand(0), || it.operand(1).as_int());
    let terms = match it.opcode().filter(|_| is_wide(it))? {
        LLVMAdd => vec![(first(), 1), (it.operand(1), 1)],
        LLVMOr if it.is_disjoint() => vec![(first(), 1), (it.operand(1), 1)],
        LLVMSub => vec![(first(), 1), (it.operand(1), u32::MAX)],
        LLVMMul => vec![(first(), constant()? as u32)],
        LLVMShl => vec![(first(), 1_u32.checked_shl(u32::try_from(constant()?).ok()?)?)],
        LLVMSExt | LLVMZExt | LLVMTrunc if is_wide(first()) => vec![(first(), 1)],
        _ => return None,
    };
    Some(Sum { terms, offset: 0 })
}
