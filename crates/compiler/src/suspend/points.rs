//! Adds the *suspension points*: calls of [`SUSPEND`], which return when the work-item is resumed.
//!
//! After a poll the work-item goes on. After a meeting or a barrier it waits again, since it stopped only
//! because one of those it waited for had stopped:
//!
//! ```text
//! poll                     if (is_due()) suspend(Poll);
//! lanes = meet(7)    =>    while ((lanes = meet(7)) == 0) suspend(Meeting);
//! barrier()                while (barrier_any(false)) suspend(Barrier);
//! ```
//!
//! At a barrier that serves as a poll, the first vote is `is_due()`. Each point gets a block of its own.
//!
//! Needs: the polls, and the meetings in place. Cost: linear in the function.

use super::{BARRIER_ANY, IS_DUE, MEET, SUSPEND, call};
use crate::library::primitive::BARRIER;
use crate::llvm::{Block, Builder, IntPredicate, Module, Type, Value};

/// Why a work-item stops. This tells the back end whom it must still inform.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Cause {
    /// Its time is up, and no other work-item knows that yet.
    Poll,
    /// A lane of its sub-group has stopped, which all its lanes know.
    Meeting,
    /// The group has voted to stop, which all its work-items know.
    Barrier,
}

impl Cause {
    pub const ALL: [Self; 3] = [Self::Poll, Self::Meeting, Self::Barrier];
}

/// `polls` are those of a [`Plan`](super::polls::Plan), and there is at least one.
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
