//! `unify-null`: makes null the number 0 in every address space, as it is in zeroed memory.
//!
//! The GPU converts between local and generic addresses by adding or taking away a base, even for null.
//! And the code generator refuses a conversion in a constant's initialiser.
//!
//! ```text
//! (local int*)NULL    =>    0
//! (int*)p             =>    p ? (int*)p : 0
//! ```
//!
//! Needs: to follow `infer-address-spaces`, and no object at local address 0 if [`is_local_null_tested`].
//! Linear in the module.

use crate::analysis::derivation;
use crate::library::space;
use crate::llvm::{Builder, IntPredicate, Module, Opcode, Type, Value};

fn is_local(value: Value) -> bool {
    value.ty().scalar().is_ptr() && value.ty().scalar().address_space() == space::LOCAL
}

pub fn unify(module: &Module, function: Value) {
    let (builder, generic) = (Builder::at_start(function.entry()), Type::ptr(0));
    for named in [space::GLOBAL, space::LOCAL].map(Type::ptr) {
        for (from, to) in [(generic, named), (named, generic)] {
            builder.cast(Opcode::LLVMAddrSpaceCast, from.zero(), to).replace_uses(to.zero());
        }
    }
    let casts = module.functions().flat_map(Value::instructions);
    for cast in casts.filter(|it| it.is(Opcode::LLVMAddrSpaceCast)).collect::<Vec<_>>() {
        let source = cast.operand(0);
        let is_object = derivation(source).last().is_some_and(|it| it.is_variable());
        if (is_local(cast) || is_local(source)) && !is_object {
            let builder = Builder::before(cast);
            let is_null = builder.icmp(IntPredicate::LLVMIntEQ, source, source.ty().zero());
            let converted = builder.copy(cast, |operand| operand);
            cast.replace(builder.select(is_null, cast.ty().zero(), converted));
        }
    }
}

/// Whether the code could take an object at local address 0 for null.
pub fn is_local_null_tested(module: &Module) -> bool {
    let is_test = |it: Value| it.is(Opcode::LLVMICmp) && is_local(it.operand(0));
    module.functions().flat_map(Value::instructions).any(is_test)
}
