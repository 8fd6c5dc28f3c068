//! The last steps before code generation: the remaining primitives, and cleaning up.

use anyhow::Result;
use ferrule_binary::code::X86Level;

use super::prepare::Prepared;
use super::{atomics, estimate, turns, wide_masks};
use crate::llvm::{Builder, Machine, Module, Ordering, Type, Value};
use crate::lower::primitive;

const CLEAN_QUICK: &str = "function(mem2reg)";

const CLEAN: &str = "function(sroa,early-cse,jump-threading,simplifycfg,\
    instcombine<no-verify-fixpoint>,loop-mssa(licm),early-cse<memssa>,adce,simplifycfg)";

pub fn module(module: &Module, entry: Value, machine: &Machine, kernel: &Prepared) -> Result<()> {
    module.run_passes("always-inline,globaldce", None)?;
    module.functions().for_each(atomics::simplify);
    if let Some(width) = kernel.sub_group.filter(|_| kernel.takes_turns) {
        turns::schedule(module, entry, kernel.axes, width)?;
    }
    lower_primitives(module, kernel.level);
    let defined = || module.functions().filter(|function| !function.is_declaration());
    defined().for_each(|function| tune(function, kernel.level));
    module.verify()?;
    module.run_passes(if kernel.quick { CLEAN_QUICK } else { CLEAN }, Some(machine))?;
    for function in defined() {
        if kernel.level == X86Level::Avx512 {
            hide_store_masks(function);
        } else if !kernel.quick {
            wide_masks::widen_masks(function);
            function.run_passes("dce", None)?;
        }
    }
    Ok(())
}

fn tune(function: Value, level: X86Level) {
    function.set_string_attribute("prefer-vector-width", &(level.vector_bytes() * 8).to_string());
    // A frame larger than the guard page must not step over it.
    function.set_string_attribute("probe-stack", "inline-asm");
    function.set_string_attribute("frame-pointer", "none");
    function.remove_attribute("uwtable");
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

/// Given a mask with one constant lane and a truncated value, LLVM 22 stores that lane at its old,
/// wider size. Masks can become constant as late as instruction selection, so all are hidden from it.
fn hide_store_masks(function: Value) {
    for store in function.instructions() {
        if store.intrinsic().as_deref() == Some("masked.store")
            && store.operand(0).ty().scalar().bits() < 64
        {
            let (builder, mask) = (Builder::before(store), store.operand(2));
            let hide =
                |value: Value, rule| builder.inline_assembly("", rule, value.ty(), &[value], false);
            let hidden = if mask.ty().lanes() >= 8 {
                hide(mask, "=k,0")
            } else {
                // LLVM has no constraint for so short a mask.
                let bits = builder.bitcast(mask, Type::int(mask.ty().lanes()));
                let word = hide(builder.resize_unsigned(bits, Type::i32()), "=r,0");
                builder.bitcast(builder.resize_unsigned(word, bits.ty()), mask.ty())
            };
            store.set_operand(2, hidden);
        }
    }
}
