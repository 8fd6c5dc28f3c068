//! Encodes commands that run strictly one after another.
//!
//! Consecutive launches form a chain, in which each descriptor starts the next. So the newest one is
//! held back until it is known whether another follows.

pub mod copies;
mod ring;

use std::collections::VecDeque;
use std::sync::Arc;

use ferrule_hw::compute::{
    InvalidateSchedulerCaches, InvalidateShaderCaches, SendPcas, SignalPcas, WaitForIdle,
};
use ferrule_hw::copy::{LaunchDma, Release, SetSemaphore};
use ferrule_hw::host::{NonStallInterrupt, Semaphore};
use ferrule_hw::qmd::{self, Qmd, ReleaseSize};
use ferrule_hw::{Generation, Layout, Method, Shifted, UpperFirst, bank};
use ferrule_kmd::nvidia::{self, ChannelGroup};
use ferrule_runtime::Result;
use zerocopy::IntoBytes;

use self::ring::{BANK_SLOT_BYTES, Ring};
use crate::direct::connection::Connection;
use crate::direct::connection::timeline::{Fence, Timeline};

/// A batch is cut when its descriptors and data, or its methods, grow past these.
const BATCH_BYTES: u64 = 96 << 10;
const BATCH_WORDS: usize = 4096;

/// A channel takes no more while its jobs, but for the newest, are estimated at more than this. So one
/// stream's long queue leaves room for those of others.
const HELD_NANOSECONDS: u64 = 100_000_000;

/// Bounds the list of jobs. A ring holds fewer than this, unless they have no work.
const MOST_JOBS: usize = 4096;

/// The hardware reads and the host writes whole lines of this size fastest.
const LINE: usize = 64;

/// The engine that got the channel's last work.
#[derive(Clone, Copy, Eq, PartialEq)]
enum Engine {
    None,
    Compute,
    Copy,
}

pub struct Channel {
    ring: Ring,
    /// For fences that belong to no stream.
    own: Timeline,
    words: Vec<u32>,
    lines: Vec<u8>,
    /// The newest descriptor of the open chain, and its address.
    held: Option<(Qmd, u64)>,
    engine: Engine,
    /// Whether an engine got work after `last`.
    is_unfenced: bool,
    last: Fence,
    last_flushed: Fence,
    /// How much code had been loaded when the instruction cache was last cleared.
    code_epoch: u64,
    /// The jobs that may not be complete, each with its estimate; and the sum of those.
    jobs: VecDeque<(Fence, u64)>,
    jobs_nanoseconds: u64,
}

/// Appends all of a launch's constant bank 0 to `bytes`.
#[inline]
pub fn append_bank(
    generation: &Generation,
    prologue: &bank::Prologue,
    parameters: [&[u8]; 2],
    bytes: &mut Vec<u8>,
) {
    let start = bytes.len();
    bytes.extend_from_slice(prologue.as_bytes());
    bytes.resize(start + generation.parameter_offset, 0);
    parameters.iter().for_each(|part| bytes.extend_from_slice(part));
}

impl Channel {
    pub fn new(connection: &Arc<Connection>, group: &Arc<ChannelGroup>) -> Result<Self> {
        let (own, ring) = (connection.timeline()?, Ring::new(connection, group)?);
        Ok(Self {
            ring,
            words: Vec::new(),
            lines: Vec::new(),
            held: None,
            engine: Engine::None,
            is_unfenced: false,
            last: own.at(0),
            last_flushed: own.at(0),
            code_epoch: 0,
            jobs: VecDeque::new(),
            jobs_nanoseconds: 0,
            own,
        })
    }

    pub fn check_preemption(&self) -> nvidia::Result<()> {
        self.ring.channel().check_preemption()
    }

    /// The fence to wait for before another command fits the ring.
    #[inline]
    pub fn blocking_fence(&mut self) -> Option<Fence> {
        self.ring.blocking_fence()
    }

    /// The newest fence.
    pub fn last(&self) -> Fence {
        self.last
    }

    /// Whether the GPU has done all that it was given.
    pub fn is_drained(&self) -> bool {
        self.last_flushed.is_reached()
    }

    pub fn has_unflushed(&self) -> bool {
        !self.words.is_empty()
    }

