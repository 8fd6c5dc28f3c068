//! Lets the sub-groups of a group wait for each other in loops, as `cl_khr_subgroups` promises.
//!
//! Regions run each sub-group up to the next barrier, so a loop that waits for a later sub-group would
//! never end. A kernel with such a loop is not cut into regions. Its barriers and those loops *pause*
//! instead, each sub-group is a coroutine, and the coroutines take turns.

use anyhow::{Context as _, Result};
use llvm_sys::core::{LLVMBuildArrayAlloca, LLVMTokenTypeInContext};
use rustc_hash::FxHashSet;

use super::analysis::{Graph, NodeId};
use super::driver::ENTRY;
use super::effects;
use super::prepare::axes::Axes;
use crate::llvm::{
    Builder, Context, IntPredicate, Linkage, Module, Opcode, RmwOp, Type, UNNAMED, Value, ffi,
};
use crate::lower::primitive;

/// Takes the [`State`] in which the sub-group stops.
pub const PAUSE: &str = "__ferrule_pause";

/// The parameters that follow a `GroupFn`'s in a coroutine: the sub-group's first slot, the room for its
/// frame, and its [`State`].
const FIRST_SLOT: u32 = 8;
const FRAME: u32 = 9;
const STATE: u32 = 10;

const COROUTINE: &str = "sub_group";
const FRAME_ALIGN: u32 = 128;

/// In each round, the sub-groups with the lowest state run.
#[derive(Clone, Copy)]
enum State {
    Waiting,
    AtBarrier,
    Done,
}

impl State {
    fn value(self) -> Value {
        Value::i32(self as u32)
    }
}

pub fn parameters() -> [Type; 3] {
    [Type::i64(), Type::ptr(0), Type::ptr(0)]
}

/// Emits `step` so that it runs only in the coroutine of the sub-group that starts at `slot`.
pub fn if_own(builder: &Builder, slot: Value, step: impl FnOnce()) {
    emit_if_equal(builder, slot, builder.block().function().param(FIRST_SLOT), step);
}

fn emit_if_equal(builder: &Builder, a: Value, b: Value, body: impl FnOnce()) {
    let [equal, after] = [(); 2].map(|()| builder.new_block());
    builder.cond_br(builder.icmp(IntPredicate::LLVMIntEQ, a, b), equal, after);
    builder.move_to_end(equal);
    body();
    builder.br(after);
    builder.move_to_end(after);
}

/// If the kernel has loops that wait, makes them and its barriers pause, and returns true.
pub fn insert_pauses(module: &Module, kernel: Value) -> bool {
    let Some(graph) = Graph::new(kernel) else { return false };
    let loops = (0..graph.nodes.len()).filter(|&node| graph.is_loop(node));
    let headers: Vec<_> = loops
        .filter(|&node| waits(&graph, node))
        .map(|node| graph.blocks[graph.nodes[node].head])
        .collect();
    if headers.is_empty() {
        return false;
    }
    let pause = module.declare(PAUSE, Type::function(Type::void(), &[Type::i32()]));
    pause.add_attribute("convergent");
    for header in headers {
        let first = header.instructions().find(|first| !first.is(Opcode::LLVMPHI));
        Builder::before(first.unwrap_or(header.terminator()))
            .call(pause, &[State::Waiting.value()]);
    }
    for barrier in module.calls_to(primitive::BARRIER) {
        Builder::before(barrier).call(pause, &[State::AtBarrier.value()]);
        barrier.erase();
    }
    true
}

/// Whether a loop keeps reading one place for another's write. One that retries a compare-and-swap
/// with what it has just read ends by itself.
fn waits(graph: &Graph, level: NodeId) -> bool {
    // Quick code keeps invariants in its loops. Taking too much for fixed costs only speed.
    let mut varying = FxHashSet::default();
    let inside = (0..graph.blocks.len())
        .filter(|&block| graph.loops_around(block).any(|around| around == level));
    for instruction in inside.flat_map(|block| graph.blocks[block].instructions()) {
        let may_change = instruction.is(Opcode::LLVMPHI)
            || effects::address(instruction).is_some() && effects::is_per_item(instruction);
        if may_change || instruction.operands().any(|operand| varying.contains(&operand)) {
            varying.insert(instruction);
        }
    }
    let is_fixed = |value: Value| !varying.contains(&value);
    let blocks = (0..graph.blocks.len()).filter(|&block| graph.nodes[block].level == Some(level));
    let mut polls = false;
    for access in blocks.flat_map(|block| graph.blocks[block].instructions()) {
        let is_poll = match access.opcode() {
            Some(Opcode::LLVMAtomicCmpXchg) if !is_fixed(access.operand(1)) => return false,
            Some(Opcode::LLVMAtomicRMW) => {
                access.rmw_op() != RmwOp::LLVMAtomicRMWBinOpAdd || access.operand(1).is_zero()
            }
            Some(Opcode::LLVMLoad | Opcode::LLVMAtomicCmpXchg) => access.is_atomic(),
            _ => false,
        };
        polls |= is_poll && access.is_used() && effects::address(access).is_some_and(is_fixed);
    }
    polls
}

