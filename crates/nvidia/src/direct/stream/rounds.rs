//! Runs work that is too long to give the GPU at once. A thread waits for all of it.
//!
//! A launch that has halted is completed in *rounds*. Each resumes the suspended blocks for a slice,
//! and then repeats the launch for those that were skipped.

use std::borrow::Cow;
use std::mem::offset_of;
use std::sync::Arc;

use ferrule_binary::code::Suspension;
use ferrule_binary::code::nvidia::{Control, SlotHeader, Trailer};
use ferrule_hw::bank::STACK_TOP;
use ferrule_runtime::device::Placement;
use ferrule_runtime::settings::settings;
use ferrule_runtime::{Result, ensure, error};
use zerocopy::IntoBytes;

use super::state::StreamState;
use crate::common::encoder::Urgency;
use crate::direct::connection::Connection;
use crate::direct::connection::timeline::{Fence, Timeline};
use crate::direct::memory::Buffer;
use crate::direct::scheduler::Job;
use crate::direct::work::launch::Launch;
use crate::direct::work::{Demand, Work, flatten};

/// Even with a shorter slice, a round starts blocks for this long.
const LEAST_WINDOW_NANOSECONDS: u32 = 1_000_000;

/// No code needs a stricter alignment of its stack.
const STACK_ALIGN: u32 = 256;

fn slice_nanoseconds() -> u32 {
    match settings().suspension {
        Suspension::Everywhere => 0,
        _ => settings().gpu_slice_micros * 1000,
    }
}

pub fn allocate_slots(connection: &Connection, bytes: u64) -> Result<Arc<Buffer>> {
    connection.memory.allocate(bytes as usize, Placement::Device).map(Arc::new).map_err(|_| {
        error!(
            CL_OUT_OF_RESOURCES,
            "the GPU has no room for {bytes} bytes of suspended work-groups"
        )
    })
}

/// A block is suspended a whole slice after its start, and so after the deadline. No more start
/// then, so `slots` need only hold those that run at one time.
pub fn set_deadline(connection: &Connection, launch: &mut Launch, slots: &Buffer, notice: u64) {
    let slice = slice_nanoseconds();
    launch.trailer = Trailer {
        deadline: (connection.clocks.gpu_past() + u64::from(slice / 2)).max(1),
        window: (slice / 2).max(LEAST_WINDOW_NANOSECONDS),
        slice,
        notice,
        slots: slots.address(),
        slot_bytes: launch.slot_bytes(),
        slot_count: launch.resident_blocks(),
        ..launch.trailer
    };
}