    /// Notes a job that ends with the newest fence.
    #[inline]
    pub fn count_job(&mut self, nanoseconds: u64) {
        self.jobs.push_back((self.last, nanoseconds));
        self.jobs_nanoseconds += nanoseconds;
    }

    /// The sum of the estimates of the jobs that are not known to be complete.
    pub fn held_nanoseconds(&self) -> u64 {
        self.jobs_nanoseconds
    }

    /// The fence to wait for before the channel may take another job.
    #[inline]
    pub fn overload(&mut self) -> Option<Fence> {
        while self.jobs_nanoseconds - self.jobs.back()?.1 > HELD_NANOSECONDS
            || self.jobs.len() > MOST_JOBS
        {
            if let Some(fence) = self.retire_oldest_job() {
                return Some(fence);
            }
        }
        None
    }

    /// Forgets the complete jobs, and returns the fence of the oldest other one.
    pub fn retire_jobs(&mut self) -> Option<Fence> {
        (0..self.jobs.len()).find_map(|_| self.retire_oldest_job())
    }

    /// Returns its fence instead, if that is not reached.
    #[inline]
    fn retire_oldest_job(&mut self) -> Option<Fence> {
        let (fence, nanoseconds) = self.jobs[0];
        if !fence.is_reached() {
            return Some(fence);
        }
        self.jobs.pop_front();
        self.jobs_nanoseconds -= nanoseconds;
        None
    }

    /// Adds a method that needs no ordering.
    pub fn push(&mut self, method: impl Method) {
        self.end_chain();
        method.append_to(&mut self.words);
    }

    /// Sets state of the compute engine, which the next fence then covers.
    pub fn configure(&mut self, method: impl Method) {
        self.push(method);
        (self.engine, self.is_unfenced) = (Engine::Compute, true);
    }

    /// Call it before each command, which may then use the headroom of the ring.
    #[inline]
    pub fn make_room(&mut self) -> Result<()> {
        if self.ring.unsubmitted_bytes() > BATCH_BYTES || self.words.len() > BATCH_WORDS {
            self.flush();
        }
        while let Some(fence) = self.ring.blocking_fence() {
            self.ring.connection.wait(fence, || ())?;
        }
        Ok(())
    }

    /// Call it before each launch, with the epoch of the code, whose memory may have held other code.
    #[inline]
    pub fn prepare_for(&mut self, code_epoch: u64) -> Result<()> {
        self.make_room()?;
        if self.code_epoch < code_epoch {
            self.code_epoch = code_epoch;
            self.push(InvalidateShaderCaches {
                instruction: true,
                global_data: true,
                constant: true,
            });
        }
        Ok(())
    }

    /// Makes what follows wait for a fence of any channel.
    pub fn acquire(&mut self, fence: Fence) {
        self.push(Semaphore::acquire(fence.address(), fence.value()));
    }

    /// `is_alone` says that no other channel has work, which waiting for idle would hold up.
    pub fn launch(
        &mut self,
        mut qmd: Qmd,
        prologue: &bank::Prologue,
        parameters: [&[u8]; 2],
        is_alone: bool,
    ) {
        let generation = self.ring.connection.hardware.generation;
        let parameter_bytes: usize = parameters.iter().map(|part| part.len()).sum();
        let bank_bytes = (generation.parameter_offset + parameter_bytes).next_multiple_of(LINE);
        // Most of a bank must be zero, and in a slot it stays so. Writing the zeros for each launch
        // would take a good part of its time.
        let has_slot = bank_bytes <= BANK_SLOT_BYTES;
        let address =
            self.ring.allocate(if has_slot { BANK_SLOT_BYTES } else { qmd::BYTES + bank_bytes });
        let bank =
            if has_slot { self.ring.bank_slot(address) } else { address + qmd::BYTES as u64 };
        qmd.set_bank(0, bank, bank_bytes as u64);
        self.lines.clear();
        append_bank(generation, prologue, parameters, &mut self.lines);
        self.lines.resize(bank_bytes, 0);
        let second_write = if has_slot { generation.parameter_offset / LINE * LINE } else { LINE };
        self.ring.write(bank, &self.lines[..LINE]);
        self.ring.write(bank + second_write as u64, &self.lines[second_write..]);
        self.start(&qmd, address, is_alone);
    }

    /// Like [`Self::launch`], for a descriptor that names its parameters.
    pub fn launch_described(&mut self, qmd: &Qmd, is_alone: bool) {
        let address = self.ring.allocate(qmd::BYTES);
        self.start(qmd, address, is_alone);
    }