/// `one_sub_group` is a `GroupFn` with the further [`parameters`]. Adds the kernel's real one.
pub fn schedule(module: &Module, one_sub_group: Value, axes: Axes, width: u32) -> Result<()> {
    make_coroutine(module, one_sub_group);
    module.run_passes("function(sroa),coro-early,cgscc(coro-split),coro-cleanup", None)?;
    let resume =
        module.function(&format!("{COROUTINE}.resume")).context("a sub-group never pauses")?;
    let frame_size = resume.param_number(0, "dereferenceable").context("a frame has no size")?;
    let frame_type = Type::i8().array(frame_size.next_multiple_of(FRAME_ALIGN.into()));

    let params = &one_sub_group.value_type().params()[..FIRST_SLOT as usize];
    let entry = module.add_function(ENTRY, Type::function(Type::void(), params));
    entry.add_attribute("nounwind");
    let builder = Builder::at_end(entry.append_block());
    let [columns, rows, planes] = axes.extents(&builder, entry.param(0));
    let items = builder.mul(builder.mul(columns, rows), planes);
    let count = builder.udiv(builder.add(items, Value::i32(width - 1)), Value::i32(width));
    let array = |ty: Type| {
        let start = ffi!(LLVMBuildArrayAlloca(builder.0, ty.0, count.0, UNNAMED));
        let (start, builder) = (Value(start).with_align(FRAME_ALIGN), &builder);
        move |index| builder.gep(ty, start, &[index])
    };
    let (frame, state) = (array(frame_type), array(Type::i32()));
    let lowest = builder.variable(Type::i32());

    builder.count(entry.param(3), entry.param(4), 1, |x| {
        builder.count(Value::i32(0), count, 1, |index| {
            let mut args: Vec<_> = entry.params().collect();
            args[3..5].copy_from_slice(&[x, builder.add(x, Value::i32(1))]);
            let first_slot =
                builder.resize_unsigned(builder.mul(index, Value::i32(width)), Type::i64());
            args.extend([first_slot, frame(index), state(index)]);
            builder.call(one_sub_group, &args);
        });

        let round = builder.new_block();
        builder.br(round);
        builder.move_to_end(round);
        builder.store(State::Done.value(), lowest);
        builder.count(Value::i32(0), count, 1, |index| {
            let both = [lowest, state(index)].map(|place| builder.load(Type::i32(), place));
            builder.store(builder.intrinsic("umin", &[Type::i32()], &both), lowest);
        });
        let lowest = builder.load(Type::i32(), lowest);
        let [run, end] = [(); 2].map(|()| builder.new_block());
        builder.cond_br(
            builder.icmp(IntPredicate::LLVMIntEQ, lowest, State::Done.value()),
            end,
            run,
        );
        builder.move_to_end(run);
        builder.count(Value::i32(0), count, 1, |index| {
            emit_if_equal(&builder, builder.load(Type::i32(), state(index)), lowest, || {
                builder.call(resume, &[frame(index)]);
            });
        });
        builder.br(round);
        builder.move_to_end(end);
    });
    builder.ret_void();
    one_sub_group.set_linkage(Linkage::LLVMInternalLinkage);
    Ok(())
}

/// Puts `function` into the form of LLVM's switched-resume coroutines. Its frame is never destroyed.
fn make_coroutine(module: &Module, function: Value) {
    function.set_name(COROUTINE);
    function.add_attribute("presplitcoroutine");
    // Other sub-groups use the same memory during a pause.
    (0..3).for_each(|index| function.remove_param_attribute(index, "noalias"));
    let returns = function.instructions().into_iter().filter(|last| last.is(Opcode::LLVMRet));
    let (null, none) =
        (Type::ptr(0).zero(), Type(ffi!(LLVMTokenTypeInContext(Context::raw()))).zero());

    let builder = Builder::at_start(function.entry());
    let id = builder.intrinsic("coro.id", &[], &[Value::i32(FRAME_ALIGN), null, null, null]);
    let handle = builder.intrinsic("coro.begin", &[], &[id, function.param(FRAME)]);
    let leave = builder.new_block();
    builder.move_to_end(leave);
    builder.intrinsic("coro.end", &[], &[handle, Value::bool(false), none]);
    builder.ret_void();

    for last in returns {
        builder.move_before(last);
        builder.store(State::Done.value(), function.param(STATE));
        builder.br(leave);
        last.erase();
    }
    for pause in module.calls_to(PAUSE) {
        let after = pause.block();
        let jump = after.split_before(pause).terminator();
        builder.move_before(jump);
        builder.store(pause.operand(0), function.param(STATE));
        let outcome = builder.intrinsic("coro.suspend", &[], &[none, Value::bool(false)]);
        builder.switch(outcome, leave).add_case(Type::i8().zero(), after);
        jump.erase();
        pause.erase();
    }
}
