//! Puts the work of all streams on a few compute channels.
//!
//! Work goes to the channel that ends with something it waits for, else to an idle one. So dependent
//! work needs no semaphore between channels, and independent work overlaps. It only ever waits for
//! work that was encoded before, which rules out deadlock on a shared channel.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

use ferrule_hw::bank::STACK_RESERVE;
use ferrule_hw::{HOPPER, UpperFirst, compute, copy};
use ferrule_kmd::nvidia::{self, Engine};
use ferrule_runtime::device::Placement;
use ferrule_runtime::sync::{Mutex, MutexGuard};
use ferrule_runtime::{Result, background, ensure, error};

use crate::channel::Channel;
use crate::memory::{Buffer, LOCAL_WINDOW, SHARED_WINDOW};
use crate::session::Session;
use crate::timeline::Fence;
use crate::work::{Demand, Work};

/// All are made at the start: adding one later might have to preempt a running kernel.
pub const CHANNELS: usize = 4;

/// Work that a busy GPU does not need yet is held back to form chains, but for no longer than this.
const TICK: Duration = Duration::from_micros(200);
const IDLE_TICKS: u32 = 25;

/// The channel that has a stream's newest work.
#[derive(Default)]
pub struct Seat(AtomicUsize);

pub struct Job<'a> {
    pub seat: &'a Seat,
    /// Fences to follow, the stream's own first, and the seats of their streams.
    pub after: &'a [(Fence, &'a Seat)],
    pub work: &'a [Work<'a>],
    pub demand: Demand,
    /// Fences that note when the work starts and ends.
    pub stamps: Option<[Fence; 2]>,
    pub done: Fence,
    pub is_urgent: bool,
    /// Whether to wait until the GPU holds little enough.
    pub may_wait: bool,
}

#[derive(Default)]
pub struct Scheduler {
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    channels: Vec<Channel>,
    stacks: Option<Stacks>,
    is_ticking: bool,
}

/// Local memory for all the threads that the GPU can hold.
struct Stacks {
    buffer: Buffer,
    bytes_per_thread: u32,
}

impl Scheduler {
    pub fn start(&self, session: &Session) -> Result<()> {
        let group =
            session.channel_group(Engine::Compute { copy: session.engines.beside_compute })?;
        let mut state = self.state.lock();
        state.channels.push(Channel::new(session, &group)?);
        let unsafe_to_drive = |cause: nvidia::Error| {
            error!(
                CL_OUT_OF_RESOURCES,
                "the GPU is not driven, as it could not be preempted: {cause}"
            )
        };
        group.give_way_between_blocks().map_err(unsafe_to_drive)?;
        let more = (1..CHANNELS).map(|_| Channel::new(session, &group));
        let note = |error: &_| tracing::warn!("fewer queues will overlap: {error}");
        state.channels.extend(more.map_while(|channel| channel.inspect_err(note).ok()));

        // The channels of a group share the engines' state.
        let first = &mut state.channels[0];
        first.push(copy::SetObject { class: HOPPER.copy_class });
        first.configure(compute::SetObject { class: HOPPER.compute_class });
        first.configure(compute::SetSharedMemoryWindow { address: UpperFirst(SHARED_WINDOW) });
        first.configure(compute::SetLocalMemoryWindow { address: UpperFirst(LOCAL_WINDOW) });
        state.drain(session)?;
        state.channels[0].ring.channel.check_preemption().map_err(unsafe_to_drive)
    }

    /// Returns whether it took the job. After an error nothing was encoded, or the session is lost.
    pub fn submit(&self, session: &Arc<Session>, job: &Job<'_>) -> Result<bool> {
        let Some((mut state, index)) = self.lock_with_room(session, job)? else { return Ok(false) };
        state.provide_stacks(session, job.demand.stack_bytes)?;
        for &(fence, seat) in job.after {
            let other = seat.0.load(Relaxed);
            if other != index && !fence.is_reached() {
                state.channels[other].flush(session);
                state.channels[index].make_room(session)?;
                state.channels[index].acquire(fence);
            }
        }
        let mut others = state.channels.iter().enumerate().filter(|other| other.0 != index);
        let is_alone = others.all(|(_, channel)| channel.last().is_reached());

        let channel = &mut state.channels[index];
        if let Some([start, _]) = job.stamps {
            channel.stamp(start);
        }
        for work in job.work {
            work.encode(session, channel, is_alone)?;
        }
        if let Some([_, end]) = job.stamps {
            channel.stamp(end);
        }
        channel.signal(job.done);
        channel.count_job(job.demand.nanoseconds);
        job.seat.0.store(index, Relaxed);

        if job.is_urgent || channel.is_starved() {
            channel.flush(session);
        } else if !std::mem::replace(&mut state.is_ticking, true) {
            let session = Arc::downgrade(session);
            background::run(Box::new(move || tick(&session)));
        }
        Ok(true)
    }

