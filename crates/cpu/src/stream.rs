//! A stream on the CPU.
//!
//! A *batch* is the ops of one point. One thread at a time is the stream's *executor*: it takes
//! batches in order and runs each, with the pool's help where that pays. A thread that waits for the
//! stream becomes the executor if there is none, so a launch and its wait need no other thread. A
//! flush hands the stream to a worker instead.

mod failures;

use std::any::Any;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use ferrule_runtime::callback::Callback;
use ferrule_runtime::device::{Alarms, Device, Stream, Submission, Submitted};
use ferrule_runtime::process::generation;
use ferrule_runtime::{Error, Result, error};
use smallvec::SmallVec;

use self::failures::Failures;
use crate::Cpu;
use crate::op::PreparedOp;
use crate::pool::{Divisible, Task};
use crate::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use crate::sync::{Condvar, Mutex, MutexGuard, Spin};

/// This much unflushed work starts by itself, to overlap with the application's own.
const START_NANOS: f32 = 200_000.0;

/// How long a worker leaves a stream to an application that is about to wait for it.
const GRACE: Duration = Duration::from_micros(3);
const WAITER_SPIN: Duration = Duration::from_micros(150);

pub struct CpuStream(Arc<Timeline>);

struct Timeline {
    cpu: Cpu,
    reached: AtomicU64,
    /// The executor's process generation, or 0 if there is no executor. Written under `state`.
    executor: AtomicU32,
    failures: Failures,
    state: Mutex<State>,
    progress: Condvar,
}

#[derive(Default)]
struct State {
    batches: VecDeque<Batch>,
    /// The point of the newest batch so far.
    last_batch: u64,
    unstarted_nanos: f32,
    /// Set to the process generation while a worker is on its way to the stream, or will be sent by
    /// another stream; else 0. A forked child must not count on its parent's workers.
    worker_due_in: u32,
    /// The earliest point that a sleeping thread waits for.
    wake_at: Option<u64>,
    /// Streams that are blocked until this one reaches a point.
    dependents: Vec<Point>,
    alarms: Vec<(u64, Callback)>,
    times: VecDeque<(u64, u64)>,
}

type Point = (Arc<Timeline>, u64);

struct Batch {
    point: u64,
    ops: SmallVec<[PreparedOp; 1]>,
    waits: Vec<Point>,
    timed: bool,
}

/// Why a thread is not, or no longer, the executor.
enum Stop {
    Finished,
    /// Another thread is the executor.
    Busy,
    /// The next batch waits for this point of another stream.
    Blocked(Point),
}

impl CpuStream {
    pub fn new(cpu: Cpu) -> Self {
        let (reached, executor, failures, state, progress) = Default::default();
        Self(Arc::new(Timeline { cpu, reached, executor, failures, state, progress }))
    }
}

// SAFETY: a point is reached only after its ops have returned on every thread. A stream faults only
// in a forked child, where the thread that ran it does not exist.
unsafe impl Stream for CpuStream {
    unsafe fn submit(&self, submission: &Submission<'_>) -> Result<Submitted> {
        let (timeline, &Submission { point, timed, awaited, .. }) = (&self.0, submission);
        let cache_size = timeline.cpu.info().cache_size;
        let mut ops = SmallVec::<[PreparedOp; 1]>::new();
        for given in submission.ops {
            // SAFETY: the caller's promise lasts until the point is reached, which follows its ops.
            ops.push(unsafe { PreparedOp::new(given, cache_size) }?);
        }
        let is_next = submission.waits.is_empty() && timeline.has_reached(point - 1);
        if is_next && ops.len() <= 8 && ops.iter().all(PreparedOp::is_short) {
            let run = |op: &PreparedOp| op.run(0..op.units());
            if let Some(times) = timeline.run_batch(point, &ops, &[], timed, run) {
                timeline.state.lock().times.push_back(times);
            }
            timeline.reached.store(point, Ordering::Release);
            return Ok(Submitted::Done);
        }

        let other = |&(stream, point): &(&dyn Stream, u64)| {
            let stream = (stream as &dyn Any).downcast_ref::<Self>();
            (stream.expect("waits are on the same device").0.clone(), point)
        };
        let waits = submission.waits.iter().map(other).collect();
        let nanos: f32 = ops.iter().map(|op| op.nanos().unwrap_or(START_NANOS)).sum();
        let mut state = timeline.state.lock();
        state.batches.push_back(Batch { point, ops, waits, timed });
        state.last_batch = point;
        state.unstarted_nanos += nanos;
        if !awaited && state.unstarted_nanos >= START_NANOS {
            timeline.start(state);
        }
        Ok(Submitted::Pending)
    }

