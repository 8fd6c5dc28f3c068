//! The points of a stream that need a thread: those with transfers, those that the GPU must not get
//! yet, and all behind them.
//!
//! Whoever waits for such a point does the work, so a blocking call needs no other thread. A background
//! thread does the rest.

use std::collections::VecDeque;
use std::sync::Arc;

use ferrule_runtime::device::Op;
use ferrule_runtime::sync::{Condvar, Mutex, MutexGuard};
use ferrule_runtime::{Error, Result, background};
use smallvec::SmallVec;

use super::encoder::{Encoder, Point, Urgency};
use super::waiting::spin;

pub struct Deferred<E> {
    pub point: u64,
    pub ops: SmallVec<[Op; 1]>,
    pub waits: Vec<(Arc<Backlog<E>>, u64)>,
    pub timed: bool,
    pub follows_unseen: bool,
}

pub struct Backlog<E> {
    state: Mutex<State<E>>,
    turn_ended: Condvar,
    pub encoder: E,
}

struct State<E> {
    points: VecDeque<Deferred<E>>,
    /// A thread is taking its turn, with the point before `points`.
    is_busy: bool,
    has_worker: bool,
    sleepers: usize,
}

impl<E: Encoder> Backlog<E> {
    pub fn new(encoder: E) -> Self {
        let state =
            State { points: VecDeque::new(), is_busy: false, has_worker: false, sleepers: 0 };
        Self { state: Mutex::new(state), turn_ended: Condvar::default(), encoder }
    }

    /// # Safety
    /// The memory that the ops name stays valid until the point is reached or [`Self::fault`] gives an
    /// error.
    pub unsafe fn defer(self: &Arc<Self>, deferred: Deferred<E>, is_awaited: bool) {
        let mut state = self.state.lock();
        state.points.push_back(deferred);
        if !is_awaited && !std::mem::replace(&mut state.has_worker, true) {
            drop(state);
            let this = self.clone();
            background::run(Box::new(move || {
                while this.next_for_worker().is_some_and(|point| this.work_until(point).is_ok()) {}
            }));
        }
    }

    /// Waits until a point of the stream is complete, whether it is in the backlog or not.
    pub fn wait(&self, point: u64) -> Result<()> {
        if self.encoder.reached() >= point {
            return Ok(());
        }
        self.work_until(point)?;
        self.encoder.wait(point)
    }

    /// A lost GPU counts only once no thread is using the stream's memory.
    pub fn fault(&self) -> Option<Error> {
        if let Err(failure) = self.encoder.check() {
            return Some(failure);
        }
        let lost = self.encoder.check_gpu().err()?;
        let state = self.state.lock();
        (!state.is_busy).then(|| self.end_turn(state, Some(lost.clone())))?;
        Some(lost)
    }

    fn next_for_worker(&self) -> Option<u64> {
        let mut state = self.state.lock();
        let point = state.points.back().map(|last| last.point);
        state.has_worker = point.is_some();
        point
    }

    /// Returns once `point` has left the backlog.
    fn work_until(&self, point: u64) -> Result<()> {
        let has_left = || self.encoder.encoded() >= point;
        let mut has_spun = false;
        while !has_left() {
            let mut state = self.state.lock();
            self.encoder.check()?;
            if has_left() {
                break;
            } else if !state.is_busy {
                let next = state.points.pop_front().expect("the point was submitted");
                state.is_busy = true;
                drop(state);
                self.take_turn(next);
            } else if !std::mem::replace(&mut has_spun, true) {
                drop(state);
                spin(|| has_left() || !self.state.lock().is_busy);
            } else {
                state.sleepers += 1;
                self.turn_ended.wait(state).sleepers -= 1;
            }
        }
        Ok(())
    }

    fn take_turn(&self, deferred: Deferred<E>) {
        let failure = self.run(&deferred).err();
        if failure.is_some() {
            // Earlier points may still use memory, which the failure lets the runtime free.
            let _ = self.wait(deferred.point - 1);
        }
        self.end_turn(self.state.lock(), failure);
    }

    fn end_turn(&self, mut state: MutexGuard<'_, State<E>>, failure: Option<Error>) {
        let abandoned = failure.map(|failure| {
            self.encoder.fail(failure);
            std::mem::take(&mut state.points)
        });
        state.is_busy = false;
        if state.sleepers > 0 {
            self.turn_ended.notify_all();
        }
        drop((state, abandoned));
    }

    fn run(&self, deferred: &Deferred<E>) -> Result<()> {
        let &Deferred { point: number, ref ops, ref waits, timed, follows_unseen } = deferred;
        self.encoder.check_gpu()?;
        waits.iter().try_for_each(|(other, point)| other.work_until(*point))?;
        let encoders: SmallVec<[_; 4]> =
            waits.iter().map(|(other, point)| (&other.encoder, *point)).collect();
        let point = Point { number, ops, waits: &encoders, timed, follows_unseen };
        // SAFETY: the caller of `defer` keeps the ops' memory valid.
        let encode = || unsafe { self.encoder.encode(&point, Urgency::Blocking) };
        if encode()? {
            return Ok(());
        }
        waits.iter().try_for_each(|(other, point)| other.wait(*point))?;
        self.wait(number - 1)?;
        // SAFETY: as above, and all that the point follows is complete.
        if encode()? { Ok(()) } else { unsafe { self.encoder.run_on_host(&point) } }
    }
}
