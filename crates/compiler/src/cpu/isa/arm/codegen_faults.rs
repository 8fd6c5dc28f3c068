//! Hides from LLVM 22's code generator the patterns that it gets wrong on AArch64.

use rustc_hash::FxHashSet;

use crate::llvm::{Builder, Opcode, Value};

const NEON_BITS: u32 = 128;

/// How many shuffles [`origin`] looks through.
const MAX_DEPTH: usize = 8;

/// LLVM 22 takes `x < y ? x : y` for `fminnm`, which differs for zeros and for signalling NaNs.
pub fn hide_minima(function: Value) {
    for select in function.instructions().into_iter().filter(|it| it.is(Opcode::LLVMSelect)) {
        let test = select.operand(0);
        if test.is(Opcode::LLVMFCmp) && test.operand(0).ty() == select.ty() {
            select.set_operand(0, Builder::before(select).freeze(test));
        }
    }
}

/// LLVM 22 builds a NEON vector from lanes of three or four others with `tbl`, and finds no instruction
/// if those are longer. It also makes such a vector where it narrows a shuffle's result.
pub fn avoid_in_long_vectors(function: Value, register_bits: u32) {
    hide_minima(function);
    let all = function.instructions();
    for &insert in all.iter().filter(|it| it.is(Opcode::LLVMInsertElement)) {
        let lane = insert.operand(1);
        let uncast = std::iter::successors(Some(lane), |it| it.is_cast().then(|| it.operand(0)));
        if uncast
            .last()
            .is_some_and(|it| it.is(Opcode::LLVMExtractElement) && is_long(it.operand(0)))
            && insert.operand(0).is_instruction()
            && element_bits(lane) >= 8
        {
            let rule = if lane.ty().is_float() { "=w,0" } else { "=r,0" };
            let hidden =
                Builder::before(insert).inline_assembly("", rule, lane.ty(), &[lane], false);
            insert.set_operand(1, hidden);
        }
    }
    let mixes = |shuffle: &Value| {
        let origins = (0..shuffle.ty().lanes()).filter_map(|lane| origin(*shuffle, lane));
        let registers =
            origins.map(|(vector, lane)| (vector, lane * element_bits(vector) / register_bits));
        registers.collect::<FxHashSet<_>>().len() > 2
    };
    let shuffles = all.into_iter().filter(|&it| it.is(Opcode::LLVMShuffleVector) && is_long(it));
    // A result of several registers is a concatenation, which later shuffles take apart again.
    let fits = |it: &Value| (8..=register_bits / it.ty().lanes()).contains(&element_bits(*it));
    for shuffle in shuffles.filter(fits).filter(mixes).collect::<Vec<_>>() {
        // No constraint takes a long vector. The code generator puts such a shuffle together in memory anyway.
        let slot = Builder::at_start(function.entry()).variable(shuffle.ty());
        let builder = Builder::before(shuffle.next().expect("a terminator follows"));
        let hidden = builder.load(shuffle.ty(), slot);
        hidden.set_volatile(true);
        shuffle.replace_uses(hidden);
        Builder::before(hidden).store(shuffle, slot);
    }
}

fn element_bits(value: Value) -> u32 {
    let element = value.ty().scalar();
    if element.is_ptr() { 64 } else { element.bits() }
}

fn is_long(vector: Value) -> bool {
    element_bits(vector) * vector.ty().lanes() > NEON_BITS
}

/// The vector that is no shuffle, and its lane, from which a lane comes.
fn origin(mut vector: Value, mut lane: u32) -> Option<(Value, u32)> {
    for _ in 0..MAX_DEPTH {
        if !vector.is(Opcode::LLVMShuffleVector) {
            break;
        }
        let (source, lanes) =
            (vector.shuffle_mask()[lane as usize]?, vector.operand(0).ty().lanes());
        (vector, lane) = (vector.operand(source / lanes), source % lanes);
    }
    Some((vector, lane))
}
