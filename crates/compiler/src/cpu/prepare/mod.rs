//! Rewrites a lowered kernel so that all its memory and ids come from [`Place`](crate::cpu::parameters::Place)s.

pub mod atomics;
pub mod axes;
mod copies;
mod direction;
mod local;
pub mod private;
mod spaces;
mod streaming;
mod unroll;

use anyhow::Result;
use ferrule_binary::abi::MAX_ALIGN;
use ferrule_binary::isa::x86::Level as X86Level;
use ferrule_binary::program::KernelInfo;

use self::axes::Axes;
use self::private::PrivateMemory;
pub use self::streaming::STREAMS;
use crate::analysis::uniformity::Premises;
use crate::analysis::{Root, Roots, waits};
use crate::cpu::coroutines::{self, Turns};
use crate::cpu::plan::step;
use crate::llvm::{Builder, Machine, Opcode, Type, Value};
use crate::lower::{self, Lowered, canonical_graph, primitive};

const LONG_ROW: u32 = 1024;

/// What the later stages need to know of a kernel.
pub struct Prepared {
    pub level: X86Level,
    pub quick: bool,
    pub premises: Premises,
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
    /// Is set if work-items run as coroutines; see [`turns`].
    pub turns: Option<Turns>,
    /// Whether a group may wait for another.
    pub groups_wait: bool,
    pub static_local_bytes: u64,
    pub memory: PrivateMemory,
}

/// With `pauses_at_barriers`, work-items take turns even if none waits in a loop.
pub fn kernel(
    lowered: &mut Lowered,
    info: &KernelInfo,
    machine: &Machine,
    level: X86Level,
    sub_group_width: u32,
    pauses_at_barriers: bool,
) -> Result<Prepared> {
    let (module, function, is_flat) = (&lowered.module, lowered.function, lowered.is_flat);
    let assumptions = &mut lowered.assumptions;
    let variant = assumptions.offered();
    if !variant.quick {
        unroll::free_arrays(function, module.layout(), machine)?;
    }
    module.functions().for_each(lower::nan::expand);
    drop_hints(function);
    let sub_group = primitive::any_called(module, &primitive::SUB_GROUP).then_some(sub_group_width);
    let (mut reason, mut groups_wait) = (None, false);
    if lowered.may_wait || pauses_at_barriers {
        let graph = canonical_graph(function)?;
        let roots = Roots::new(function, info, module.layout());
        let waits = waits::find(&graph, &roots, assumptions.disjoint());
        groups_wait = waits.iter().any(|wait| wait.spans_groups);
        let loops: Vec<_> =
            waits.iter().filter(|it| !it.has_barrier).map(|it| it.loop_id).collect();
        reason = match loops.is_empty() {
            false => Some("work-items may wait for each other in a loop"),
            true => pauses_at_barriers.then_some("many barriers may be skipped by some work-items"),
        };
        if reason.is_some() {
            coroutines::insert_pauses(module, &graph, &loops);
        }
    }
    let turns = reason.map(|reason| Turns { width: sub_group.unwrap_or(1), reason });
    spaces::answer_space_queries(module, function, info.block_size);
    if !variant.quick {
        copies::expand_small_copies(function);
    }
    let roots = Roots::new(function, info, module.layout());
    forget_unknown_bounds(function, &roots);
    let streams = streaming::mark_streaming_stores(function, module.layout(), &roots, assumptions);
    if turns.is_none() {
        atomics::mark_deferred(module, function, &roots, assumptions);
    }
    atomics::mark_local(function);

    let mut memory = PrivateMemory::default();
    memory.adopt_variables(module, function, !variant.quick);
    forget_alignment(function);
    let static_local_bytes = local::place_local_variables(module, function);
    let premises = Premises { layout: module.layout(), narrow: variant.narrow, has_rows: true };
    let leading = match variant.quick || sub_group.is_some() || turns.is_some() || groups_wait {
        true => 0,
        false => direction::choose(lowered, level, premises)?,
    };
    let lanes = step::native_width(level);
    let axes = match turns {
        Some(_) => Axes::linear(&mut lowered.assumptions),
        None => Axes::choose(&mut lowered.assumptions, leading, is_flat, sub_group, lanes),
    };
    axes.apply(module, function, is_flat);

    let row_length = direction::range_extent(lowered, leading);
    Ok(Prepared {
        level,
        quick: variant.quick,
        premises,
        block_size: info.block_size,
        axes,
        is_flat,
        has_long_rows: is_flat && row_length.is_some_and(|length| length >= LONG_ROW),
        streams,
        sub_group,
        turns,
        groups_wait,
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
        } else if crate::analysis::effects::address(instruction).is_some() {
            instruction.set_metadata("alias.scope", None);
            instruction.set_metadata("noalias", None);
        }
    }
}

/// Host pointers often lack their type's alignment, and aligned vector moves would trap on them.
fn forget_alignment(function: Value) {
    for instruction in function.instructions() {
        if crate::analysis::effects::address(instruction).is_some() && !instruction.is_atomic() {
            instruction.with_align(instruction.align().min(8));
        } else if instruction.intrinsic().is_some_and(|name| name.starts_with("mem")) {
            (0..2).for_each(|index| instruction.remove_param_attribute(index, "align"));
        }
    }
}

/// An offset that is `inbounds` is taken to fit an int, since the launch's allocations are small. That
/// is not known of memory that the kernel finds by itself, such as the host's.
fn forget_unknown_bounds(function: Value, roots: &Roots) {
    let offsets = function.instructions().into_iter().filter(|it| it.is(Opcode::LLVMGetElementPtr));
    offsets.filter(|&gep| roots.of(gep) == Root::Unknown).for_each(Value::forget_bounds);
}

/// The next multiple of `align` from the start of a memory, which the runtime aligns to [`MAX_ALIGN`].
fn align_up(builder: &Builder, start: Value, align: u64) -> Value {
    if align <= MAX_ALIGN.into() {
        return start;
    }
    let missing = builder.sub(Value::i64(0), builder.pointer_cast(start, Type::i64()));
    builder.gep_in_bounds(Type::i8(), start, &[builder.and(missing, Value::i64(align as i64 - 1))])
}
