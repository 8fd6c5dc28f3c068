//! Gives global variables addresses that are computed at run time.

use rustc_hash::FxHashMap;

use super::{Builder, Opcode, Value};

type Address<'a> = &'a mut dyn FnMut(&Builder, Value) -> Option<Value>;

impl Value {
    /// In this function, replaces each variable for which `address` builds a pointer. Constants that
    /// mention one become instructions at the function's start.
    pub fn relocate_variables(self, address: Address) {
        let instructions = self.instructions();
        let mut rewriter = Rewriter {
            builder: Builder::at_start(self.entry()),
            address,
            done: FxHashMap::default(),
        };
        for instruction in instructions {
            for (index, operand) in (0..).zip(instruction.operands()) {
                if let Some(computed) = rewriter.rewrite(operand) {
                    instruction.set_operand(index, computed);
                }
            }
        }
    }

    /// Whether this is a constant made of other constants.
    pub fn is_composite(self) -> bool {
        self.is_constant() && !self.is_function() && !self.is_variable() && self.operand_count() > 0
    }
}

struct Rewriter<'a> {
    builder: Builder,
    address: Address<'a>,
    done: FxHashMap<Value, Option<Value>>,
}

impl Rewriter<'_> {
    /// `None` if the value needs no change.
    fn rewrite(&mut self, value: Value) -> Option<Value> {
        if !value.is_variable() && !value.is_composite() {
            return None;
        }
        if let Some(&done) = self.done.get(&value) {
            return done;
        }
        let computed = if value.is_variable() {
            (self.address)(&self.builder, value)
        } else {
            self.rebuild(value)
        };
        self.done.insert(value, computed);
        computed
    }

    fn rebuild(&mut self, constant: Value) -> Option<Value> {
        let changed: Vec<_> = constant.operands().map(|part| self.rewrite(part)).collect();
        changed.iter().flatten().next()?;
        let parts = changed.into_iter().zip(constant.operands());
        let parts: Vec<_> = parts.map(|(new, old)| new.unwrap_or(old)).collect();
        let (builder, ty) = (&self.builder, constant.ty());
        Some(match (constant.expression_opcode(), &parts[..]) {
            (Some(Opcode::LLVMGetElementPtr), [base, indices @ ..]) => {
                builder.gep(constant.gep_source_type(), *base, indices)
            }
            (Some(opcode), &[operand]) => builder.cast(opcode, operand, ty),
            (Some(opcode), _) => builder.binary(opcode, parts[0], parts[1]),
            (None, _) => (0..).zip(parts).fold(ty.poison(), |whole, (index, part)| {
                if ty.is_vector() {
                    builder.insert_element(whole, part, Value::i32(index))
                } else {
                    builder.insert_value(whole, part, index)
                }
            }),
        })
    }
}
