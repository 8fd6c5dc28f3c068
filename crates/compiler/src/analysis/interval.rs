//! Arithmetic on intervals of integers, which wraps as a machine's does.
//!
//! The result of an operation holds every result that members of its operands can give. One that may
//! wrap, or be undefined, is the whole type.

use crate::llvm::IntPredicate;

/// The numbers from `min` to `max`, both included. Those of a type are read with their sign.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Interval {
    pub min: i128,
    pub max: i128,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Operation {
    Add,
    Sub,
    Mul,
    Shl,
    AShr,
    LShr,
    SDiv,
    UDiv,
    SRem,
    URem,
    And,
    Or,
    SMin,
    SMax,
    UMin,
    UMax,
}

impl Interval {
    pub fn new(min: i128, max: i128) -> Self {
        Self { min, max }
    }

    pub fn constant(value: impl Into<i128>) -> Self {
        let value = value.into();
        Self::new(value, value)
    }

    /// From 0 to just below `end`.
    pub fn below(end: impl Into<i128>) -> Self {
        Self::new(0, end.into() - 1)
    }

    /// All values of a type of up to 64 bits.
    pub fn full(bits: u32) -> Self {
        let half = 1 << (bits - 1);
        Self::new(-half, half - 1)
    }

    pub fn as_constant(self) -> Option<i128> {
        (self.min == self.max).then_some(self.min)
    }

    pub fn is_empty(self) -> bool {
        self.min > self.max
    }

    pub fn is_non_negative(self) -> bool {
        self.min >= 0
    }

    pub fn contains(self, other: Self) -> bool {
        self.min <= other.min && other.max <= self.max
    }

    pub fn intersect(self, other: Self) -> Self {
        Self::new(self.min.max(other.min), self.max.min(other.max))
    }

    /// The smallest interval that contains both.
    pub fn hull(self, other: Self) -> Self {
        Self::new(self.min.min(other.min), self.max.max(other.max))
    }

    /// Adds a number to both ends, without wrapping.
    pub fn shifted(self, by: i128) -> Self {
        Self::new(self.min + by, self.max + by)
    }

    /// What is left of the numbers in a type of so many bits.
    pub fn truncated(self, bits: u32) -> Self {
        if Self::full(bits).contains(self) { self } else { Self::full(bits) }
    }

    /// The values of a type of so many bits, read without their sign.
    pub fn unsigned(self, bits: u32) -> Self {
        match self {
            _ if self.is_non_negative() => self,
            _ if self.max < 0 => self.shifted(1 << bits),
            _ => Self::below(1_i128 << bits),
        }
    }

    /// `self <operation> other`, in a type of so many bits.
    pub fn apply(self, operation: Operation, other: Self, bits: u32) -> Self {
        use Operation::*;
        let (a, b) = (self, other);
        let (unsigned_a, unsigned_b) = (a.unsigned(bits), b.unsigned(bits));
        let is_shift = Self::below(bits).contains(b);
        let exact = match operation {
            Add => a.corners(b, |a, b| a + b),
            Sub => a.corners(b, |a, b| a - b),
            Mul => a.corners(b, |a, b| a * b),
            Shl if is_shift => a.corners(b, |a, b| a << b),
            AShr if is_shift => a.corners(b, |a, b| a >> b),
            LShr if is_shift => unsigned_a.corners(b, |a, b| a >> b),
            SDiv if b.min > 0 => a.corners(b, |a, b| a / b),
            UDiv if unsigned_b.min > 0 => unsigned_a.corners(unsigned_b, |a, b| a / b),
            SRem if a.is_non_negative() && b.min > 0 => Self::below(b.max),
            URem if unsigned_b.min > 0 => Self::below(unsigned_b.max),
            And => Self::new(0, unsigned_a.max.min(unsigned_b.max)),
            // This holds the sum too, which is how the code generator may compute an `or disjoint`.
            Or if a.is_non_negative() && b.is_non_negative() => {
                Self::new(a.min.max(b.min), a.max + b.max)
            }
            SMin => a.corners(b, i128::min),
            SMax => a.corners(b, i128::max),
            UMin => unsigned_a.corners(unsigned_b, i128::min),
            UMax => unsigned_a.corners(unsigned_b, i128::max),
            _ => Self::full(bits),
        };
        exact.truncated(bits)
    }

    /// For an operation whose extremes lie at those of its operands.
    fn corners(self, other: Self, operation: impl Fn(i128, i128) -> i128) -> Self {
        let at = |a, b| Self::constant(operation(a, b));
        let side = |a| at(a, other.min).hull(at(a, other.max));
        side(self.min).hull(side(self.max))
    }

    /// The members for which `self <predicate> other` can hold, and perhaps more.
    pub fn narrowed(self, predicate: IntPredicate, other: Self) -> Self {
        use IntPredicate::*;
        let at_most = |max| Self::new(self.min, self.max.min(max));
        let at_least = |min| Self::new(self.min.max(min), self.max);
        let are_non_negative = self.is_non_negative() && other.is_non_negative();
        match predicate {
            LLVMIntEQ => self.intersect(other),
            LLVMIntSLT => at_most(other.max - 1),
            LLVMIntSLE => at_most(other.max),
            LLVMIntSGT => at_least(other.min + 1),
            LLVMIntSGE => at_least(other.min),
            LLVMIntULT if other.is_non_negative() => self.intersect(Self::below(other.max)),
            LLVMIntULE if other.is_non_negative() => self.intersect(Self::new(0, other.max)),
            LLVMIntUGT if are_non_negative => at_least(other.min + 1),
            LLVMIntUGE if are_non_negative => at_least(other.min),
            LLVMIntNE if other.as_constant() == Some(self.min) => at_least(self.min + 1),
            LLVMIntNE if other.as_constant() == Some(self.max) => at_most(self.max - 1),
            _ => self,
        }
    }
}
