//! How the comparisons of integers relate to each other.

use super::IntPredicate;

/// Each predicate with its negation, the one that suits swapped operands, and its signed form.
const PREDICATES: [[IntPredicate; 4]; 10] = {
    use IntPredicate::*;
    [
        [LLVMIntEQ, LLVMIntNE, LLVMIntEQ, LLVMIntEQ],
        [LLVMIntNE, LLVMIntEQ, LLVMIntNE, LLVMIntNE],
        [LLVMIntULT, LLVMIntUGE, LLVMIntUGT, LLVMIntSLT],
        [LLVMIntULE, LLVMIntUGT, LLVMIntUGE, LLVMIntSLE],
        [LLVMIntUGT, LLVMIntULE, LLVMIntULT, LLVMIntSGT],
        [LLVMIntUGE, LLVMIntULT, LLVMIntULE, LLVMIntSGE],
        [LLVMIntSLT, LLVMIntSGE, LLVMIntSGT, LLVMIntSLT],
        [LLVMIntSLE, LLVMIntSGT, LLVMIntSGE, LLVMIntSLE],
        [LLVMIntSGT, LLVMIntSLE, LLVMIntSLT, LLVMIntSGT],
        [LLVMIntSGE, LLVMIntSLT, LLVMIntSLE, LLVMIntSGE],
    ]
};

fn related(predicate: IntPredicate, column: usize) -> IntPredicate {
    PREDICATES.iter().find(|row| row[0] == predicate).map_or(predicate, |row| row[column])
}

pub fn negate(predicate: IntPredicate) -> IntPredicate {
    related(predicate, 1)
}

pub fn mirror(predicate: IntPredicate) -> IntPredicate {
    related(predicate, 2)
}

/// The predicate that says the same of numbers that are not negative, and reads them with their sign.
pub fn signed(predicate: IntPredicate) -> IntPredicate {
    related(predicate, 3)
}
