//! Runs a suspendable kernel to its end within one launch, so that the CPU device can test suspension.
//!
//! In each *round*, every work-item is resumed and runs to its next poll, meeting or barrier, where it
//! always stops. Between rounds, the group finds its lowest positions, and so who may pass:
//!
//! ```text
//!                     do {
//! kernel body    =>       if (position != ENDED) resume the body until it stops or ends;
//!                         may_pass = position == the lowest in the sub-group, or at a barrier in the group;
//!                     } while (the lowest position in the group != ENDED);
//! ```
//!
//! Needs: a lowered kernel. It runs the other steps of suspension itself, and its cost is theirs.

use std::mem::offset_of;

use anyhow::Result;
use ferrule_binary::abi::{LaunchHeader, MAX_GROUP_SIZE};

use super::frame::{self, Frame};
use super::points::{self, Cause};
use super::polls::Planner;
use super::reconvergence::{self, AT_BARRIER, STOPPED};
use super::{BARRIER_ANY, IS_DUE, LOOP, MEET, call};
use crate::library::primitive::{BARRIER, LOCAL_ID};
use crate::library::space;
use crate::llvm::{
    Builder, IntPredicate::*, Machine, Module, Opcode, Ordering, RmwOp, Type, Value,
};
use crate::lower::{declare_id, read_block};

/// The position of a work-item that has returned.
const ENDED: u32 = u32::MAX;

pub fn emulate(
    module: &Module,
    function: Value,
    sub_group_width: u32,
    machine: Option<&Machine>,
) -> Result<()> {
    let planner = Planner { module, id_ends: &|_| None, is_eager: true, polls_at_barriers: false };
    let polls = planner.plan(function)?.polls;
    if !polls.is_empty() {
        reconvergence::arrange(module, function);
        points::insert(module, function, &polls);
    }
    module.calls_to(LOOP).into_iter().for_each(Value::erase);
    if polls.is_empty() {
        return Ok(());
    }

    // A variable's content must outlast the rounds, and its address must be known in all of them.
    let (builder, original) = Builder::cut_before(function.entry().first_non_phi());
    for instruction in function.instructions() {
        if instruction.is(Opcode::LLVMAlloca) {
            builder.take(instruction);
        } else if instruction.intrinsic().is_some_and(|name| name.starts_with("lifetime.")) {
            instruction.erase();
        }
    }
    let jump = builder.br(original);
    let frame = Frame::new(function, module.layout());
    jump.erase();
    let base = builder.variable(Type::i8().array(frame.bytes)).with_align(frame::ALIGN);
    let [position, may_pass] = [Type::i32(), Type::i1()].map(|ty| builder.variable(ty));
    let [round, dispatch, between, end] = [(); 4].map(|()| builder.new_block());
    builder.store(Value::i32(0), base);
    builder.store(Value::i32(STOPPED), position);
    builder.store(Value::bool(false), may_pass);
    builder.br(round);

    for ret in function.instructions().into_iter().filter(|it| it.is(Opcode::LLVMRet)) {
        let builder = Builder::before(ret);
        builder.store(Value::i32(ENDED), position);
        builder.br(between);
        ret.erase();
    }
    let resumed = frame.save(base, |builder, cause| {
        if cause == Cause::Poll {
            builder.store(Value::i32(STOPPED), position);
        }
        builder.br(between);
    });
    builder.move_to_end(round);
    let has_ended = builder.icmp(LLVMIntEQ, builder.load(Type::i32(), position), Value::i32(ENDED));
    builder.cond_br(has_ended, between, dispatch);
    builder.move_to_end(dispatch);
    frame.restore(&builder, base, &resumed, original);

    // Notes where the work-item waits, and gives whether the last round let it pass.
    let wait = |builder: &Builder, at: Value| {
        let passes = builder.load(Type::i1(), may_pass);
        builder.store(Value::bool(false), may_pass);
        builder.store(at, position);
        passes
    };
    module.calls_to(IS_DUE).into_iter().for_each(|call| call.replace(Value::bool(true)));
    for call in module.calls_to(MEET) {
        let (builder, at) = (Builder::before(call), call.operand(0));
        // The meeting before a barrier needs a position of its own, below that of the barrier.
        let at = if at == Value::i32(AT_BARRIER) { Value::i32(AT_BARRIER - 1) } else { at };
        call.replace(builder.resize_unsigned(wait(&builder, at), Type::i32()));
    }
    for call in module.calls_to(BARRIER_ANY) {
        let builder = Builder::before(call);
        call.replace(builder.not(wait(&builder, Value::i32(AT_BARRIER))));
    }

    builder.move_to_end(between);
    let own = builder.load(Type::i32(), position);
    let [in_group, in_sub_group] = lowest(module, &builder, own, sub_group_width);
    let at_barrier = builder.icmp(LLVMIntEQ, own, Value::i32(AT_BARRIER));
    let is_lowest =
        builder.icmp(LLVMIntEQ, own, builder.select(at_barrier, in_group, in_sub_group));
    builder
        .store(builder.and(is_lowest, builder.icmp(LLVMIntNE, own, Value::i32(STOPPED))), may_pass);
    builder.cond_br(builder.icmp(LLVMIntEQ, in_group, Value::i32(ENDED)), end, round);
    builder.move_to_end(end);
    builder.ret_void();
    // With every poll taken, the rounds are the only loop that is left.
    function.run_passes("mem2reg,sccp,simplifycfg", machine)?;
    module.verify()
}

/// The lowest position in the group, and that in the sub-group.
fn lowest(module: &Module, builder: &Builder, own: Value, sub_group_width: u32) -> [Value; 2] {
    let ty = Type::i32().array((1 + MAX_GROUP_SIZE / sub_group_width).into());
    let table = module.add_variable("positions", ty, space::LOCAL).with_align(4);
    table.set_initializer(ty.undef());
    let block = builder.block().function().param(0);
    let item = (0..3).rev().fold(Value::i32(0), |outer, axis| {
        let size = (offset_of!(LaunchHeader, local_size) + 4 * axis) as u32;
        let id = builder.call(declare_id(module, LOCAL_ID[axis]), &[]);
        builder.add(builder.mul(outer, read_block(builder, block, size, Type::i32())), id)
    });
    let sub_group = builder.add(builder.udiv(item, Value::i32(sub_group_width)), Value::i32(1));
    let places = [Value::i32(0), sub_group].map(|index| builder.gep(Type::i32(), table, &[index]));
    let barrier = || call(module, builder, BARRIER, Type::void(), &[]);
    let lane = builder.urem(item, Value::i32(sub_group_width));
    for (place, index) in places.into_iter().zip([item, lane]) {
        builder.when(builder.icmp(LLVMIntEQ, index, Value::i32(0)), || {
            _ = builder.store(Value::i32(ENDED), place)
        });
    }
    barrier();
    for place in places {
        builder.atomic_rmw(
            RmwOp::LLVMAtomicRMWBinOpUMin,
            place,
            own,
            Ordering::LLVMAtomicOrderingMonotonic,
        );
    }
    barrier();
    let found = places.map(|place| builder.load(Type::i32(), place));
    barrier();
    found
}
