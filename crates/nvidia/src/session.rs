//! A GPU that is open for work, from the first use until a fault.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use ferrule_hw::HOPPER;
use ferrule_hw::ring::USERMODE_BYTES;
use ferrule_kmd::nvidia::abi::escapes::Card;
use ferrule_kmd::nvidia::{
    AddressSpace, ChannelGroup, Client, CopyEngines, Description, Doorbell, Engine, Gpu, Interrupt,
};
use ferrule_kmd::{Clock, Os};
use ferrule_runtime::Result;
use ferrule_runtime::sync::Mutex;

use crate::clock::Clocks;
use crate::from_module;
use crate::health::Health;
use crate::journal::Watcher;
use crate::memory::{CONTEXT_ADDRESSES, Memory};
use crate::movers::Movers;
use crate::scheduler::Scheduler;
use crate::timeline::{Fence, Semaphores, Timeline};
use crate::transfer::Transfers;

/// A wait spins, then yields, and sleeps once the cost of waking is small beside the wait.
const SPIN: Duration = Duration::from_micros(50);
const YIELD: Duration = Duration::from_millis(3);
/// Only a channel's last command raises an interrupt, so sleepers look up now and then.
const LONGEST_SLEEP: Duration = Duration::from_millis(5);
/// A fence that one wait has slept for this long will not be reached.
const STALL: Duration = Duration::from_secs(120);

/// Channels come first, so that they stop before the memory that they use is freed.
pub struct Session {
    pub health: Health,
    pub scheduler: Scheduler,
    pub transfers: Transfers,
    pub movers: Movers,
    pub watcher: Watcher,
    pub memory: Memory,
    pub clocks: Clocks,
    pub doorbell: Doorbell,
    pub description: Description,
    pub engines: CopyEngines,
    /// How many programs have been loaded.
    pub code_epoch: AtomicU64,
    semaphores: Arc<Semaphores>,
    idle_interrupts: Mutex<Vec<Interrupt>>,
}

/// Returns whether `is_over` came true before it was time to sleep.
#[inline]
pub fn spin(mut is_over: impl FnMut() -> bool) -> bool {
    if is_over() {
        return true;
    }
    let start = Instant::now();
    loop {
        for _ in 0..16 {
            if is_over() {
                return true;
            }
            std::hint::spin_loop();
        }
        match start.elapsed() {
            waited if waited > YIELD => return false,
            waited if waited > SPIN => std::thread::yield_now(),
            _ => {}
        }
    }
}

impl Session {
    pub fn open(
        os: &Arc<dyn Os>,
        clock: &Arc<dyn Clock>,
        card: &Card,
        description: &Description,
    ) -> Result<Arc<Self>> {
        let open = || {
            // A connection of its own works in a forked child, and takes all leftovers with it.
            let gpu = Gpu::open(&Client::open(os)?, card)?;
            Ok(Self {
                health: Health::default(),
                scheduler: Scheduler::default(),
                transfers: Transfers::default(),
                movers: Movers::default(),
                watcher: Watcher::default(),
                memory: Memory::new(AddressSpace::new(&gpu)?, description),
                clocks: Clocks::new(clock, &gpu),
                doorbell: Doorbell::new(&gpu, USERMODE_BYTES)?,
                description: description.clone(),
                engines: gpu.copy_engines()?,
                code_epoch: AtomicU64::new(0),
                semaphores: Arc::default(),
                idle_interrupts: Mutex::default(),
            })
        };
        let session = Arc::new(open().map_err(from_module)?);
        tracing::debug!("opened {:?}, {:?}", session.description, session.engines);
        session.scheduler.start(&session)?;
        Ok(session)
    }

    pub fn sm_count(&self) -> u32 {
        self.description.tpcs * HOPPER.sms_per_tpc
    }

    pub fn timeline(&self) -> Result<Timeline> {
        Timeline::new(&self.semaphores, &self.memory)
    }

    pub fn channel_group(&self, engine: Engine) -> Result<Arc<ChannelGroup>> {
        let space = &self.memory.blocks.space;
        ChannelGroup::new(space, engine, CONTEXT_ADDRESSES).map_err(from_module)
    }

    /// Fails once the GPU has stopped working for this session.
    #[inline]
    pub fn check(&self) -> Result<()> {
        self.health.check()
    }

    /// Waits for a fence that was flushed. Before the first sleep it calls `ask_for_interrupt`.
    pub fn wait(&self, fence: Fence, ask_for_interrupt: impl FnOnce()) -> Result<()> {
        let is_over = || fence.is_reached() || self.health.has_failed();
        if !spin(is_over) {
            self.sleep(is_over, ask_for_interrupt);
        }
        if fence.is_reached() { Ok(()) } else { self.check() }
    }

    #[cold]
    fn sleep(&self, is_over: impl Fn() -> bool, ask_for_interrupt: impl FnOnce()) {
        let (start, idle) = (Instant::now(), self.idle_interrupts.lock().pop());
        let mut interrupt = idle.or_else(|| {
            let interrupt = Interrupt::new(self.memory.blocks.space.gpu());
            interrupt.inspect_err(|error| tracing::debug!("waits will poll: {error}")).ok()
        });
        ask_for_interrupt();
        let (mut slept, mut before) = (Duration::ZERO, self.clocks.now());
        while !is_over() {
            let now = self.clocks.now();
            // A longer gap is time in which this process, or the whole machine, stood still.
            slept += Duration::from_nanos(now.saturating_sub(before)).min(STALL / 8);
            before = now;
            self.health.probe(now);
            if slept > STALL {
                self.health.fail(|| format!("the GPU has made no progress for {STALL:?}"));
            }
            let nap = ((YIELD + start.elapsed()) / 16).min(LONGEST_SLEEP);
            match interrupt.as_mut().map(|interrupt| interrupt.wait(nap)) {
                Some(Ok(woken)) => tracing::trace!(woken, reached = is_over(), "slept"),
                _ => std::thread::sleep(nap),
            }
        }
        self.idle_interrupts.lock().extend(interrupt);
    }
}
