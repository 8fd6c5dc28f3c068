//! The last steps before code generation: the remaining primitives, and cleaning up.

pub mod link;
pub mod reassociate;
mod wide_masks;

use anyhow::Result;
use ferrule_binary::isa::x86::Level as X86Level;
use rustc_hash::FxHashMap;

use crate::cpu::coroutines::{self, Turns};
use crate::cpu::isa::x86::convert;
use crate::cpu::isa::x86::estimate;
use crate::cpu::prepare::Prepared;
use crate::cpu::prepare::atomics;
use crate::llvm::{Builder, IntPredicate, Machine, Module, Opcode, Ordering, Type, Value};
use crate::lower::{nan, primitive};

const CLEAN_QUICK: &str = "function(mem2reg)";

/// Each pass here sees masked code, which LLVM meets far less often than scalar code, so it must pay:
/// - `sroa` turns the variables that carry phis and masks into values;
/// - `early-cse` joins the splats and addresses that each use emits for itself;
/// - `jump-threading` removes the flags that stand for branches which all lanes take;
/// - `instcombine` folds chains of shuffles and conversions;
/// - `licm` takes what is uniform out of the loops over work-items.
const CLEAN: &str = "function(sroa,early-cse,jump-threading,simplifycfg,\
    instcombine<no-verify-fixpoint>,loop-mssa(licm),adce,simplifycfg)";

/// The code generator's time grows with the square of a block's length.
const MAX_BLOCK_LENGTH: usize = 2000;

pub fn module(
    module: &Module,
    entry: Value,
    machine: &Machine,
    kernel: &mut Prepared,
) -> Result<()> {
    module.run_passes("always-inline,globaldce", None)?;
    module.functions().for_each(atomics::simplify);
    if let Some(Turns { width, .. }) = kernel.turns {
        coroutines::schedule(module, entry, kernel, width)?;
    }
    lower_primitives(module, kernel.level);
    let defined = || module.functions().filter(|function| !function.is_declaration());
    defined().for_each(|function| tune(function, kernel.level));
    module.verify()?;
    module.run_passes(if kernel.quick { CLEAN_QUICK } else { CLEAN }, Some(machine))?;
    for function in defined() {
        merge_selects_into_loads(function);
        if !kernel.quick && convert::drop_guards(function, kernel.level) {
            function.run_passes("dce", None)?;
        }
        if kernel.level == X86Level::Avx512 {
            hide_masks(function);
            hide_shuffled_zeros(module, function);
        } else if !kernel.quick {
            wide_masks::widen_masks(function);
            function.run_passes("dce", None)?;
        }
        nan::protect(function);
        cut_long_blocks(function);
    }
    Ok(())
}

/// Makes `select(m, masked.load(p, m), x)` a load that gives `x` in the lanes that are off. Unlike
/// `instcombine`, this leaves the load where it is.
fn merge_selects_into_loads(function: Value) {
    for block in function.blocks() {
        let places: FxHashMap<_, _> = block.instructions().zip(0..).collect();
        for choice in block.instructions().filter(|it| it.is(Opcode::LLVMSelect)) {
            let [mask, load, other] = [0, 1, 2].map(|index| choice.operand(index));
            // A value from another block has no place here, which sorts first.
            if load.intrinsic().as_deref() == Some("masked.load")
                && load.operand(1) == mask
                && load.users() == [choice]
                && places.get(&other) < places.get(&load)
            {
                load.set_operand(2, other);
                choice.replace(load);
            }
        }
    }
}

/// The branch at each cut tests a value that LLVM cannot see, or it would join the pieces again.
fn cut_long_blocks(function: Value) {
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

fn tune(function: Value, level: X86Level) {
    function.set_string_attribute("prefer-vector-width", &(level.vector_bytes() * 8).to_string());
    // A frame larger than the guard page must not step over it.
    function.set_string_attribute("probe-stack", "inline-asm");
    function.set_string_attribute("warn-stack-size", "0");
    function.set_string_attribute("frame-pointer", "none");
    function.remove_attribute("uwtable");
    function.forbid_library_calls();
}

fn lower_primitives(module: &Module, level: X86Level) {
    for call in module.calls_to(primitive::ESTIMATE_RSQRT) {
        call.replace(estimate::rsqrt(&Builder::before(call), level, call.operand(0)));
    }
    for call in module.calls_to(primitive::CLOCK) {
        call.replace(Builder::before(call).intrinsic("readcyclecounter", &[], &[]));
    }
    // One thread runs a whole group, so only the wider fences are instructions.
    let fences = [
        (primitive::FENCE_DEVICE, true),
        (primitive::FENCE_SYSTEM, true),
        (primitive::FENCE_GROUP, false),
        (primitive::SUB_GROUP_BARRIER, false),
    ];
    for (name, is_wide) in fences {
        for call in module.calls_to(name) {
            if is_wide {
                Builder::before(call)
                    .fence(Ordering::LLVMAtomicOrderingSequentiallyConsistent, false);
            }
            call.erase();
        }
    }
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
        let hidden = if mask.ty().lanes() >= 8 && mask.ty().lanes().is_power_of_two() {
            hide(mask, "=k,0")
        } else {
            // LLVM has no constraint for a mask of this length.
            let bits = builder.bitcast(mask, Type::int(mask.ty().lanes()));
            let word = hide(builder.resize_unsigned(bits, Type::i64()), "=r,0");
            builder.bitcast(builder.resize_unsigned(word, bits.ty()), mask.ty())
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
