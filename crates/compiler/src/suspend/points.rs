//! Adds the suspension points.
//!
//! A point is a call of [`SUSPEND`] in a block of its own, which returns when the work-item is resumed.
//! After a poll the work-item goes on. After a meeting or a barrier it waits again.

use super::{BARRIER_ANY, IS_DUE, MEET, SUSPEND, call};
use crate::library::primitive::BARRIER;
use crate::llvm::{Block, Builder, IntPredicate, Module, Type, Value};

/// Why a work-item stops, which tells who knows of it already.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Cause {
    /// Nobody else knows.
    Poll,
    /// Its sub-group knows.
    Meeting,
    /// Its group knows.
    Barrier,
}

impl Cause {
    pub const ALL: [Self; 3] = [Self::Poll, Self::Meeting, Self::Barrier];
}

/// `polls` are those of a [`Plan`](super::loops::Plan), and there is at least one.
pub fn insert(module: &Module, function: Value, polls: &[Value]) {
    let is_due = |builder: &Builder| call(module, builder, IS_DUE, Type::i1(), &[]);
    // Leaves for the point if `goes_on` is false. Returns the point's block.
    let branch = |builder: &Builder, goes_on: Value, rest: Block, cause: Cause, resumed: Block| {
        let point = builder.new_block();
        builder.likely_br(goes_on, rest, point);
        builder.move_to_end(point);
        call(module, builder, SUSPEND, Type::void(), &[Value::i32(cause as u32)]);
        builder.br(resumed);
        point
    };
    // Gives a call a block of its own, which can be entered again.
    let isolate = |builder: &Builder| {
        let again = builder.new_block();
        builder.br(again);
        builder.move_to_end(again);
        again
    };
    // A whole sub-group arrives at a barrier together, so only a lane that polls alone misses a meeting.
    let lanes_stop_alone = polls.iter().any(|&poll| !poll.is_call_to(&[BARRIER]));

    for instruction in function.instructions() {
        if instruction.is_call_to(&[BARRIER]) {
            let (builder, rest) = Builder::cut_before(instruction);
            let due =
                if polls.contains(&instruction) { is_due(&builder) } else { Value::bool(false) };
            let (before, again) = (builder.block(), isolate(&builder));
            let vote = builder.phi(Type::i1());
            let stops = call(module, &builder, BARRIER_ANY, Type::i1(), &[vote]);
            let point = branch(&builder, builder.not(stops), rest, Cause::Barrier, again);
            vote.add_incoming(due, before);
            vote.add_incoming(Value::bool(false), point);
            instruction.erase();
        } else if polls.contains(&instruction) {
            let (builder, rest) =
                Builder::cut_before(instruction.next().expect("a terminator follows"));
            branch(&builder, builder.not(is_due(&builder)), rest, Cause::Poll, rest);
        } else if lanes_stop_alone && instruction.is_call_to(&[MEET]) {
            let (builder, rest) = Builder::cut_before(instruction);
            let again = isolate(&builder);
            builder.take(instruction);
            let goes_on = builder.icmp(IntPredicate::LLVMIntNE, instruction, Value::i32(0));
            branch(&builder, goes_on, rest, Cause::Meeting, again);
        }
    }
}
