//! Puts the work of all streams on a few compute channels.
//!
//! Work goes to the channel that ends with something it waits for, else to an idle one. So dependent
//! work needs no semaphore between channels, and independent work overlaps. It only ever waits for
//! work that was encoded before, which rules out deadlock on a shared channel.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ferrule_hw::bank::STACK_RESERVE;
use ferrule_hw::{UpperFirst, compute, copy};
use ferrule_kmd::nvidia::{self, Engine};
use ferrule_runtime::device::Placement;
use ferrule_runtime::sync::{Mutex, MutexGuard};
use ferrule_runtime::{Result, ensure, error};

use crate::common::encoder::Urgency;
use crate::common::flusher::Flusher;
use crate::direct::channel::Channel;
use crate::direct::connection::Connection;
use crate::direct::connection::timeline::Fence;
use crate::direct::memory::{Buffer, LOCAL_WINDOW, SHARED_WINDOW};
use crate::direct::work::launch::PIECE_NANOSECONDS;
use crate::direct::work::{Demand, Work};

/// All are made at the start: adding one later might have to preempt a running kernel.
pub const CHANNELS: usize = 4;

/// Nothing stops a job without polls when its process ends, so all channels together hold no more than
/// this. Estimates are for the clock of an idle GPU; at the boost clock it is under the default slice.
const BUDGET_NANOSECONDS: u64 = 500_000_000;

/// Two pieces fit, so that the next one is ready when one ends, and small jobs still fit beside them.
const _: () = assert!(2 * PIECE_NANOSECONDS < BUDGET_NANOSECONDS);

/// The channel that has a stream's newest work.
#[derive(Default)]
pub struct Affinity(AtomicUsize);

pub struct Job<'a> {
    pub affinity: &'a Affinity,
    /// Fences to follow, the stream's own first, and the affinities of their streams.
    pub after: &'a [(Fence, &'a Affinity)],
    pub work: &'a [Work<'a>],
    pub demand: Demand,
    /// Fences that note when the work starts and ends.
    pub stamps: Option<[Fence; 2]>,
    pub done: Fence,
    /// Whether `done` may stand for the fence before it, which then needs no release.
    pub covers_last: bool,
    pub urgency: Urgency,
}

pub struct Scheduler {
    state: Mutex<State>,
    connection: Arc<Connection>,
}

#[derive(Default)]
struct State {
    channels: Vec<Channel>,
    stacks: Option<Stacks>,
    flusher: Flusher,
}

/// Local memory for all the threads that the GPU can hold.
struct Stacks {
    buffer: Buffer,
    bytes_per_thread: u32,
}

impl Scheduler {
    pub fn new(connection: &Arc<Connection>) -> Result<Self> {
        let group = connection
            .channel_group(Engine::Compute { copy: connection.engines.beside_compute })?;
        let (generation, mut state) = (connection.hardware.generation, State::default());
        state.channels.push(Channel::new(connection, &group)?);
        let unsafe_to_drive = |cause: nvidia::Error| {
            error!(
                CL_OUT_OF_RESOURCES,
                "the GPU is not driven, as it could not be preempted: {cause}"
            )
        };
        group.enable_block_preemption().map_err(unsafe_to_drive)?;
        let more = (1..CHANNELS).map(|_| Channel::new(connection, &group));
        let note = |error: &_| tracing::warn!("fewer queues will overlap: {error}");
        state.channels.extend(more.map_while(|channel| channel.inspect_err(note).ok()));

        // The channels of a group share the engines' state.
        let first = &mut state.channels[0];
        first.push(copy::SetObject { class: generation.copy_class });
        first.configure(compute::SetObject { class: generation.compute_class });
        first.configure(compute::SetSharedMemoryWindow { address: UpperFirst(SHARED_WINDOW) });
        first.configure(compute::SetLocalMemoryWindow { address: UpperFirst(LOCAL_WINDOW) });
        state.drain(connection)?;
        state.channels[0].check_preemption().map_err(unsafe_to_drive)?;
        Ok(Self { state: Mutex::new(state), connection: connection.clone() })
    }

    /// Returns whether it took the job. After an error nothing was encoded, or the GPU is lost.
    pub fn submit(self: &Arc<Self>, job: &Job<'_>) -> Result<bool> {
        let Some((mut state, index)) = self.lock_with_room(job)? else { return Ok(false) };
        state.provide_stacks(&self.connection, job.demand.stack_bytes)?;
        for &(fence, affinity) in job.after {
            let other = affinity.0.load(Relaxed);
            if other != index && !fence.is_reached() {
                state.channels[other].flush();
                state.channels[index].make_room()?;
                state.channels[index].acquire(fence);
            }
        }
        let mut others = state.channels.iter().enumerate().filter(|other| other.0 != index);
        let is_alone = others.all(|(_, channel)| channel.last().is_reached());

        let channel = &mut state.channels[index];
        if let Some([start, _]) = job.stamps {
            channel.stamp(start);
        }
        if job.covers_last && matches!(job.work, [Work::Launch(_)]) {
            channel.withdraw_release(job.done);
        }
        for work in job.work {
            work.encode(channel, is_alone)?;
        }
        if let Some([_, end]) = job.stamps {
            channel.stamp(end);
        }
        channel.signal(job.done);
        channel.count_job(job.demand.nanoseconds);
        job.affinity.0.store(index, Relaxed);

        if job.urgency == Urgency::Awaited || channel.is_drained() {
            channel.flush();
        } else {
            // A busy GPU does not need the work yet, so it can become part of a chain.
            state.flusher.start(self, Self::flush_all);
        }
        Ok(true)
    }

