//! The passes that give a lowered kernel's memory and ids the form that they have on a CPU. Afterwards
//! all of them derive from [`Parameter`](super::parameters::Parameter)s.

pub mod atomics;
pub mod axes;
pub mod copies;
pub mod cursors;
pub mod direction;
pub mod hints;
pub mod local;
pub mod prefetch;
pub mod private;
pub mod spaces;
pub mod streaming;
pub mod unroll;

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
    let mut offset = Value::i64(0);
    for gep in derivation(pointer).filter(|step| step.is(Opcode::LLVMGetElementPtr)) {
        let (constant, terms) = gep.gep_terms(layout);
        offset = builder.add(offset, Value::i64(constant));
        for (index, scale) in terms {
            let index = builder.resize_signed(index, Type::i64());
            offset = builder.add(offset, builder.mul(index, Value::i64(scale)));
        }
    }
    offset
}
