//! Lets the work-items of a group wait for each other in loops.
//!
//! Regions run each work-item up to the next barrier, so a loop that waits for a later one would never
//! end. A kernel with such a loop is not cut into regions. Its barriers and those loops pause instead,
//! and the work-items become coroutines that are resumed in rounds. In a kernel that calls sub-group
//! functions, each sub-group is one coroutine.
//!
//! ```text
//! while (!*flag) {}    =>    for (n = 1; !*flag; n++) if (n % 16 == 0) pause(Waiting);
//! barrier(...);              pause(AtBarrier);
//! ```
//!
//! Needs: control flow, roots, waits, liveness. Linear in the kernel for each pause.

use anyhow::{Context as _, Result};
use ferrule_binary::abi::MAX_GROUP_SIZE;
use rustc_hash::FxHashMap;

use crate::analysis::{Graph, NodeId, live_values, waits};
use crate::cpu::emit::group_loops::ENTRY;
use crate::cpu::kernel::{Approach, Kernel};
use crate::cpu::plan::ScalarReason;
use crate::cpu::tuning::ITERATIONS_BETWEEN_PAUSES;
use crate::library::primitive;
use crate::llvm::{Builder, IntPredicate, Linkage, Module, Opcode, Type, Value};
use crate::lower::canonical_graph;

/// How a kernel's work-items run as coroutines.
#[derive(Clone, Copy)]
pub struct Coroutines {
    /// The work-items of one coroutine.
    pub width: u32,
    pub reason: ScalarReason,
}

/// Takes the [`State`] in which the coroutine stops.
pub const PAUSE: &str = "__ferrule_pause";

/// The parameters that follow a `GroupFn`'s in a coroutine: its first slot, the room for its
/// frame, and its [`State`].
const FIRST_SLOT: u32 = 8;
const FRAME: u32 = 9;
const STATE: u32 = 10;

const COROUTINE: &str = "coroutine";
const FRAME_ALIGN: u32 = 64;

/// In each round, the coroutines with the lowest state run.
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

/// The slot of the first work-item that the coroutine runs.
pub fn first_slot(coroutine: Value) -> Value {
    coroutine.param(FIRST_SLOT)
}

/// Decides whether the kernel needs coroutines, and if so marks where they pause.
pub fn insert_pauses(kernel: &mut Kernel) -> Result<()> {
    let graph = canonical_graph(kernel.function())?;
    let waits = waits::find(&graph, &kernel.roots(), kernel.lowered.assumptions.disjoint());
    kernel.found.groups_wait = waits.iter().any(|wait| wait.spans_groups);
    let loops: Vec<_> = waits.iter().filter(|it| !it.has_barrier).map(|it| it.loop_id).collect();
    let reason = match kernel.approach {
        _ if !loops.is_empty() => ScalarReason::Waits,
        Approach::Coroutines => ScalarReason::DivergentBarriers,
        _ => return Ok(()),
    };
    pause_in(&kernel.lowered.module, &graph, &loops);
    kernel.found.coroutines =
        Some(Coroutines { width: kernel.found.sub_group.unwrap_or(1), reason });
    Ok(())
}

/// Makes the kernel's barriers pause, and the `loops` of its canonical graph.
fn pause_in(module: &Module, graph: &Graph, loops: &[NodeId]) {
    let pause = module.declare(PAUSE, Type::function(Type::void(), &[Type::i32()]));
    pause.add_attribute("convergent");
    let ends =
        |&loop_id: &NodeId| (graph.header(loop_id), graph.blocks[graph.nodes[loop_id].latches[0]]);
    for (header, latch) in loops.iter().map(ends).collect::<Vec<_>>() {
        let iterations = Builder::at_start(header).phi(Type::i32());
        let (builder, _) = Builder::cut_before(header.first_non_phi());
        let next = builder.add(iterations, Value::i32(1));
        for from in builder.block().predecessors() {
            iterations.add_incoming(if from == latch { next } else { Value::i32(0) }, from);
        }
        let phase = builder.urem(next, Value::i32(ITERATIONS_BETWEEN_PAUSES));
        builder.when(builder.icmp(IntPredicate::LLVMIntEQ, phase, Value::i32(0)), || {
            builder.call(pause, &[State::Waiting.value()]);
        });
        builder.br(header);
    }
    for barrier in module.calls_to(primitive::BARRIER) {
        Builder::before(barrier).call(pause, &[State::AtBarrier.value()]);
        barrier.erase();
    }
}