    /// Waits for a full ring or a full GPU without holding up other streams.
    fn lock_with_room(&self, job: &Job<'_>) -> Result<Option<(MutexGuard<'_, State>, usize)>> {
        loop {
            let mut state = self.state.lock();
            let index = state.choose(job);
            let overload = state.overload(index, job.demand.nanoseconds);
            let channel = &mut state.channels[index];
            let Some(fence) = overload.or_else(|| channel.blocking_fence()) else {
                channel.make_room()?;
                return Ok(Some((state, index)));
            };
            if overload.is_some() && job.urgency != Urgency::Blocking {
                return Ok(None);
            }
            drop(state);
            self.connection.wait(fence, || ())?;
        }
    }

    pub fn flush(&self, affinity: &Affinity) {
        self.state.lock().channels[affinity.0.load(Relaxed)].flush();
    }

    pub fn interrupt(&self, affinity: &Affinity) {
        self.state.lock().channels[affinity.0.load(Relaxed)].interrupt();
    }

    fn flush_all(&self) -> bool {
        let mut state = self.state.lock();
        state.channels.iter_mut().for_each(Channel::flush);
        state.flusher.goes_on()
    }
}

impl State {
    #[inline]
    fn choose(&self, job: &Job<'_>) -> usize {
        let own = job.affinity.0.load(Relaxed);
        let followed = job.after.iter().map(|(fence, affinity)| (*fence, affinity.0.load(Relaxed)));
        let is_tail = |&(fence, index): &(Fence, usize)| self.channels[index].last() == fence;
        if let Some((_, index)) =
            followed.filter(is_tail).min_by_key(|(fence, _)| fence.is_reached())
        {
            return index;
        }
        let idle = self.channels.iter().position(|channel| channel.last().is_reached());
        idle.unwrap_or((own + 1) % self.channels.len())
    }

    /// A flushed fence to wait for before a channel may take a job with this estimate.
    #[inline]
    fn overload(&mut self, index: usize, nanoseconds: u64) -> Option<Fence> {
        let (index, fence) = match self.channels[index].overload() {
            Some(fence) => (index, fence),
            None if self.fits_budget(nanoseconds) => return None,
            None => self.oldest_job_over_budget(nanoseconds)?,
        };
        self.channels[index].flush();
        Some(fence)
    }

    #[inline]
    fn fits_budget(&self, nanoseconds: u64) -> bool {
        let held: u64 = self.channels.iter().map(Channel::held_nanoseconds).sum();
        held + nanoseconds <= BUDGET_NANOSECONDS
    }

    /// The fullest channel and its oldest job, unless enough has ended meanwhile.
    #[cold]
    fn oldest_job_over_budget(&mut self, nanoseconds: u64) -> Option<(usize, Fence)> {
        let oldest = self.channels.iter_mut().enumerate().filter_map(|(index, channel)| {
            channel.retire_jobs().map(|fence| (channel.held_nanoseconds(), index, fence))
        });
        let (_, index, fence) = oldest.max_by_key(|(held, ..)| *held)?;
        (!self.fits_budget(nanoseconds)).then_some((index, fence))
    }

    #[inline]
    fn provide_stacks(&mut self, connection: &Connection, bytes_per_thread: u32) -> Result<()> {
        let provided = self.stacks.as_ref().map_or(0, |stacks| stacks.bytes_per_thread);
        if bytes_per_thread <= provided {
            Ok(())
        } else {
            self.grow_stacks(connection, bytes_per_thread)
        }
    }

    #[cold]
    fn grow_stacks(&mut self, connection: &Connection, bytes_per_thread: u32) -> Result<()> {
        let generation = connection.hardware.generation;
        let private_bytes = bytes_per_thread - STACK_RESERVE;
        ensure!(
            bytes_per_thread <= generation.max_stack_bytes,
            CL_OUT_OF_RESOURCES,
            "a work-item needs {private_bytes} bytes of private memory, and may have {}",
            generation.max_stack_bytes - STACK_RESERVE
        );
        let bytes_per_thread = bytes_per_thread.next_multiple_of(128);
        let bytes_per_tpc = generation.local_bytes_per_tpc(bytes_per_thread);
        let bytes = bytes_per_tpc * u64::from(connection.hardware.description.tpc_slots);
        let buffer = connection.memory.allocate(bytes as usize, Placement::Device).map_err(|_| {
            error!(
                CL_OUT_OF_RESOURCES,
                "the GPU has no room for {private_bytes} bytes of private memory a work-item, {bytes} in all"
            )
        })?;
        self.drain(connection)?;
        let stacks = self.stacks.insert(Stacks { buffer, bytes_per_thread });
        let channel = &mut self.channels[0];
        channel.make_room()?;
        channel.configure(compute::SetLocalMemory { address: UpperFirst(stacks.buffer.address()) });
        let bytes_per_tpc = UpperFirst(bytes_per_tpc);
        channel.configure(compute::SetLocalMemorySize { bytes_per_tpc, max_sm_count: 0x100 });
        self.drain(connection)
    }

    fn drain(&mut self, connection: &Connection) -> Result<()> {
        self.channels.iter_mut().for_each(|channel| channel.flush());
        self.channels.iter().try_for_each(|channel| connection.wait(channel.last(), || ()))
    }
}
