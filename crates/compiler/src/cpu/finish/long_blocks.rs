//! Splits very long blocks, on which LLVM's code generator takes quadratic time.
//!
//! ```text
//! a; b;    =>    a; if (opaque(0)) trap(); b;
//! ```
//!
//! The branch tests a value that LLVM cannot see, or it would join the pieces again.
//!
//! Needs no analysis. Linear in the function.

use crate::cpu::tuning::build_time::MAX_BLOCK_LENGTH;
use crate::llvm::{Builder, IntPredicate, Opcode, Type, Value};

pub fn split(function: Value) {
    let mut never = None;
    for block in function.blocks().collect::<Vec<_>>() {
        let movable =
            block.instructions().filter(|it| !it.is(Opcode::LLVMPHI) && !it.is(Opcode::LLVMAlloca));
        for first in movable.step_by(MAX_BLOCK_LENGTH).skip(1).collect::<Vec<_>>() {
            let jump = block.split_before(first).terminator();
            let builder = Builder::before(jump);
            let trap = *never.get_or_insert_with(|| {
                let builder = Builder::at_end(function.append_block());
                builder.intrinsic("trap", &[], &[]);
                builder.unreachable().block()
            });
            let zero = builder.inline_assembly("", "=r,0", Type::i32(), &[Value::i32(0)], true);
            builder.likely_br(
                builder.icmp(IntPredicate::LLVMIntEQ, zero, Value::i32(0)),
                block,
                trap,
            );
            jump.erase();
        }
    }
}
