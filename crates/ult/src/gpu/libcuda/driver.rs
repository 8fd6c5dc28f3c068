//! The mock's objects, and the running of its streams.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock};

use ferrule_hw::bank::{Prologue, STACK_RESERVE, STACK_TOP};

use super::{Card, Statistics};
use crate::MockClock;
use crate::gpu::ptx::{Grid, Pace, Program, Resources};
use crate::gpu::unified::{BadAddress, Space};

pub const SM_COUNT: u32 = 1;
pub const REGISTERS: u32 = 64;

/// Far from all that the host maps.
const VIDEO_ADDRESSES: u64 = 0x10_0000_0000;
const SHARED_WINDOW: u64 = 0xf4_0000_0000;
const LOCAL_WINDOW: u64 = 0xf6_0000_0000;

/// A launch runs this long before another stream gets a turn.
const STEPS_PER_TURN: u32 = 16;

#[derive(Default)]
pub struct Listing {
    pub version: i32,
    pub gpus: Vec<usize>,
    pub is_started: bool,
}

thread_local! {
    /// Each test has a machine of its own.
    pub static LISTED: RefCell<Listing> = RefCell::default();
}

pub struct Gpu {
    pub card: Card,
    pub version: i32,
    pub statistics: Statistics,
    pub failing_call: u64,
    clock: Arc<MockClock>,
}

/// The time at which one recording of an event was reached.
pub type Mark = Arc<OnceLock<u64>>;

pub struct Function {
    pub program: Arc<Program>,
    pub parameter_bytes: usize,
    pub max_threads: u32,
    pub max_dynamic_bytes: u32,
}

#[derive(Clone)]
pub struct Launch {
    /// Its code must stay loaded.
    pub function: usize,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub parameter: Vec<u8>,
}

pub enum Command {
    Launch(Launch, Option<Box<Grid>>),
    /// The source, the target and the length of each row.
    Copy(Vec<(u64, u64, usize)>),
    Write(u64, u32),
    Reach(Mark),
    Await(Mark),
}

pub enum Object {
    Stream(VecDeque<Command>),
    Event {
        is_timed: bool,
        mark: Option<Mark>,
    },
    /// Its handle is that of its function too.
    Module(Function),
    Graph(Vec<Launch>),
    /// Its handle is its address.
    Memory {
        bytes: u64,
        is_video: bool,
    },
}

pub struct Context {
    pub gpu: usize,
    pub has_faulted: bool,
    pub objects: BTreeMap<usize, Object>,
}

#[derive(Default)]
pub struct Driver {
    pub gpus: Vec<Gpu>,
    pub contexts: BTreeMap<usize, Context>,
    pub space: Space,
    handles: usize,
    video_used: u64,
}

pub fn driver() -> MutexGuard<'static, Driver> {
    static DRIVER: LazyLock<Mutex<Driver>> = LazyLock::new(Mutex::default);
    DRIVER.lock().expect("the mock libcuda saw a violation")
}

impl Gpu {
    pub fn new(card: Card, version: i32, clock: Arc<MockClock>) -> Self {
        Self { card, version, statistics: Statistics::default(), failing_call: u64::MAX, clock }
    }
}

impl Driver {
    pub fn new_handle(&mut self) -> usize {
        self.handles += 1;
        self.handles
    }

    /// No address is used twice, so a use after a free is a fault.
    pub fn new_video_address(&mut self, bytes: u64) -> u64 {
        let address = VIDEO_ADDRESSES + self.video_used;
        self.video_used += bytes.next_multiple_of(256) + 256;
        address
    }

    pub fn objects(&self, gpu: usize) -> impl Iterator<Item = &Object> {
        self.contexts.values().filter(move |it| it.gpu == gpu).flat_map(|it| it.objects.values())
    }

    pub fn live_objects(&self, gpu: usize) -> usize {
        self.contexts.values().filter(|it| it.gpu == gpu).count() + self.objects(gpu).count()
    }

    /// Gives some streams a turn. Returns whether any has work.
    pub fn step(&mut self, random: &mut fastrand::Rng) -> bool {
        let mut has_work = false;
        for context in self.contexts.values_mut().filter(|it| !it.has_faulted) {
            let is_busy =
                |it: &Object| matches!(it, Object::Stream(commands) if !commands.is_empty());
            let busy: Vec<_> =
                context.objects.iter().filter(|it| is_busy(it.1)).map(|it| *it.0).collect();
            let Some(stream) = random.choice(busy) else { continue };
            has_work = true;
            let gpu = &mut self.gpus[context.gpu];
            context.has_faulted = context.run(stream, gpu, &self.space).is_err();
        }
        has_work
    }
}

impl Context {
    pub fn function(&mut self, handle: usize) -> &mut Function {
        match self.objects.get_mut(&handle) {
            Some(Object::Module(function)) => function,
            _ => panic!("{handle} is no function of the context"),
        }
    }

    pub fn stream(&mut self, handle: usize) -> &mut VecDeque<Command> {
        match self.objects.get_mut(&handle) {
            Some(Object::Stream(commands)) => commands,
            _ => panic!("{handle} is no stream of the context"),
        }
    }

    fn run(&mut self, stream: usize, gpu: &mut Gpu, space: &Space) -> Result<(), BadAddress> {
        let mut command = self.stream(stream).pop_front().expect("the stream is busy");
        let is_complete = match &mut command {
            Command::Reach(mark) => mark.set(gpu.clock.tick()).is_ok(),
            &mut Command::Write(address, value) => {
                // SAFETY: the word is mapped.
                let word = unsafe { AtomicU32::from_ptr(space.resolve(address, 4)?.cast()) };
                word.store(value, Ordering::Release);
                true
            }
            Command::Await(mark) => mark.get().is_some(),
            Command::Copy(rows) => {
                for &(from, to, bytes) in &*rows {
                    let (from, to) = (space.resolve(from, bytes)?, space.resolve(to, bytes)?);
                    // SAFETY: both ranges are mapped.
                    unsafe { to.copy_from(from, bytes) };
                }
                true
            }
            Command::Launch(launch, grid) => {
                let program = &self.function(launch.function).program;
                let grid =
                    grid.get_or_insert_with(|| launch.start(program, gpu.statistics.launches));
                let mut is_complete = false;
                for _ in 0..STEPS_PER_TURN {
                    let pace =
                        Pace { sm_count: SM_COUNT, time: gpu.clock.tick(), longest_block: &mut 0 };
                    is_complete = is_complete || grid.step(space, pace)?;
                }
                gpu.statistics.launches += u64::from(is_complete);
                is_complete
            }
        };
        if !is_complete {
            self.stream(stream).push_front(command);
        }
        Ok(())
    }
}

impl Launch {
    fn start(&self, program: &Arc<Program>, seed: u64) -> Box<Grid> {
        let Self { grid, block, shared_bytes: dynamic_shared_bytes, .. } = *self;
        let stack_bytes = (program.private.0 + program.private.1) as u32 + 2 * STACK_RESERVE;
        let prologue = Prologue {
            block,
            grid,
            shared_window: SHARED_WINDOW,
            local_window: LOCAL_WINDOW,
            stack_top: STACK_TOP,
            dynamic_shared_bytes,
        };
        let resources = Resources { registers: REGISTERS, dynamic_shared_bytes, stack_bytes };
        Box::new(Grid::new(program.clone(), resources, prologue, self.parameter.clone(), seed))
    }
}
