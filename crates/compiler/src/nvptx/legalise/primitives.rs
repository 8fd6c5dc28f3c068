//! Replaces the primitives of `builtins/primitives.h` with NVVM intrinsics, in three steps.
//!
//! ```text
//! lower-primitives    __ferrule_local_id_x()     =>    %tid.x
//! reconverge-lanes    __ferrule_shuffle(x, i)    =>    shfl.sync.idx x, i, 31, lanes
//! lower-waits         __ferrule_barrier()        =>    barrier.sync 0
//! ```
//!
//! The first runs before LLVM's optimiser. The others wait until [`suspend`](crate::suspend) has seen the
//! calls, and has said which lanes take part in each.
//!
//! Needs: an inlined kernel. Linear in the number of calls.

use crate::library::primitive::*;
use crate::llvm::{Builder, IntPredicate, Module, Type, Value};
use crate::nvptx::assemble::cycles::MARK;
use crate::nvptx::target::{AXES, Gpu, WARP_SIZE};
use crate::suspend::reconvergence::STOPPED;
use crate::suspend::{BARRIER_ANY, LOOP, MEET};

fn replace(module: &Module, name: &str, make: impl Fn(&Builder, Value) -> Value) {
    for call in module.calls_to(name) {
        let result = make(&Builder::before(call), call);
        if call.ty().is_void() { call.erase() } else { call.replace(result) }
    }
}

fn nvvm(builder: &Builder, name: &str, args: &[Value]) -> Value {
    builder.intrinsic(&format!("nvvm.{name}"), &[], args)
}

/// Replaces the primitives that involve one thread alone.
pub fn define(module: &Module) {
    for (index, axis) in AXES.into_iter().enumerate() {
        for (name, register) in [(LOCAL_ID[index], "tid"), (GROUP_ID[index], "ctaid")] {
            replace(module, name, |builder, call| {
                let id = nvvm(builder, &format!("read.ptx.sreg.{register}.{axis}"), &[]);
                id.copy_result_range(call);
                id
            });
        }
    }
    for (name, intrinsic) in [
        (LANE, "read.ptx.sreg.laneid"),
        (CLOCK, "read.ptx.sreg.clock64"),
        (FENCE_GROUP, "membar.cta"),
        (FENCE_DEVICE, "membar.gl"),
        (FENCE_SYSTEM, "membar.sys"),
        (IS_LOCAL, "isspacep.shared"),
        (IS_PRIVATE, "isspacep.local"),
        (ESTIMATE_RSQRT, "rsqrt.approx.ftz.f"),
    ] {
        replace(module, name, |builder, call| {
            nvvm(builder, intrinsic, &call.args().collect::<Vec<_>>())
        });
    }
    [BALLOT, SHUFFLE]
        .into_iter()
        .filter_map(|name| module.function(name))
        .for_each(Value::mark_self_contained);
}

/// Replaces sub-group functions. [`arrange`](crate::suspend::reconvergence::arrange) gives each call with its
/// mask of lanes. Those have just left a meeting together, and so are sure to come.
pub fn define_exchanges(exchanges: Vec<(Value, Value)>) {
    for (call, lanes) in exchanges {
        let builder = Builder::before(call);
        match call.callee().expect("a primitive").name().as_str() {
            BALLOT => {
                call.replace_uses(nvvm(&builder, "vote.ballot.sync", &[lanes, call.operand(0)]))
            }
            SHUFFLE => {
                let args = [lanes, call.operand(0), call.operand(1), Value::i32(WARP_SIZE - 1)];
                call.replace_uses(nvvm(&builder, "shfl.sync.idx.i32", &args));
            }
            SUB_GROUP_BARRIER => _ = nvvm(&builder, "bar.warp.sync", &[lanes]),
            _ => {}
        }
        call.erase();
    }
}

/// Replaces barriers, meetings and the marks of loops. The barriers are PTX's unaligned ones: any two match
/// each other wherever they stand, and they count a thread that has ended as arrived.
pub fn define_waits(module: &Module, gpu: Gpu) {
    let mark = |builder: &Builder, text: &str| {
        builder.inline_assembly(&format!("{MARK}{text}"), "", Type::void(), &[], true)
    };
    replace(module, LOOP, |builder, call| match call.operand(0).as_uint() {
        Some(0) | None => mark(builder, "polled"),
        Some(passes) => mark(builder, &format!("at most {passes} passes")),
    });
    replace(module, BARRIER, |builder, _| nvvm(builder, "barrier.cta.sync.all", &[Value::i32(0)]));
    replace(module, BARRIER_ANY, |builder, call| {
        nvvm(builder, "barrier.cta.red.or.all", &[Value::i32(0), call.operand(0)])
    });
    for call in module.calls_to(MEET) {
        let ((builder, rest), all) = (Builder::cut_before(call), Value::i32(u32::MAX));
        let again = builder.new_block();
        builder.br(again);
        builder.move_to_end(again);
        mark(&builder, "other lanes go on in each pass");
        let lowest = match gpu.has_reductions() {
            true => nvvm(&builder, "redux.sync.umin", &[call.operand(0), all]),
            false => search_lowest(&builder, call.operand(0)),
        };
        let is = |position| builder.icmp(IntPredicate::LLVMIntEQ, lowest, position);
        let (is_own, has_stopped) = (is(call.operand(0)), is(Value::i32(STOPPED)));
        let lanes = nvvm(&builder, "vote.ballot.sync", &[all, is_own]);
        let lanes = builder.select(has_stopped, Value::i32(0), lanes);
        builder.likely_br(builder.or(is_own, has_stopped), rest, again);
        call.replace(lanes);
    }
}

/// The least value of the lanes that have not ended. They all take the same passes, one if they agree.
fn search_lowest(builder: &Builder, value: Value) -> Value {
    let (all, last_lane) = (Value::i32(u32::MAX), Value::i32(WARP_SIZE - 1));
    let live = nvvm(builder, "vote.ballot.sync", &[all, Value::bool(true)]);
    let (before, [search, found]) = (builder.block(), [(); 2].map(|()| builder.new_block()));
    builder.br(search);
    builder.move_to_end(search);
    let candidates = builder.phi(Type::i32());
    let above = builder.intrinsic("ctlz", &[Type::i32()], &[candidates, Value::bool(true)]);
    let lane = builder.sub(last_lane, above);
    let guess = nvvm(builder, "shfl.sync.idx.i32", &[all, value, lane, last_lane]);
    let is_lower = builder.icmp(IntPredicate::LLVMIntULT, value, guess);
    let lower = nvvm(builder, "vote.ballot.sync", &[all, is_lower]);
    candidates.add_incoming(live, before);
    candidates.add_incoming(lower, search);
    builder.likely_br(builder.icmp(IntPredicate::LLVMIntEQ, lower, Value::i32(0)), found, search);
    builder.move_to_end(found);
    guess
}
