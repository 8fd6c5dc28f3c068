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

use crate::launch::Launch;
use crate::memory::Buffer;
use crate::scheduler::Job;
use crate::session::Session;
use crate::stream::Lane;
use crate::timeline::{Fence, Timeline};
use crate::work::{Demand, Work, unrolled};

/// Even with a shorter slice, a round starts blocks for this long.
const LEAST_WINDOW_NANOSECONDS: u32 = 1_000_000;

/// More than the code's stack could need.
const STACK_ALIGN: u32 = 256;

fn slice_nanoseconds() -> u32 {
    match settings().suspension {
        Suspension::Everywhere => 0,
        _ => settings().gpu_slice_micros * 1000,
    }
}

impl Launch<'_> {
    /// 0 if it does not poll.
    pub fn slot_bytes(&self) -> u64 {
        let dynamic = self.block.header().dynamic_local_bytes;
        self.program.suspendable.as_ref().map_or(0, |it| it.slot_bytes(self.threads(), dynamic))
    }
}

impl Session {
    pub fn allocate_slots(&self, bytes: u64) -> Result<Buffer> {
        self.memory.allocate(bytes as usize, Placement::Device).map_err(|_| {
            error!(
                CL_OUT_OF_RESOURCES,
                "the GPU has no room for {bytes} bytes of suspended work-groups"
            )
        })
    }

    /// A block is suspended a whole slice after its start, and so after the deadline. No more start
    /// then, so `slots` need only hold those that run at one time.
    pub fn set_deadline(&self, launch: &mut Launch, slots: &Buffer, notice: u64) {
        let slice = slice_nanoseconds();
        launch.trailer = Trailer {
            deadline: (self.clocks.gpu_past() + u64::from(slice / 2)).max(1),
            window: (slice / 2).max(LEAST_WINDOW_NANOSECONDS),
            slice,
            notice,
            slots: slots.address,
            slot_bytes: launch.slot_bytes(),
            slot_count: launch.resident_blocks(),
            ..launch.trailer
        };
    }
}

impl Lane {
    /// All the stream's earlier work is complete.
    pub fn run_paced(&self, all: &[Work<'_>]) -> Result<()> {
        let timeline = self.session.timeline()?;
        let outcome = unrolled(all).try_for_each(|work| match work {
            Work::Launch(launch) => {
                launch.pieces().try_for_each(|piece| self.run_piece(&timeline, piece))
            }
            other => self.follow(&timeline, other).map(drop),
        });
        // Even after a failure, what has started must end before its memory is freed.
        self.wait_for(timeline.last_promised()).and(outcome)
    }

    fn run_piece(&self, timeline: &Timeline, mut piece: Launch) -> Result<()> {
        if !piece.polls() {
            return self.follow(timeline, &Work::Launch(piece)).map(drop);
        }
        let journal = self.journal()?;
        let slots =
            Arc::new(self.session.allocate_slots(piece.slot_bytes() * piece.resident_blocks())?);
        self.wait_for(timeline.last_promised())?;
        (piece.trailer.control, piece.trailer.serial) = (journal.control.address, u64::MAX);
        self.session.set_deadline(&mut piece, &slots, journal.unread_notice());
        self.wait_for(self.follow(timeline, &Work::Launch(piece.clone()))?)?;
        self.complete(&piece, slots)
    }

    /// Gives the GPU work that follows all on `timeline`.
    fn follow(&self, timeline: &Timeline, work: &Work<'_>) -> Result<Fence> {
        let (before, work) = (timeline.last_promised(), std::slice::from_ref(work));
        let job = Job {
            seat: &self.seat,
            after: &[(before, &self.seat)],
            work,
            demand: Demand::of(work),
            stamps: None,
            done: Fence { value: before.value + 1, ..before },
            is_urgent: false,
            may_wait: true,
        };
        self.session.scheduler.submit(&self.session, &job)?;
        Ok(timeline.promise_next())
    }

    /// Runs what is left of a launch that polls and has ended, and lifts the stream's halt.
    pub fn complete(&self, launch: &Launch, mut slots: Arc<Buffer>) -> Result<()> {
        let (session, journal, timeline) =
            (&self.session, self.journal()?, self.session.timeline()?);
        let (name, resident) = (&launch.program.name, launch.resident_blocks());
        let run = |launch: Launch, control: Control| {
            session.upload(control.as_bytes(), &journal.control)?;
            self.wait_for(self.follow(&timeline, &Work::Launch(launch))?)?;
            session.download::<Control>(&journal.control, 0)
        };
        let mut control: Control = session.download(&journal.control, 0)?;
        if control.halted == 0 {
            return Ok(());
        }
        let mut trailer =
            Trailer { deadline: 0, notice: journal.unread_notice(), ..launch.trailer };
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
                Arc::new(session.allocate_slots(trailer.slot_count * trailer.slot_bytes)?);
            let old_slots = std::mem::replace(&mut slots, new_slots);
            (trailer.slots, trailer.saved_slots) = (slots.address, old_slots.address);
            if saved > 0 {
                let resumption = self.resumption(launch, control.saved, &old_slots, trailer)?;
                control =
                    run(resumption, Control { skipped: control.skipped, ..Control::default() })?;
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
        session.upload(Control::default().as_bytes(), &journal.control)
    }

    fn resumption<'a>(
        &self,
        launch: &'a Launch,
        count: u32,
        slots: &Buffer,
        trailer: Trailer,
    ) -> Result<Launch<'a>> {
        let program = launch.program.resumer(&self.session, &launch.block)?;
        let private: u32 = self.session.download(slots, offset_of!(SlotHeader, private_address))?;
        ensure!(
            (STACK_TOP - launch.stack_bytes()..STACK_TOP).contains(&private),
            CL_OUT_OF_RESOURCES,
            "a suspended work-group had its private memory at {private:#x}, outside its stack"
        );
        let mut resumption = Launch::new(program, [count, 1, 1], Cow::Borrowed(&launch.block));
        (resumption.trailer, resumption.stack_top) = (trailer, private & !(STACK_ALIGN - 1));
        Ok(resumption)
    }
}
