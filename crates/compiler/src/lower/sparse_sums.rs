//! `unfuse-sparse-sums`: keeps the product out of a sum whose terms are looked up through an index.
//!
//! ```text
//! sum += a[k] * x[column[k]];    =>    t = a[k] * x[column[k]], sum += t;
//! ```
//!
//! Such loops mostly run one work-item at a time, and then each step waits for the sum. An addition takes
//! half the time of a fused one. The choice changes bits, so it is made before variants begin to differ.
//!
//! Needs: the program as the front end left it, with its variables in memory. Linear in the module.

use crate::analysis::{base_of, derivation};
use crate::llvm::{Builder, Module, Opcode, Value};

/// How many casts and variables an index may pass through.
const MAX_STEPS: usize = 6;

pub fn unfuse(module: &Module) {
    for sum in module.functions().flat_map(Value::instructions) {
        if sum.intrinsic().as_deref() == Some("fmuladd")
            && accumulates(sum)
            && sum.args().take(2).any(is_looked_up)
        {
            let builder = Builder::before(sum);
            sum.replace(builder.fadd(builder.fmul(sum.operand(0), sum.operand(1)), sum.operand(2)));
        }
    }
}

fn variable_read_by(load: Value) -> Option<Value> {
    load.is(Opcode::LLVMLoad).then(|| load.operand(0)).filter(|it| it.is(Opcode::LLVMAlloca))
}

fn accumulates(sum: Value) -> bool {
    let variable = variable_read_by(sum.operand(2));
    let stores_back =
        |user: &Value| user.is(Opcode::LLVMStore) && Some(user.operand(1)) == variable;
    sum.ty().is_float() && sum.ty().bits() >= 32 && sum.users().iter().any(stores_back)
}

/// The address of the element of an array that a value is, but for casts and variables that are set once.
fn element_behind(value: Value) -> Option<Value> {
    let earlier = |&value: &Value| {
        let Some(variable) = variable_read_by(value) else {
            return value.is_cast().then(|| value.operand(0));
        };
        let mut stores = variable.users().into_iter().filter(|it| it.is(Opcode::LLVMStore));
        stores.next().filter(|_| stores.next().is_none()).map(|store| store.operand(0))
    };
    let load = std::iter::successors(Some(value), earlier).take(MAX_STEPS).last()?;
    let address = load.is(Opcode::LLVMLoad).then(|| load.operand(0))?;
    base_of(address).map(|_| address)
}

fn is_looked_up(factor: Value) -> bool {
    let offsets = element_behind(factor).into_iter().flat_map(derivation);
    let offsets = offsets.filter(|it| it.is(Opcode::LLVMGetElementPtr));
    offsets.flat_map(|it| it.operands().skip(1)).any(|index| element_behind(index).is_some())
}
