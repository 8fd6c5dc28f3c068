//! Stand-ins for what surrounds the scheduler.

use std::sync::Arc;

pub use ferrule_runtime::background::Awaited;
use ferrule_runtime::device::{Op, Stream, Submission, Submitted};
use ferrule_runtime::{Error, Result};

use crate::queue::{Queue, Sequencing};
use crate::sync::atomic::{AtomicU64, Ordering};

pub fn run(job: Box<dyn FnOnce() + Send>) {
    loom::thread::spawn(job);
}

pub use self::run as run_brief;

pub fn await_end(work: Box<dyn Awaited>) {
    run(Box::new(|| {
        work.block();
        work.resume();
    }));
}

#[derive(Default)]
pub struct Callbacks {}

impl Callbacks {
    pub fn expect(&self) {}
    pub fn let_finish(&self) {}

    pub fn are_expected(&self) -> bool {
        false
    }

    pub fn call(&self, callback: Box<dyn FnOnce() + Send>) {
        callback();
    }
}

pub struct Command {
    pub kind: u32,
    pub sequencing: Sequencing,
    pub ops: Vec<Op>,
    pub resources: Resources,
}

impl Command {
    /// A command with a capital for its name needs much data from another device.
    pub fn named(name: char, sequencing: Sequencing) -> Self {
        let resources = Resources { need_long_copy: name.is_uppercase() };
        Self { kind: 0, sequencing, ops: vec![Op::Replay(Arc::new(name))], resources }
    }
}

pub struct Resources {
    pub need_long_copy: bool,
}

impl Resources {
    pub fn need_long_copy(&self, _: &Context, _: &Member) -> bool {
        self.need_long_copy
    }

    pub fn track_host_copies<Q, T>(&mut self, _: &Q, _: u32, _: &mut T) {}

    pub fn forget_host_copies(&self) {}

    pub fn bring_to(&self, _: &Context, _: &Member) -> Result<()> {
        Ok(())
    }

    pub fn traced_launch(&self) -> Option<&ferrule_runtime::trace::TracedLaunch> {
        None
    }

    pub fn prints(&self) -> bool {
        false
    }

    pub fn open_outputs(&mut self, _: &Member, _: &mut Vec<Op>) -> Result<()> {
        Ok(())
    }

    pub fn note_user(&self, _: &Arc<Queue>) {}
    pub fn complete(&self) -> Result<()> {
        Ok(())
    }
}

/// The names of the commands in the order in which devices got them.
type Log = Arc<std::sync::Mutex<String>>;

pub struct Context {
    pub callbacks: Callbacks,
    members: [Member; 2],
    log: Log,
}

impl Context {
    pub fn with_two_devices() -> Arc<Self> {
        let log = Log::default();
        let member = |index| {
            let device = LogicalDevice { index, name: String::new(), concurrent_streams: 2 };
            Member { index, device: Arc::new(device), log: log.clone() }
        };
        Arc::new(Self { callbacks: Callbacks {}, members: [0, 1].map(member), log })
    }

    pub fn submitted(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    pub fn members(&self) -> &[Member] {
        &self.members
    }

    pub fn member(&self, device: &LogicalDevice) -> Result<&Member> {
        Ok(&self.members[device.index])
    }

    pub fn report(&self, error: &Error) {
        panic!("{error}");
    }

    pub fn add_queue(&self, _: &Arc<Queue>) {}
}

pub struct Member {
    pub index: usize,
    pub device: Arc<LogicalDevice>,
    log: Log,
}

impl Member {
    pub fn check_usable(&self) -> Result<()> {
        Ok(())
    }

    pub fn open(&self) -> Result<&Self> {
        Ok(self)
    }

    pub fn create_stream(&self) -> Result<Box<dyn Stream>> {
        Ok(Box::new(LazyStream { reached: AtomicU64::new(0), log: self.log.clone() }))
    }
}

pub struct LogicalDevice {
    index: usize,
    pub name: String,
    pub concurrent_streams: u32,
}

impl LogicalDevice {
    pub fn info(&self) -> &Self {
        self
    }

    pub fn now(&self) -> Result<u64> {
        Ok(1)
    }
}

/// Reaches a point only when somebody waits for it, so a missing watcher shows as a deadlock.
struct LazyStream {
    reached: AtomicU64,
    log: Log,
}

// SAFETY: it touches no memory.
unsafe impl Stream for LazyStream {
    unsafe fn submit(&self, submission: &Submission<'_>) -> Result<Submitted> {
        if let [Op::Replay(name)] = submission.ops {
            self.log.lock().unwrap().extend(name.downcast_ref::<char>());
        }
        Ok(Submitted::Pending)
    }

    fn flush(&self) {}

    fn reached(&self) -> u64 {
        self.reached.load(Ordering::Acquire)
    }

    fn wait(&self, point: u64) {
        self.reached.fetch_max(point, Ordering::AcqRel);
    }

    fn fault(&self) -> Option<Error> {
        None
    }

    fn take_times(&self, _: u64) -> (u64, u64) {
        (1, 1)
    }
}
