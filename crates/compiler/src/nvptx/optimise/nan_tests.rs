//! `batch-nan-tests`: gives a run of stores to local memory one test for NaN.
//!
//! Fixing a NaN's bits takes a comparison and a select for each value, which counts where a kernel works in
//! local memory and waits for nothing. One comparison can test two values, and NaNs are rare:
//!
//! ```text
//! s[0] = isnan(a) ? NAN : a;          s[0] = a, s[1] = b;
//! s[1] = isnan(b) ? NAN : b;    =>    if (isunordered(a, b)) the stores as they were;
//! ```
//!
//! Nothing but computations lies between the stores of a run, so the first values cannot be seen without
//! a race.
//!
//! Needs no analysis. Linear in the kernel.

use crate::analysis::effects;
use crate::library::space;
use crate::llvm::{Builder, FloatPredicate, Opcode, Type, Value};
use crate::lower::nan;
use crate::nvptx::tuning::MIN_BATCHED_NAN_TESTS;

pub fn batch(function: Value) {
    let mut run = Vec::new();
    for instruction in function.instructions() {
        if is_plain_local_store(instruction) {
            run.push(instruction);
        } else if !effects::is_computation(instruction) {
            batch_run(&std::mem::take(&mut run), instruction);
        }
    }
}

fn is_plain_local_store(instruction: Value) -> bool {
    instruction.is(Opcode::LLVMStore)
        && !instruction.is_atomic()
        && !instruction.is_volatile()
        && instruction.operand(1).ty().address_space() == space::LOCAL
}

/// `end` is the first instruction after the stores that is no computation.
fn batch_run(stores: &[Value], end: Value) {
    let raw_value = |store: Value| {
        let value = store.operand(0);
        nan::before_canonicalising(value)
            .filter(|raw| raw.ty().scalar() == Type::f32() && value.users() == [store])
    };
    let tested: Vec<_> = stores.iter().filter_map(|&it| Some((it, raw_value(it)?))).collect();
    if tested.iter().map(|(_, raw)| raw.ty().lanes()).sum::<u32>() < MIN_BATCHED_NAN_TESTS {
        return;
    }
    let (builder, rest) = Builder::cut_before(end);
    let mut scalars = Vec::new();
    for &(_, raw) in &tested {
        scalars.extend((0..raw.ty().lanes()).map(|lane| match raw.ty().is_vector() {
            true => builder.extract_element(raw, Value::i32(lane)),
            false => raw,
        }));
    }
    let has_nan = |pair: &[Value]| {
        // A component that was never set must not decide the branch for the others.
        let [first, last] = [pair[0], pair[pair.len() - 1]].map(|it| builder.freeze(it));
        builder.fcmp(FloatPredicate::LLVMRealUNO, first, last)
    };
    let any_nan = scalars.chunks(2).map(has_nan).fold(Value::bool(false), |a, b| builder.or(b, a));
    let again = builder.new_block();
    builder.likely_br(builder.not(any_nan), rest, again);

    builder.move_to_end(again);
    for &store in stores {
        let (value, raw) = (store.operand(0), raw_value(store));
        let canonical = raw.map_or(value, |raw| nan::canonicalise(&builder, raw));
        builder.copy(store, |operand| if operand == value { canonical } else { operand });
        raw.inspect(|&raw| value.replace(raw));
    }
    builder.br(rest);
}