/// Runs work to its end, one piece at a time. All the stream's earlier work is complete.
pub fn run_paced(stream: &StreamState, all: &[Work<'_>]) -> Result<()> {
    let timeline = stream.connection().timeline()?;
    let outcome = flatten(all).try_for_each(|work| match work {
        Work::Launch(launch) => {
            launch.pieces().try_for_each(|piece| run_piece(stream, &timeline, piece))
        }
        other => submit_next(stream, &timeline, other).map(drop),
    });
    // Even after a failure, what has started must end before its memory is freed.
    stream.wait_for(timeline.last_promised()).and(outcome)
}

fn run_piece(stream: &StreamState, timeline: &Timeline, mut piece: Launch) -> Result<()> {
    if !piece.polls() {
        return submit_next(stream, timeline, &Work::Launch(piece)).map(drop);
    }
    let (halt, connection) = (stream.halt_or_new()?, stream.connection());
    let slots = allocate_slots(connection, piece.slot_bytes() * piece.resident_blocks())?;
    stream.wait_for(timeline.last_promised())?;
    (piece.trailer.control, piece.trailer.serial) = (halt.control.address(), u64::MAX);
    set_deadline(connection, &mut piece, &slots, halt.unread_notice_address());
    stream.wait_for(submit_next(stream, timeline, &Work::Launch(piece.clone()))?)?;
    complete(stream, &piece, slots)
}

/// Gives the GPU work that follows all on `timeline`.
fn submit_next(stream: &StreamState, timeline: &Timeline, work: &Work<'_>) -> Result<Fence> {
    let (before, work) = (timeline.last_promised(), std::slice::from_ref(work));
    let job = Job {
        affinity: &stream.affinity,
        after: &[(before, &stream.affinity)],
        work,
        demand: Demand::of(work),
        stamps: None,
        done: before.next(),
        covers_last: false,
        urgency: Urgency::Blocking,
    };
    stream.session.scheduler.submit(&job)?;
    Ok(timeline.promise_next())
}

/// Runs what is left of a launch that polls and has ended, and lifts the stream's halt.
pub fn complete(stream: &StreamState, launch: &Launch, mut slots: Arc<Buffer>) -> Result<()> {
    let (transfers, halt) = (&stream.session.transfers, stream.halt_or_new()?);
    let timeline = stream.connection().timeline()?;
    let (name, resident) = (&launch.program.name, launch.resident_blocks());
    let run = |launch: Launch, control: Control| {
        transfers.upload(control.as_bytes(), &halt.control)?;
        stream.wait_for(submit_next(stream, &timeline, &Work::Launch(launch))?)?;
        transfers.download::<Control>(&halt.control, 0)
    };
    let mut control: Control = transfers.download(&halt.control, 0)?;
    if control.halted == 0 {
        return Ok(());
    }
    let mut trailer =
        Trailer { deadline: 0, notice: halt.unread_notice_address(), ..launch.trailer };
    let (mut rounds, mut suspensions) = (0u64, 0u64);
    while control.saved > 0 || control.skipped != 0 {
        let saved = u64::from(control.saved);
        ensure!(
            saved <= trailer.slot_count,
            CL_OUT_OF_RESOURCES,
            "kernel '{name}' had {saved} work-groups suspended at once, and room for {}",
            trailer.slot_count
        );
        (rounds, suspensions) = (rounds + 1, suspensions + saved);
        trailer.slot_count = saved + if control.skipped != 0 { resident } else { 0 };
        let new_slots =
            allocate_slots(stream.connection(), trailer.slot_count * trailer.slot_bytes)?;
        let old_slots = std::mem::replace(&mut slots, new_slots);
        (trailer.slots, trailer.saved_slots) = (slots.address(), old_slots.address());
        if saved > 0 {
            let resumption = resumption(stream, launch, control.saved, &old_slots, trailer)?;
            control = run(resumption, Control { skipped: control.skipped, ..Control::default() })?;
        }
        // A suspended block may be waiting for one that was skipped, so those get a turn too.
        if control.skipped != 0 && u64::from(control.saved) <= resident {
            let mut repeat = launch.clone();
            repeat.trailer = trailer;
            control = run(repeat, Control { saved: control.saved, ..Control::default() })?;
        }
    }
    tracing::info!(
        "kernel '{name}' took {rounds} more rounds, with {suspensions} suspensions of work-groups"
    );
    transfers.upload(Control::default().as_bytes(), &halt.control)
}

fn resumption<'a>(
    stream: &StreamState,
    launch: &'a Launch,
    count: u32,
    slots: &Buffer,
    trailer: Trailer,
) -> Result<Launch<'a>> {
    let program = launch.program.resumer(&stream.session.transfers, &launch.block)?;
    let private: u32 =
        stream.session.transfers.download(slots, offset_of!(SlotHeader, private_address))?;
    ensure!(
        (STACK_TOP - launch.stack_bytes()..STACK_TOP).contains(&private),
        CL_OUT_OF_RESOURCES,
        "a suspended work-group had its private memory at {private:#x}, outside its stack"
    );
    let mut resumption = Launch::new(program, [count, 1, 1], Cow::Borrowed(&launch.block));
    (resumption.trailer, resumption.stack_top) = (trailer, private & !(STACK_ALIGN - 1));
    Ok(resumption)
}