    #[inline]
    fn start(&mut self, qmd: &Qmd, address: u64, is_alone: bool) {
        if let Some((previous, _)) = &mut self.held {
            previous.set_dependent(address);
            self.end_chain();
        } else {
            // The hardware orders work across engines by itself.
            if self.engine == Engine::Compute {
                if self.is_unfenced || (is_alone && !self.last.is_reached()) {
                    self.push(WaitForIdle {});
                } else {
                    self.acquire_last();
                }
            }
            // All earlier descriptors are complete here, and their addresses will be used again.
            if self.ring.has_passed_half() {
                self.push(InvalidateSchedulerCaches {});
            }
            self.push(SendPcas { qmd: Shifted(address) });
            self.push(SignalPcas::default());
        }
        self.held = Some((*qmd, address));
        (self.engine, self.is_unfenced) = (Engine::Compute, true);
    }

    /// Starts the transfer that earlier methods described.
    pub fn launch_copy(&mut self, launch: LaunchDma) {
        self.push(launch);
        (self.engine, self.is_unfenced) = (Engine::Copy, true);
    }

    /// Reaches `fence` when all before is complete and visible.
    #[inline]
    pub fn signal(&mut self, fence: Fence) {
        self.release(fence, false);
    }

    /// Spares the open chain a write to the host, if the caller goes on to signal `later` after it.
    #[inline]
    pub fn withdraw_release(&mut self, later: Fence) {
        if let Some((qmd, _)) = &mut self.held
            && qmd.release_semaphore0_addr == later.address()
        {
            (qmd.release0_enable, self.is_unfenced) = (false, true);
        }
    }

    /// Like [`Self::signal`], and notes the time beside the fence.
    pub fn stamp(&mut self, fence: Fence) {
        self.release(fence, true);
    }

    pub fn signal_own(&mut self) -> Fence {
        self.signal(self.own.promise_next());
        self.last
    }

    fn release(&mut self, fence: Fence, with_time: bool) {
        let (address, value) = (fence.address(), fence.value());
        match &mut self.held {
            Some((qmd, _)) if !qmd.release0_enable || qmd.release_semaphore0_addr == address => {
                let size = if with_time { ReleaseSize::FourWords } else { ReleaseSize::TwoWords };
                qmd.set_release(address, value, size);
            }
            _ if self.engine == Engine::Copy => {
                self.push(SetSemaphore { address: UpperFirst(address), payload: value });
                let release =
                    if with_time { Release::PayloadAndTimestamp } else { Release::Payload };
                self.push(LaunchDma {
                    flush: true,
                    release,
                    payload_64bit: true,
                    ..Default::default()
                });
            }
            _ => {
                self.acquire_last();
                self.push(Semaphore {
                    release_wfi: self.is_unfenced,
                    release_timestamp: with_time,
                    ..Semaphore::release(address, value)
                });
            }
        }
        (self.last, self.is_unfenced) = (fence, false);
    }

    /// Makes the front end wait for the newest fence.
    fn acquire_last(&mut self) {
        if !self.last.is_reached() {
            self.acquire(self.last);
        }
    }

    /// Raises an interrupt when all before is complete. It counts as no work.
    pub fn interrupt(&mut self) {
        if self.last.is_reached() || self.ring.blocking_fence().is_some() {
            return;
        }
        self.flush();
        self.acquire_last();
        self.push(NonStallInterrupt {});
        let fence = self.own.promise_next();
        self.push(Semaphore::release(fence.address(), fence.value()));
        self.ring.submit(&self.words, fence);
        self.words.clear();
    }

    #[inline]
    fn end_chain(&mut self) {
        if let Some((qmd, address)) = &self.held {
            self.ring.write(*address, qmd.encode().as_bytes());
            self.held = None;
        }
    }

    /// Hands everything so far to the GPU.
    pub fn flush(&mut self) {
        if !self.has_unflushed() {
            return;
        }
        // The batch must end with a fence of its own, which frees its memory.
        if self.is_unfenced || self.last == self.last_flushed {
            self.signal_own();
        }
        self.end_chain();
        self.ring.submit(&self.words, self.last);
        self.words.clear();
        self.last_flushed = self.last;
    }
}