/// Makes the emitted function, which runs one coroutine and has the further [`parameters`], one that
/// can pause. Adds the kernel's real `GroupFn`, which keeps the coroutines' frames in private memory.
pub fn split(kernel: &mut Kernel) -> Result<()> {
    let (module, found) = (&kernel.lowered.module, &mut kernel.found);
    let coroutine = module.function(ENTRY).context("the kernel has no entry")?;
    let width = found.coroutines.map_or(1, |it| it.width);
    coroutine.run_passes("sroa", None)?;
    copy_live_values(module, coroutine);
    make_coroutine(module, coroutine);
    module.run_passes("function(mem2reg),coro-early,cgscc(coro-split),coro-cleanup", None)?;
    // There is none if the optimiser has found that no loop runs long enough to pause.
    let resume = module.function(&format!("{COROUTINE}.resume"));
    let frame_size = resume.map_or(Some(1), |resume| resume.param_number(0, "dereferenceable"));
    let frame_size =
        frame_size.context("a frame has no size")?.next_multiple_of(FRAME_ALIGN.into());
    // There are at least as many slots as work-items, and as `SLOT_ALIGN`, which is half the widest
    // sub-group. So twice a slot's share covers a last sub-group that is short.
    let share = (2 * frame_size).div_ceil(width.into()).min(frame_size);
    let frames = found.memory.reserve(share, share, FRAME_ALIGN.into());

    let params = &coroutine.value_type().params()[..FIRST_SLOT as usize];
    let entry = module.add_function(ENTRY, Type::function(Type::void(), params));
    entry.add_attribute("nounwind");
    let builder = Builder::at_end(entry.append_block());
    let [columns, rows, planes] = found.axes.extents(&builder, entry.param(0));
    let items = builder.mul(builder.mul(columns, rows), planes);
    let count = builder.udiv(builder.add(items, Value::i32(width - 1)), Value::i32(width));
    let slots = builder.resize_unsigned(entry.param(7), Type::i64());
    let frames = frames.first(&builder, found.memory.start(&builder, entry.param(2)), slots);
    let states = builder.variable(Type::i32().array(MAX_GROUP_SIZE.into()));
    let frame = |index| builder.gep(Type::i8().array(frame_size), frames, &[index]);
    let state = |index| builder.gep(Type::i32(), states, &[index]);
    let lowest = builder.variable(Type::i32());

    builder.count(entry.param(3), entry.param(4), 1, |x| {
        builder.count(Value::i32(0), count, 1, |index| {
            let mut args: Vec<_> = entry.params().collect();
            args[3] = x;
            let first_slot =
                builder.resize_unsigned(builder.mul(index, Value::i32(width)), Type::i64());
            args.extend([first_slot, frame(index), state(index)]);
            builder.call(coroutine, &args);
        });

        let Some(resume) = resume else { return };
        let round = builder.new_block();
        builder.br(round);
        builder.move_to_end(round);
        builder.store(State::Done.value(), lowest);
        builder.count(Value::i32(0), count, 1, |index| {
            let both = [lowest, state(index)].map(|address| builder.load(Type::i32(), address));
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
            let own = builder.load(Type::i32(), state(index));
            builder.when(builder.icmp(IntPredicate::LLVMIntEQ, own, lowest), || {
                builder.call(resume, &[frame(index)]);
            });
        });
        builder.br(round);
        builder.move_to_end(end);
    });
    builder.ret_void();
    // Most work-items end without a pause, and then cost little more than in a plain loop.
    coroutine.set_linkage(Linkage::LLVMInternalLinkage);
    coroutine.add_attribute("alwaysinline");
    module.run_passes("always-inline,globaldce", None)
}

/// LLVM keeps a value that lives across a pause in the frame from its definition on, which slows the
/// iterations that do not pause. So each pause gets copies, which stand for the values after it.
fn copy_live_values(module: &Module, function: Value) {
    let pauses = module.calls_to(PAUSE);
    pauses.iter().for_each(|&pause| _ = pause.block().split_before(pause));
    let starts: Vec<_> = pauses.iter().map(|pause| pause.block()).collect();
    let values = function.params().chain(function.instructions());
    let values: Vec<_> = values.filter(|value| !value.is(Opcode::LLVMAlloca)).collect();
    let mut variables = FxHashMap::default();
    for (pause, live) in pauses.into_iter().zip(live_values(function, &values, &starts)) {
        for value in live {
            let variable = *variables.entry(value).or_insert_with(|| function.demote(value));
            let builder = Builder::before(pause);
            builder.store(builder.freeze(builder.load(value.ty(), variable)), variable);
        }
    }
}

/// Puts `function` into the form of LLVM's switched-resume coroutines. Its frame is never destroyed.
fn make_coroutine(module: &Module, function: Value) {
    function.set_name(COROUTINE);
    function.add_attribute("presplitcoroutine");
    // Other coroutines use the same memory during a pause.
    (0..3).for_each(|index| function.remove_param_attribute(index, "noalias"));
    let returns = function.instructions().into_iter().filter(|last| last.is(Opcode::LLVMRet));
    let (null, none) = (Type::ptr(0).zero(), Type::token().zero());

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