    /// Waits for a full ring without holding up other streams.
    fn lock_with_room(
        &self,
        session: &Session,
        job: &Job<'_>,
    ) -> Result<Option<(MutexGuard<'_, State>, usize)>> {
        loop {
            let mut state = self.state.lock();
            let index = state.choose(job);
            let channel = &mut state.channels[index];
            let excess = channel.excess();
            let Some(fence) = excess.or_else(|| channel.ring.obstacle()) else {
                channel.make_room(session)?;
                return Ok(Some((state, index)));
            };
            if excess.is_some() {
                channel.flush(session);
                if !job.may_wait {
                    return Ok(None);
                }
            }
            drop(state);
            session.wait(fence, || ())?;
        }
    }

    pub fn flush(&self, session: &Session, seat: &Seat) {
        self.state.lock().channels[seat.0.load(Relaxed)].flush(session);
    }

    pub fn interrupt(&self, session: &Session, seat: &Seat) {
        self.state.lock().channels[seat.0.load(Relaxed)].interrupt(session);
    }
}

fn tick(session: &Weak<Session>) {
    let mut idle_ticks = 0;
    loop {
        std::thread::sleep(TICK);
        let Some(session) = session.upgrade() else { return };
        let mut state = session.scheduler.state.lock();
        idle_ticks += 1;
        for channel in state.channels.iter_mut().filter(|channel| channel.has_unflushed()) {
            channel.flush(&session);
            idle_ticks = 0;
        }
        if idle_ticks == IDLE_TICKS {
            state.is_ticking = false;
            return;
        }
    }
}

impl State {
    #[inline]
    fn choose(&self, job: &Job<'_>) -> usize {
        let own = job.seat.0.load(Relaxed);
        let followed = job.after.iter().map(|(fence, seat)| (*fence, seat.0.load(Relaxed)));
        let is_tail = |&(fence, index): &(Fence, usize)| self.channels[index].last() == fence;
        if let Some((_, index)) =
            followed.filter(is_tail).min_by_key(|(fence, _)| fence.is_reached())
        {
            return index;
        }
        let idle = self.channels.iter().position(|channel| channel.last().is_reached());
        idle.unwrap_or((own + 1) % self.channels.len())
    }

    #[inline]
    fn provide_stacks(&mut self, session: &Session, bytes_per_thread: u32) -> Result<()> {
        let provided = self.stacks.as_ref().map_or(0, |stacks| stacks.bytes_per_thread);
        if bytes_per_thread <= provided {
            Ok(())
        } else {
            self.grow_stacks(session, bytes_per_thread)
        }
    }

    #[cold]
    fn grow_stacks(&mut self, session: &Session, bytes_per_thread: u32) -> Result<()> {
        let private_bytes = bytes_per_thread - STACK_RESERVE;
        ensure!(
            bytes_per_thread <= HOPPER.max_stack_bytes,
            CL_OUT_OF_RESOURCES,
            "a work-item needs {private_bytes} bytes of private memory, and may have {}",
            HOPPER.max_stack_bytes - STACK_RESERVE
        );
        let bytes_per_thread = bytes_per_thread.next_multiple_of(128);
        let bytes_per_tpc = HOPPER.local_bytes_per_tpc(bytes_per_thread);
        let bytes = bytes_per_tpc * u64::from(session.description.tpc_slots);
        let buffer = session.memory.allocate(bytes as usize, Placement::Device).map_err(|_| {
            error!(
                CL_OUT_OF_RESOURCES,
                "the GPU has no room for {private_bytes} bytes of private memory a work-item, {bytes} in all"
            )
        })?;
        self.drain(session)?;
        let stacks = self.stacks.insert(Stacks { buffer, bytes_per_thread });
        let channel = &mut self.channels[0];
        channel.make_room(session)?;
        channel.configure(compute::SetLocalMemory { address: UpperFirst(stacks.buffer.address) });
        let bytes_per_tpc = UpperFirst(bytes_per_tpc);
        channel.configure(compute::SetLocalMemorySize { bytes_per_tpc, max_sm_count: 0x100 });
        self.drain(session)
    }

    fn drain(&mut self, session: &Session) -> Result<()> {
        self.channels.iter_mut().for_each(|channel| channel.flush(session));
        self.channels.iter().try_for_each(|channel| session.wait(channel.last(), || ()))
    }
}