    fn flush(&self) {
        self.0.start(self.0.state.lock());
    }

    fn reached(&self) -> u64 {
        self.0.reached.load(Ordering::Acquire)
    }

    fn wait(&self, point: u64) {
        if self.0.has_reached(point) {
            return;
        }
        let _active = self.0.cpu.pool().enter();
        let mut goals: SmallVec<[Point; 2]> = SmallVec::new();
        loop {
            let (timeline, point) = goals.last().map_or((&self.0, point), |goal| (&goal.0, goal.1));
            match timeline.execute(point) {
                Stop::Finished if goals.is_empty() => return,
                Stop::Finished => _ = goals.pop(),
                Stop::Busy if timeline.is_abandoned() => return,
                Stop::Busy => timeline.help_executor(point),
                Stop::Blocked(goal) => goals.push(goal),
            }
        }
    }

    fn fault(&self) -> Option<Error> {
        // Only a fork abandons a stream, so a process that was never forked skips the lock.
        let abandoned = generation() > 1 && {
            let state = self.0.state.lock();
            let waits = state.batches.front().map_or(&[][..], |batch| &batch.waits);
            self.0.is_abandoned() || waits.iter().any(|wait| wait.0.is_abandoned())
        };
        abandoned.then(|| error!(CL_OUT_OF_RESOURCES, "the process forked while the command ran"))
    }

    fn take_times(&self, _: u64) -> (u64, u64) {
        self.0.state.lock().times.pop_front().unwrap_or_default()
    }

    fn take_failure(&self, point: u64) -> Option<Error> {
        self.0.failures.take(point, || self.reached().max(self.0.state.lock().last_batch))
    }

    fn has_failed(&self, point: u64) -> bool {
        self.0.failures.cause_at(point).is_some()
    }

    fn alarms(&self) -> Option<&dyn Alarms> {
        Some(self)
    }
}

impl Alarms for CpuStream {
    fn set(&self, point: u64, callback: Callback) {
        let mut state = self.0.state.lock();
        if self.0.has_reached(point) { callback() } else { state.alarms.push((point, callback)) }
    }
}

impl Task for Timeline {
    fn run(self: Arc<Self>) {
        let mut grace = Spin::new(GRACE);
        while !self.has_executor() && grace.more() {}
        let mut state = self.state.lock();
        state.worker_due_in = 0;
        if let Stop::Blocked((awaited, point)) = self.execute_locked(state, u64::MAX) {
            state = self.state.lock();
            state.worker_due_in = generation();
            drop(state);
            awaited.resume_at(self, point);
        }
    }
}

impl Timeline {
    fn has_reached(&self, point: u64) -> bool {
        self.reached.load(Ordering::Acquire) >= point
    }

    fn has_executor(&self) -> bool {
        self.executor.load(Ordering::Relaxed) != 0
    }

    /// Whether the executor stayed behind in the parent process.
    fn is_abandoned(&self) -> bool {
        ![0, generation()].contains(&self.executor.load(Ordering::Relaxed))
    }

    fn id(&self) -> usize {
        std::ptr::from_ref(self) as usize
    }

