//! The passes that give a lowered kernel's memory and ids the form that they have on a CPU. Afterwards
//! all of them derive from [`Parameter`](super::parameters::Parameter)s.

pub mod atomics;
pub mod axes;
pub mod copies;
pub mod counters;
pub mod cursors;
pub mod deferred;
pub mod direction;
pub mod hints;
pub mod local;
pub mod prefetch;
pub mod private;
pub mod spaces;
pub mod streaming;
pub mod unroll;
pub mod variables;

use ferrule_binary::abi::MAX_ALIGN;

use crate::analysis::derivation;
use crate::llvm::{Builder, Layout, Opcode, Type, Value};

/// The next multiple of `align` from the start of a memory, which the runtime aligns to [`MAX_ALIGN`].
fn align_up(builder: &Builder, start: Value, align: u64) -> Value {
    if align <= MAX_ALIGN.into() {
        return start;
    }
    let missing = builder.sub(Value::i64(0), builder.pointer_cast(start, Type::i64()));
    builder.gep_in_bounds(Type::i8(), start, &[builder.and(missing, Value::i64(align as i64 - 1))])
}

/// The bytes by which offsets have moved a pointer from the start of its [`derivation`].
fn offset_from_start(builder: &Builder, layout: Layout, pointer: Value) -> Value {
    let offsets = derivation(pointer).filter(|step| step.is(Opcode::LLVMGetElementPtr));
    offsets.fold(Value::i64(0), |sum, gep| builder.add(sum, offset_of(builder, layout, gep)))
}

/// The bytes that one `getelementptr` adds.
fn offset_of(builder: &Builder, layout: Layout, gep: Value) -> Value {
    let (constant, terms) = gep.gep_terms(layout);
    terms.into_iter().fold(Value::i64(constant), |sum, (index, scale)| {
        builder.add(sum, builder.mul(builder.resize_signed(index, Type::i64()), Value::i64(scale)))
    })
}
