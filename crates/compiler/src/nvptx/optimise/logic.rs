//! `fuse-logic`: gives any logical function of three words one instruction. The assembler finds that only
//! for short expressions, and misses the majority of SHA-2:
//!
//! ```text
//! a & (b ^ c) | b & c    =>    lop3(a, b, c, 0xe8)
//! ```
//!
//! Needs: to follow LLVM's optimiser. Each operation looks at [`MAX_DEPTH`] levels of its operands.

use rustc_hash::FxHashSet;

use crate::llvm::{Builder, Opcode, Type, Value};

const MAX_DEPTH: u32 = 3;
const LEAST_OPERATIONS: usize = 4;

/// The truth table of each input.
const TABLES: [u8; 3] = [0xf0, 0xcc, 0xaa];

#[derive(Default)]
struct Expression {
    inputs: Vec<Value>,
    /// Each comes before its operands.
    operations: Vec<Value>,
}

impl Expression {
    /// The truth table of `value`; `None` if there are too many inputs.
    fn add(&mut self, value: Value, depth: u32) -> Option<u8> {
        let is_own = depth == 0 || depth < MAX_DEPTH && is_logic(value) && value.users().len() == 1;
        if !is_own {
            if !self.inputs.contains(&value) {
                self.inputs.push(value);
            }
            return TABLES.get(self.inputs.iter().position(|&it| it == value)?).copied();
        }
        self.operations.push(value);
        let (a, b) =
            (self.add(value.operand(0), depth + 1)?, self.add(value.operand(1), depth + 1)?);
        Some(match value.opcode() {
            Some(Opcode::LLVMAnd) => a & b,
            Some(Opcode::LLVMOr) => a | b,
            _ => a ^ b,
        })
    }
}

fn is_logic(value: Value) -> bool {
    matches!(value.opcode(), Some(Opcode::LLVMAnd | Opcode::LLVMOr | Opcode::LLVMXor))
        && value.ty() == Type::i32()
}

pub fn fuse(function: Value) {
    let roots: Vec<_> = function.instructions().into_iter().filter(|&it| is_logic(it)).collect();
    let mut erased = FxHashSet::default();
    for root in roots.into_iter().rev() {
        let mut expression = Expression::default();
        let table = if erased.contains(&root) { None } else { expression.add(root, 0) };
        let Expression { inputs, operations } = expression;
        // An operation from another block may have been moved out of a loop.
        let is_together = || operations.iter().all(|it| it.block() == root.block());
        if let Some(table) = table
            && inputs.len() == TABLES.len()
            && operations.len() >= LEAST_OPERATIONS
            && is_together()
        {
            let (builder, text) =
                (Builder::before(root), format!("lop3.b32 $0, $1, $2, $3, {table};"));
            root.replace_uses(builder.inline_assembly(
                &text,
                "=r,r,r,r",
                Type::i32(),
                &inputs,
                false,
            ));
            operations.iter().for_each(|it| it.erase());
            erased.extend(operations);
        }
    }
}