    /// Runs a point's ops, unless a failure has cancelled it. Returns its times if it is `timed`.
    #[inline]
    fn run_batch(
        &self,
        point: u64,
        ops: &[PreparedOp],
        waits: &[Point],
        timed: bool,
        run: impl Fn(&PreparedOp),
    ) -> Option<(u64, u64)> {
        let now = || self.cpu.now().unwrap_or(0);
        let start = timed.then(now);
        if self.failures.cause_at(point).is_none() {
            let inherited = waits.iter().find_map(|wait| wait.0.failures.cause_at(wait.1));
            let own = |op: &PreparedOp| op.complete(&run).err();
            if let Some(failure) = inherited.or_else(|| ops.iter().find_map(own)) {
                self.failures.begin(point, failure);
            }
        }
        start.map(|start| (start, now()))
    }

    /// Makes sure that every batch will run.
    fn start(self: &Arc<Self>, mut state: MutexGuard<'_, State>) {
        state.unstarted_nanos = 0.0;
        if !state.batches.is_empty() && !self.has_executor() && state.worker_due_in != generation()
        {
            state.worker_due_in = generation();
            drop(state);
            self.cpu.pool().send(self.clone());
        }
    }

    /// Sends a worker to `dependent` once `point` is reached.
    fn resume_at(&self, dependent: Arc<Self>, point: u64) {
        let mut state = self.state.lock();
        if self.has_reached(point) {
            drop(state);
            self.cpu.pool().send(dependent);
        } else {
            state.dependents.push((dependent, point));
        }
    }

    fn execute(self: &Arc<Self>, until: u64) -> Stop {
        self.execute_locked(self.state.lock(), until)
    }

    /// After [`Stop::Blocked`] the caller must see to it that the stream is executed again.
    fn execute_locked<'a>(
        self: &'a Arc<Self>,
        mut state: MutexGuard<'a, State>,
        until: u64,
    ) -> Stop {
        if self.has_reached(until) {
            return Stop::Finished;
        }
        if self.has_executor() {
            return Stop::Busy;
        }
        self.executor.store(generation(), Ordering::Relaxed);
        let mut stop = Stop::Finished;
        while let Some(batch) = state.batches.front().filter(|batch| batch.point <= until) {
            if let Some(wait) = batch.waits.iter().find(|wait| !wait.0.has_reached(wait.1)) {
                stop = Stop::Blocked(wait.clone());
                break;
            }
            let batch = state.batches.pop_front().expect("seen above");
            drop(state);
            let run = |op: &PreparedOp| self.cpu.pool().run(op, self.id());
            let point = batch.point;
            let times = self.run_batch(point, &batch.ops, &batch.waits, batch.timed, run);
            drop(batch);
            state = self.state.lock();
            state.times.extend(times);
            self.reach(&mut state, point);
        }
        self.executor.store(0, Ordering::Relaxed);
        if state.wake_at.take().is_some() {
            self.progress.notify_all();
        }
        // A wait flushes, so whatever is left must run too.
        if matches!(stop, Stop::Finished) {
            self.start(state);
        }
        stop
    }

    fn reach(&self, state: &mut State, point: u64) {
        self.reached.store(point, Ordering::Release);
        if state.wake_at.take_if(|wanted| *wanted <= point).is_some() {
            self.progress.notify_all();
        }
        for (dependent, _) in state.dependents.extract_if(.., |dependent| dependent.1 <= point) {
            self.cpu.pool().send(dependent);
        }
        state.alarms.extract_if(.., |alarm| alarm.0 <= point).for_each(|(_, callback)| callback());
    }

    /// Helps the executor, or sleeps, until that reaches `point` or stops.
    fn help_executor(&self, point: u64) {
        let pool = self.cpu.pool();
        let pending = || !self.has_reached(point) && self.has_executor();
        let mut spin = Spin::new(WAITER_SPIN);
        while pending() && pool.has_spare_core() && spin.more() {
            if pool.help(Some(self.id()), &|| !self.has_reached(point)) {
                spin = Spin::new(WAITER_SPIN);
            }
        }
        if pending() {
            let _asleep = pool.step_out();
            let mut state = self.state.lock();
            while pending() {
                state.wake_at = Some(state.wake_at.map_or(point, |other| other.min(point)));
                state = self.progress.wait(state);
            }
        }
    }
}
