//! An operating system that each test owns.

use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, Weak};
use std::time::Duration;

use ferrule_kmd::{DrmNode, Errno, Fd, MmapRaw, Os};

use crate::MockClock;
use crate::gpu::{Condition, Machine, Model, Statistics};

/// How often idle GPUs look at their rings.
const POLL: Duration = Duration::from_micros(100);

pub struct MockOs {
    clock: Arc<MockClock>,
    machine: Mutex<Machine>,
    interrupted: Condvar,
}

impl MockOs {
    /// A machine with no GPU.
    pub fn new() -> Arc<Self> {
        Self::with_gpus(&[])
    }

    pub fn with_gpu(model: Model) -> Arc<Self> {
        Self::with_gpus(&[model])
    }

    /// A thread runs the GPUs for as long as the machine exists.
    pub fn with_gpus(models: &[Model]) -> Arc<Self> {
        let clock = MockClock::new();
        let machine = Mutex::new(Machine::new(models, clock.clone()));
        let os = Arc::new(Self { clock, machine, interrupted: Condvar::new() });
        if !models.is_empty() {
            let os = Arc::downgrade(&os);
            std::thread::spawn(move || run_gpus(&os));
        }
        os
    }

    pub fn clock(&self) -> &Arc<MockClock> {
        &self.clock
    }

    fn machine(&self) -> MutexGuard<'_, Machine> {
        self.machine.lock().expect("the mock GPU saw a violation")
    }

    /// The version that the kernel module reports, and whose layouts it expects.
    pub fn set_release(&self, version: &str) {
        self.machine().release = version.into();
    }

    /// Gives the machine WSL's device node.
    pub fn set_wsl(&self) {
        self.machine().is_wsl = true;
    }

    pub fn set_drm_nodes(&self, nodes: Vec<DrmNode>) {
        self.machine().drm_nodes = nodes;
    }

    /// Makes one open, ioctl or mapping fail: the one that follows `successes` more of them.
    pub fn fail_call_after(&self, successes: u64) {
        let mut machine = self.machine();
        machine.failing_call = machine.statistics.calls + successes;
    }

    /// Stops the next kernel that starts, and its channel group, with this Xid.
    pub fn fault_next_kernel(&self, xid: u32) {
        self.machine().pending_fault = Some(xid);
    }

    pub fn set_condition(&self, condition: Condition) {
        self.machine().condition = condition;
    }

    /// Acts as if the process had died: the GPUs take no more work. Returns the steps until they are
    /// idle, unless that is more than `most`. They are lost afterwards, so that the driver's waits end.
    pub fn outlive_process(&self, most: u64) -> Option<u64> {
        let mut machine = self.machine();
        machine.condition = Condition::Working;
        let steps = machine.run_dry(most);
        machine.condition = Condition::Lost;
        steps
    }

    pub fn statistics(&self) -> Statistics {
        self.machine().statistics
    }

    pub fn video_bytes_in_use(&self) -> u64 {
        self.machine().video_bytes_in_use(None)
    }

    /// The descriptors and objects that are still open.
    pub fn live_objects(&self) -> Vec<String> {
        self.machine().live_objects()
    }
}

fn run_gpus(os: &Weak<MockOs>) {
    while let Some(os) = os.upgrade() {
        let progressed = os.machine().step();
        os.interrupted.notify_all();
        drop(os);
        if progressed { std::thread::yield_now() } else { std::thread::sleep(POLL) }
    }
}

impl Os for MockOs {
    fn open(&self, path: &Path) -> Result<Fd, Errno> {
        self.machine().open(path)
    }

    fn may_open(&self, path: &Path) -> bool {
        self.machine().may_open(path)
    }

    unsafe fn close(&self, fd: Fd) {
        self.machine().close(fd);
    }

    unsafe fn ioctl(&self, fd: Fd, request: u32, argument: &mut [u8]) -> Result<(), Errno> {
        // SAFETY: the caller vouches for the pointers in the argument.
        unsafe { self.machine().ioctl(fd, request, argument) }
    }

    fn map(&self, fd: Fd, bytes: usize) -> Result<MmapRaw, Errno> {
        self.machine().map(fd, bytes)
    }

    unsafe fn wait(&self, fd: Fd, timeout: Duration) -> Result<bool, Errno> {
        let is_quiet = |machine: &mut Machine| !machine.take_interrupt(fd);
        let waited = self.interrupted.wait_timeout_while(self.machine(), timeout, is_quiet);
        Ok(!waited.expect("the mock GPU saw a violation").1.timed_out())
    }

    fn drm_nodes(&self) -> Vec<DrmNode> {
        self.machine().drm_nodes.clone()
    }
}
