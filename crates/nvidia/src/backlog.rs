//! The points of a stream that a thread must take in hand: those with transfers, those that the GPU
//! must not get yet, and all behind them.
//!
//! Whoever waits for such a point does the work, so a blocking call needs no other thread. For the
//! rest a background thread is asked.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use ferrule_runtime::device::Op;
use ferrule_runtime::sync::{Condvar, Mutex, MutexGuard};
use ferrule_runtime::{Error, Result, background};
use smallvec::SmallVec;

use crate::session::spin;
use crate::stream::{Lane, Manner};

pub struct Deferred {
    pub point: u64,
    pub ops: SmallVec<[Op; 1]>,
    pub waits: Vec<(Arc<Lane>, u64)>,
    pub timed: bool,
}

#[derive(Default)]
pub struct Backlog {
    state: Mutex<State>,
    turn_ended: Condvar,
    failure: OnceLock<Error>,
}

#[derive(Default)]
struct State {
    points: VecDeque<Deferred>,
    /// A thread is working on the point before `points`.
    is_busy: bool,
    has_worker: bool,
    sleepers: usize,
}

impl Backlog {
    pub fn check(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// Ends the stream. The GPU has none of its work, and a thread whose turn it is waits for that.
    pub fn fail(&self, failure: Error) {
        self.failure.get_or_init(|| failure);
    }

    fn end_turn(&self, mut state: MutexGuard<'_, State>, failure: Option<Error>) {
        let abandoned = failure.map(|failure| {
            self.failure.get_or_init(|| failure);
            std::mem::take(&mut state.points)
        });
        state.is_busy = false;
        if state.sleepers > 0 {
            self.turn_ended.notify_all();
        }
        drop((state, abandoned));
    }
}

impl Lane {
    pub fn defer(self: &Arc<Self>, deferred: Deferred, is_awaited: bool) {
        let mut state = self.backlog.state.lock();
        state.points.push_back(deferred);
        if !is_awaited && !std::mem::replace(&mut state.has_worker, true) {
            drop(state);
            let lane = self.clone();
            background::run(Box::new(move || {
                while lane.next_for_worker().is_some_and(|point| lane.work_until(point).is_ok()) {}
            }));
        }
    }

    fn next_for_worker(&self) -> Option<u64> {
        let mut state = self.backlog.state.lock();
        let point = state.points.back().map(|last| last.point);
        state.has_worker = point.is_some();
        point
    }

    /// Returns once `point` has left the backlog.
    pub fn work_until(self: &Arc<Self>, point: u64) -> Result<()> {
        let has_left = || self.encoded.load(Ordering::Acquire) >= point;
        let mut has_spun = false;
        while !has_left() {
            let mut state = self.backlog.state.lock();
            self.backlog.check()?;
            if has_left() {
                break;
            } else if !state.is_busy {
                let next = state.points.pop_front().expect("the point was submitted");
                state.is_busy = true;
                drop(state);
                self.take_turn(next);
            } else if !std::mem::replace(&mut has_spun, true) {
                drop(state);
                spin(|| has_left() || !self.backlog.state.lock().is_busy);
            } else {
                state.sleepers += 1;
                self.backlog.turn_ended.wait(state).sleepers -= 1;
            }
        }
        Ok(())
    }

    fn take_turn(self: &Arc<Self>, deferred: Deferred) {
        let failure = self.run(&deferred).err();
        if failure.is_some() {
            // Earlier points may still use memory, which the failure lets the runtime free.
            let _ = self.wait(deferred.point - 1);
        }
        self.backlog.end_turn(self.backlog.state.lock(), failure);
    }

    fn run(
        self: &Arc<Self>,
        &Deferred { point, ref ops, ref waits, timed }: &Deferred,
    ) -> Result<()> {
        self.session.check()?;
        waits.iter().try_for_each(|(lane, point)| lane.work_until(*point))?;
        let waits: SmallVec<[_; 4]> = waits.iter().map(|(lane, point)| (lane, *point)).collect();
        let encode =
            || self.encode(point, ops, &waits, Manner { timed, is_urgent: false, may_wait: true });
        if encode()? {
            return Ok(());
        }
        waits.iter().try_for_each(|(lane, point)| lane.wait(*point))?;
        self.wait(point - 1)?;
        if encode()? { Ok(()) } else { self.run_on_host(point, ops, timed) }
    }

    /// A lost session counts only once no thread is at the stream's memory.
    pub fn fault(&self) -> Option<Error> {
        if let Some(failure) = self.backlog.failure.get() {
            return Some(failure.clone());
        }
        let lost = self.session.check().err()?;
        let state = self.backlog.state.lock();
        (!state.is_busy).then(|| self.backlog.end_turn(state, Some(lost.clone())))?;
        Some(lost)
    }
}
