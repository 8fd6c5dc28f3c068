//! An open GPU: what all its channels need, and how to wait for them.

pub mod clock;
pub mod health;
pub mod timeline;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use ferrule_hw::Generation;
use ferrule_hw::ring::USERMODE_BYTES;
use ferrule_kmd::nvidia::abi::escapes::Card;
use ferrule_kmd::nvidia::{
    AddressSpace, ChannelGroup, Client, CopyEngines, Description, Doorbell, Engine, Gpu, Interrupt,
};
use ferrule_kmd::{Clock, Os};
use ferrule_runtime::Result;
use ferrule_runtime::sync::Mutex;

use self::clock::Clocks;
use self::health::Health;
use self::timeline::{Fence, SemaphorePool, Timeline};
use crate::common::chip::Chip;
use crate::common::grid::Direction;
use crate::common::waiting::{nap, spin};
use crate::direct::error::from_module;
use crate::direct::memory::{CONTEXT_ADDRESSES, Memory};

/// Only a channel's last command raises an interrupt, so a sleeper also wakes this often.
const LONGEST_SLEEP: Duration = Duration::from_millis(5);
/// A fence that one wait has slept for this long will not be reached.
const STALL: Duration = Duration::from_secs(120);

/// What discovery has learnt about a GPU.
#[derive(Clone, Debug)]
pub struct Hardware {
    pub generation: &'static Generation,
    pub description: Description,
    pub chip: Chip,
}

pub struct Connection {
    /// It holds the channels, and comes first so that they stop before the semaphores are freed.
    pub health: Health,
    pub memory: Memory,
    pub clocks: Clocks,
    pub doorbell: Doorbell,
    pub hardware: Hardware,
    pub engines: CopyEngines,
    /// How many programs have been loaded.
    pub code_epoch: AtomicU64,
    pub direction: Arc<Direction>,
    semaphores: Arc<SemaphorePool>,
    idle_interrupts: Mutex<Vec<Interrupt>>,
}

impl Connection {
    pub fn open(
        os: &Arc<dyn Os>,
        clock: &Arc<dyn Clock>,
        card: &Card,
        hardware: &Hardware,
    ) -> Result<Arc<Self>> {
        let open = || {
            // A client of its own works in a forked child, and closing it frees whatever is left.
            let gpu = Gpu::open(&Client::open(os)?, card)?;
            Ok(Self {
                health: Health::default(),
                memory: Memory::new(AddressSpace::new(&gpu)?, &hardware.description),
                clocks: Clocks::new(clock, &gpu),
                doorbell: Doorbell::new(&gpu, USERMODE_BYTES)?,
                hardware: hardware.clone(),
                engines: gpu.copy_engines()?,
                code_epoch: AtomicU64::new(0),
                direction: Arc::default(),
                // SAFETY: channels, streams and transfers hold the fences, and each holds the connection.
                semaphores: unsafe { SemaphorePool::new() },
                idle_interrupts: Mutex::default(),
            })
        };
        let connection = open().map_err(from_module)?;
        tracing::debug!("opened {:?}, {:?}", hardware.description, connection.engines);
        Ok(Arc::new(connection))
    }

    pub fn timeline(&self) -> Result<Timeline> {
        Timeline::new(&self.semaphores, &self.memory)
    }

    pub fn channel_group(&self, engine: Engine) -> Result<Arc<ChannelGroup>> {
        let space = &self.memory.blocks.space;
        ChannelGroup::new(space, engine, CONTEXT_ADDRESSES).map_err(from_module)
    }

    /// Fails once the GPU has stopped working for this connection.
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
            let nap = nap(start, LONGEST_SLEEP);
            match interrupt.as_mut().map(|interrupt| interrupt.wait(nap)) {
                Some(Ok(woken)) => tracing::trace!(woken, reached = is_over(), "slept"),
                _ => std::thread::sleep(nap),
            }
        }
        self.idle_interrupts.lock().extend(interrupt);
    }
}
