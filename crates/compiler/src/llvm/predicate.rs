//! How the comparisons of integers relate to each other.

use super::IntPredicate;

/// Each predicate with its negation, and with the one that suits swapped operands.
const PREDICATES: [[IntPredicate; 3]; 10] = {
    use IntPredicate::*;
    [
        [LLVMIntEQ, LLVMIntNE, LLVMIntEQ],
        [LLVMIntNE, LLVMIntEQ, LLVMIntNE],
        [LLVMIntULT, LLVMIntUGE, LLVMIntUGT],
        [LLVMIntULE, LLVMIntUGT, LLVMIntUGE],
        [LLVMIntUGT, LLVMIntULE, LLVMIntULT],
        [LLVMIntUGE, LLVMIntULT, LLVMIntULE],
        [LLVMIntSLT, LLVMIntSGE, LLVMIntSGT],
        [LLVMIntSLE, LLVMIntSGT, LLVMIntSGE],
        [LLVMIntSGT, LLVMIntSLE, LLVMIntSLT],
        [LLVMIntSGE, LLVMIntSLT, LLVMIntSLE],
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
