//! Rewrites a lowered kernel so that all its memory and ids come from [`Place`](super::place::Place)s.

pub mod axes;
mod copies;
mod direction;
mod local;
pub mod private;
mod spaces;
mod streaming;
mod unroll;

use anyhow::Result;
use ferrule_binary::code::X86Level;
use ferrule_binary::program::KernelInfo;

use self::axes::Axes;
use self::private::PrivateMemory;
use super::analysis::Setting;
use super::{atomics, plan, turns};
use crate::llvm::{Machine, Value};
use crate::lower::{Lowered, primitive};

const LONG_ROW: u32 = 1024;

/// What the later stages need to know of a kernel.
pub struct Prepared {
    pub level: X86Level,
    pub quick: bool,
    pub setting: Setting,
    pub block_size: u32,
    pub axes: Axes,
    /// See [`Lowered::is_flat`].
    pub is_flat: bool,
    /// Whether one loop runs through many lines of memory.
    pub has_long_rows: bool,
    /// Whether stores may bypass the cache.
    pub streams: bool,
    /// The width of sub-groups, if the kernel uses them.
    pub sub_group: Option<u32>,
    /// Whether sub-groups run as coroutines; see [`turns`].
    pub takes_turns: bool,
    pub static_local_bytes: u64,
    pub memory: PrivateMemory,
}

pub fn kernel(
    lowered: &mut Lowered,
    info: &KernelInfo,
    machine: &Machine,
    level: X86Level,
    sub_group_width: u32,
) -> Result<Prepared> {
    let (module, function, is_flat) = (&lowered.module, lowered.function, lowered.is_flat);
    let assumptions = &mut lowered.assumptions;
    let variant = assumptions.offered();
    if !variant.quick {
        unroll::free_arrays(function, module.layout(), machine)?;
    }
    let sub_group = primitive::any_called(module, &primitive::SUB_GROUP).then_some(sub_group_width);
    let takes_turns = sub_group.is_some() && turns::insert_pauses(module, function);
    drop_hints(function);
    spaces::answer_space_queries(module, function, info.block_size);
    if !variant.quick {
        copies::expand_small_copies(function);
    }
    let streams = streaming::mark_streaming_stores(function, module.layout(), assumptions);
    atomics::mark_local(function);
    atomics::mark_deferred(module, function, assumptions);

    let mut memory = PrivateMemory::default();
    memory.adopt_variables(module, function, !variant.quick);
    forget_alignment(function);
    let static_local_bytes = local::place_local_variables(module, function);
    let setting = Setting { layout: module.layout(), narrow: variant.narrow, has_rows: true };
    let leading = match variant.quick || sub_group.is_some() {
        true => 0,
        false => direction::choose(lowered, level, setting)?,
    };
    let lanes = plan::native_width(level);
    let axes = Axes::choose(&mut lowered.assumptions, leading, is_flat, sub_group, lanes);
    axes.apply(module, function, is_flat);

    let row_length = direction::range_extent(lowered, leading);
    Ok(Prepared {
        level,
        quick: variant.quick,
        setting,
        block_size: info.block_size,
        axes,
        is_flat,
        has_long_rows: is_flat && row_length.is_some_and(|length| length >= LONG_ROW),
        streams,
        sub_group,
        takes_turns,
        static_local_bytes,
        memory,
    })
}

/// Removes hints that describe one work-item's run, and would be wrong or in the way for many.
fn drop_hints(function: Value) {
    for instruction in function.instructions() {
        let is_hint = instruction.intrinsic().is_some_and(|name| {
            ["lifetime.", "assume", "experimental.noalias", "prefetch", "donothing"]
                .iter()
                .any(|prefix| name.starts_with(prefix))
        });
        if is_hint {
            instruction.erase();
        } else if super::effects::address(instruction).is_some() {
            instruction.set_metadata("alias.scope", None);
            instruction.set_metadata("noalias", None);
        }
    }
}

/// Host pointers often lack their type's alignment, and aligned vector moves would trap on them.
fn forget_alignment(function: Value) {
    for instruction in function.instructions() {
        if super::effects::address(instruction).is_some() && !instruction.is_atomic() {
            instruction.with_align(instruction.align().min(8));
        } else if instruction.intrinsic().is_some_and(|name| name.starts_with("mem")) {
            (0..2).for_each(|index| instruction.remove_param_attribute(index, "align"));
        }
    }
}
