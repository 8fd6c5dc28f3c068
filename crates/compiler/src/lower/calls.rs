//! `keep-calls`: leaves large helpers as functions where inlining them all would make a kernel huge.
//!
//! Inlining copies a helper for each path of calls that leads to it, and the paths multiply with the depth:
//!
//! ```text
//! void f1(p) { f0(p); f0(p); }  ...  void f9(p) { f8(p); f8(p); }    =>    some calls stay, not 512 copies of f0
//! ```
//!
//! A helper that stays runs for one work-item at a time, and may reach any memory. It must not need to
//! know of work-items: ids, barriers, atomics, `volatile` accesses, `local` variables and the launch block
//! keep it, and all that call it, inlined.
//!
//! Needs: a program without recursion. Linear in the module.

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use super::inlining;
use crate::analysis::effects;
use crate::library::{primitive, space};
use crate::llvm::{Module, Opcode, Value};

/// A kernel of this many instructions takes some seconds to build. Below it, inlining gives faster code.
const MAX_INLINED_LENGTH: u64 = 50_000;

/// A call to a shorter helper would cost a good part of its time.
const MIN_KEPT_LENGTH: u64 = 500;

pub fn keep(module: &Module, entry: Value) -> Result<()> {
    let is_huge = || inlined_length(entry, |_, _| false) > MAX_INLINED_LENGTH;
    if !is_huge() {
        return Ok(());
    }
    // This drops the library's code for other targets, and the front end's loads and stores of variables.
    module.run_passes("function(lower-expect,sroa,simplifycfg)", None)?;
    if !is_huge() {
        return Ok(());
    }
    let bound = bound_to_work_items(module);
    inlined_length(entry, |function, length| {
        let stays = length >= MIN_KEPT_LENGTH
            && effects::is_program_function(function)
            && !bound.contains(&function)
            && function.users().len() > 1;
        if stays {
            inlining::keep_out_of_line(function);
            // Its own name might be one that the back end or the C library uses.
            function.set_name(&format!("helper.{}", function.name()));
        }
        stays
    });
    Ok(())
}

fn inlined_callee(instruction: Value) -> Option<Value> {
    instruction.callee().filter(|callee| callee.has_attribute("alwaysinline"))
}

/// The instructions of `entry` after inlining. `stays` gets each function with its length, callees first.
fn inlined_length(entry: Value, mut stays: impl FnMut(Value, u64) -> bool) -> u64 {
    let mut lengths = FxHashMap::<Value, u64>::default();
    let mut pending = vec![(entry, false)];
    while let Some((function, has_callees)) = pending.pop() {
        if has_callees {
            let each = |it| inlined_callee(it).map_or(1, |callee| lengths[&callee]);
            let length = function.instructions().into_iter().map(each).fold(0, u64::saturating_add);
            lengths.insert(function, if stays(function, length) { 1 } else { length });
        } else if let std::collections::hash_map::Entry::Vacant(unseen) = lengths.entry(function) {
            unseen.insert(1);
            pending.push((function, true));
            let callees = function.instructions().into_iter().filter_map(inlined_callee);
            pending.extend(callees.map(|callee| (callee, false)));
        }
    }
    lengths[&entry]
}

/// The functions that later passes must see as part of the kernel, with all that call them.
fn bound_to_work_items(module: &Module) -> FxHashSet<Value> {
    let is_primitive = |function: &Value| {
        function.is_declaration()
            && !function.is_intrinsic()
            && function.name() != primitive::ESTIMATE_RSQRT
    };
    let orders = |it: &Value| {
        it.is(Opcode::LLVMFence)
            || effects::address(*it).is_some() && (it.is_atomic() || it.is_volatile())
    };
    let mut pending: Vec<_> = module.functions().filter(is_primitive).collect();
    pending.extend(module.variables().filter(|it| it.ty().address_space() == space::LOCAL));
    pending.extend(module.functions().flat_map(Value::instructions).filter(orders));
    let mut bound = FxHashSet::default();
    while let Some(value) = pending.pop() {
        if value.is_instruction() {
            pending.push(value.block().function());
        } else if bound.insert(value) {
            pending.extend(value.users());
        }
    }
    bound
}
