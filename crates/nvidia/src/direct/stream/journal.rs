//! Keeps a stream's order when a launch stops before it is complete.
//!
//! A launch that polls carries a deadline. If it leaves work undone, it [halts](super::halt) the stream:
//! the launches behind it do nothing, although their fences are reached. So the channels always drain,
//! and nothing waits on the GPU for a host that may be dead. The journal keeps those launches, and a
//! thread completes the suspended one and then runs the later ones again.
//!
//! A copy engine cannot be made to do nothing, and other streams would not see the halt. Such work
//! waits on the host until the launches before it are *certain* to have run.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ferrule_runtime::sync::{Condvar, Mutex};
use ferrule_runtime::{Result, process};
use smallvec::SmallVec;

use super::halt::{Halt, INDEX_BITS, point_of, serial};
use super::rounds;
use super::state::StreamState;
use crate::direct::memory::Buffer;
use crate::direct::watcher::{POLL_PERIOD, Watched};
use crate::direct::work::launch::Launch;
use crate::direct::work::{Demand, Work, flatten};

pub struct Journal {
    /// The last point with a launch that polls.
    last_polling: AtomicU64,
    log: Mutex<Log>,
    notice_changed: Condvar,
    stream: Arc<StreamState>,
}

#[derive(Default)]
struct Log {
    /// The points that may have to run again.
    entries: VecDeque<Entry>,
    slots: Option<Arc<Buffer>>,
    is_watched: bool,
}

struct Entry {
    point: u64,
    launches: SmallVec<[Launch<'static>; 1]>,
    slots: Option<Arc<Buffer>>,
}

impl Log {
    fn forget(&mut self, reached: u64) {
        while self.entries.pop_front_if(|entry| entry.point <= reached).is_some() {}
    }
}

impl Journal {
    pub fn new(stream: &Arc<StreamState>) -> Self {
        let (last_polling, log, notice_changed) = Default::default();
        Self { last_polling, log, notice_changed, stream: stream.clone() }
    }

    /// Whether reaching the fence of `point` will mean that the point is complete.
    #[inline]
    pub fn is_certain(&self, point: u64) -> bool {
        let Some(halt) = self.stream.halt() else { return true };
        let fenced = self.stream.timeline.reached();
        match halt.halted_point() {
            Some(halted) => point < halted && point <= fenced,
            None => point.min(self.last_polling.load(Ordering::Acquire)) <= fenced,
        }
    }

    /// Has `submit` give the GPU a point's work in a form that can run again. Returns false if the
    /// journal or `submit` cannot take it now.
    pub fn submit(
        self: &Arc<Self>,
        point: u64,
        (work, demand): (&[Work<'_>], Demand),
        submit: impl FnOnce(&[Work<'_>]) -> Result<bool>,
    ) -> Result<bool> {
        if demand.copies || demand.launches >> INDEX_BITS != 0 {
            return Ok(false);
        }
        let (halt, connection) = (self.stream.halt_or_new()?, self.stream.connection());
        let mut log = self.log.lock();
        log.forget(self.stream.reached());
        if halt.halted_point().is_some() {
            return Ok(false);
        }
        let launches = || {
            flatten(work)
                .filter_map(|work| if let Work::Launch(it) = work { Some(it) } else { None })
        };
        let bytes = launches()
            .map(|launch| launch.slot_bytes() * launch.resident_blocks())
            .max()
            .unwrap_or(0);
        if bytes > log.slots.as_ref().map_or(0, |slots| slots.bytes() as u64) {
            log.slots = None;
            log.slots = Some(rounds::allocate_slots(connection, bytes)?);
        }
        let guard = |(launch, index): (&Launch, u64)| {
            let mut launch = launch.to_owned();
            (launch.trailer.control, launch.trailer.serial) =
                (halt.control.address(), serial(point, index));
            if let Some(slots) = log.slots.as_ref().filter(|_| launch.polls()) {
                rounds::set_deadline(connection, &mut launch, slots, halt.notice_address());
            }
            Work::Launch(launch)
        };
        let guarded: SmallVec<[_; 1]> = launches().zip(0..).map(guard).collect();
        if !submit(&guarded)? {
            return Ok(false);
        }
        if demand.polls {
            self.last_polling.store(point, Ordering::Release);
        }
        let launches = guarded
            .into_iter()
            .filter_map(|work| if let Work::Launch(it) = work { Some(it) } else { None });
        let entry = Entry { point, launches: launches.collect(), slots: log.slots.clone() };
        log.entries.push_back(entry);
        if !std::mem::replace(&mut log.is_watched, true) {
            self.stream.session.watcher.add(Arc::downgrade(self) as _);
        }
        Ok(true)
    }

    /// Waits until a point whose fence is reached is complete.
    pub fn wait(self: &Arc<Self>, point: u64) -> Result<()> {
        while self.stream.halt().is_some() && self.stream.reached() < point {
            self.stream.check().and_then(|()| self.stream.connection().check())?;
            process::catch_up();
            let mut log = self.log.lock();
            self.review(&mut log);
            if self.stream.reached() < point {
                self.notice_changed.wait_for(log, 10 * POLL_PERIOD);
            }
        }
        Ok(())
    }

    fn halt(&self) -> &Halt {
        self.stream.halt().expect("the journal has had entries")
    }

    fn wake_waiters(&self) {
        drop(self.log.lock());
        self.notice_changed.notify_all();
    }

    /// Forgets the complete points, and starts on a halted one. That takes a thread of its own, since
    /// whoever waits for a point must not be held up by later ones.
    fn review(self: &Arc<Self>, log: &mut Log) {
        log.forget(self.stream.reached());
        if self.halt().halted_point().is_some() && !log.entries.is_empty() {
            let (journal, entries) = (self.clone(), std::mem::take(&mut log.entries));
            process::spawn(c"ferrule-resume", move |_| {
                journal.recover(entries).unwrap_or_else(|error| journal.stream.fail(error));
                journal.wake_waiters();
            });
        }
    }

    /// Completes the points from the halted one on. The stream takes no others meanwhile.
    fn recover(&self, entries: VecDeque<Entry>) -> Result<()> {
        let (stream, halt, clocks) = (&self.stream, self.halt(), &self.stream.connection().clocks);
        let last = entries.back().expect("a launch of the journal halted").point;
        stream.wait_for(stream.timeline.at(last))?;
        let halted = halt.notice();
        for Entry { point, launches, slots } in entries {
            if point < point_of(halted) {
                continue;
            }
            halt.set_notice(serial(point, 0));
            self.wake_waiters();
            let has_started = point == point_of(halted);
            let start = (!has_started).then(|| clocks.now());
            let mut rest = Vec::new();
            for launch in launches.into_iter().filter(|launch| launch.trailer.serial >= halted) {
                match slots.as_ref().filter(|_| launch.trailer.serial == halted) {
                    Some(slots) => rounds::complete(stream, &launch, slots.clone())?,
                    None => rest.push(Work::Launch(launch)),
                }
            }
            rounds::run_paced(stream, &rest)?;
            stream.profile.end_now(point, start, clocks);
        }
        halt.set_notice(0);
        Ok(())
    }
}

impl Watched for Journal {
    fn poll(self: Arc<Self>) -> bool {
        let mut log = self.log.lock();
        self.review(&mut log);
        log.is_watched = !log.entries.is_empty() && !self.stream.connection().health.has_failed();
        log.is_watched
    }
}
