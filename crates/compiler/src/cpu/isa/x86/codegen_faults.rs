//! Hides from LLVM 22's code generator the patterns that it gets wrong with AVX-512.

use crate::llvm::{Builder, Module, Opcode, Type, Value};

pub fn avoid_in_avx512(module: &Module, function: Value) {
    hide_masks(function);
    hide_shuffled_zeros(module, function);
    hide_shuffled_bytes(function);
}

/// Hides the masks of loads and stores from the code generator, which in LLVM 22 gets both wrong:
/// - It folds a load into an operation with the same mask, and may take it out again without one.
/// - Given a mask with one constant lane and a truncated value, it stores that lane at its old, wider
///   size. Masks can become constant as late as instruction selection.
fn hide_masks(function: Value) {
    for access in function.instructions() {
        let index = match access.intrinsic().as_deref() {
            Some("masked.load") => 1,
            Some("masked.store") if access.operand(0).ty().scalar().bits() < 64 => 2,
            _ => continue,
        };
        let (builder, mask) = (Builder::before(access), access.operand(index));
        let hide =
            |value: Value, rule| builder.inline_assembly("", rule, value.ty(), &[value], false);
        let hidden = if matches!(mask.ty().lanes(), 8 | 16 | 32 | 64) {
            hide(mask, "=k,0")
        } else {
            // LLVM has no constraint for a mask of this length.
            let bits = builder.bitcast(mask, Type::int(mask.ty().lanes()));
            let words = (0..mask.ty().lanes()).step_by(64).map(|first| {
                let first = bits.ty().const_int(first.into());
                let word = builder.resize_unsigned(builder.lshr(bits, first), Type::i64());
                builder.shl(builder.resize_unsigned(hide(word, "=r,0"), bits.ty()), first)
            });
            builder
                .bitcast(words.fold(bits.ty().zero(), |all, word| builder.or(all, word)), mask.ty())
        };
        access.set_operand(index, hidden);
    }
}

/// LLVM 22 takes a shuffle with zeros for an extension, and in 512 bits may find no instruction for it.
fn hide_shuffled_zeros(module: &Module, function: Value) {
    let has_zero = |vector: Value| {
        let is_zero = |lane| vector.element(lane).is_some_and(Value::is_zero);
        vector.is_constant() && (0..vector.ty().lanes()).any(is_zero)
    };
    for shuffle in function.instructions().into_iter().filter(|it| it.is(Opcode::LLVMShuffleVector))
    {
        let bits = shuffle.ty().scalar().bits();
        for index in (0..2).filter(|_| bits > 1 && bits * shuffle.ty().lanes() >= 512) {
            if has_zero(shuffle.operand(index)) {
                let hidden = Builder::before(shuffle).load_constant(module, shuffle.operand(index));
                shuffle.set_operand(index, hidden);
            }
        }
    }
}

/// LLVM 22 never ends on some shuffles of 64 bytes that it has just computed: it splits the computation in
/// halves, joins those, and splits again.
fn hide_shuffled_bytes(function: Value) {
    let is_computed = |it: Value| {
        it.ty() == Type::i8().vector(64)
            && it
                .opcode()
                .is_some_and(|it| !matches!(it, Opcode::LLVMLoad | Opcode::LLVMInsertElement))
    };
    for shuffle in function.instructions().into_iter().filter(|it| it.is(Opcode::LLVMShuffleVector))
    {
        for index in (0..2).filter(|&index| is_computed(shuffle.operand(index))) {
            let (builder, bytes) = (Builder::before(shuffle), shuffle.operand(index));
            shuffle.set_operand(
                index,
                builder.inline_assembly("", "=v,0", bytes.ty(), &[bytes], false),
            );
        }
    }
}
