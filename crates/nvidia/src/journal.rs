//! Keeps a stream's order when a launch stops before it is complete.
//!
//! A launch that polls carries a deadline. If it leaves work undone, it *halts* the stream: the launches
//! behind it see that and do nothing, although their fences are reached. So the channels always run dry,
//! and nothing waits on the GPU for a host that may be dead. The *notice* tells the host from which
//! point on the fences are false. A thread then completes that launch, and runs the later ones again.
//!
//! A copy engine cannot be made to do nothing, and other streams would not see the halt. Such work
//! waits on the host until the launches before it are *certain* to have run.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use ferrule_binary::code::nvidia::Control;
use ferrule_runtime::Result;
use ferrule_runtime::device::Placement;
use ferrule_runtime::process::{self, Runner};
use ferrule_runtime::sync::{Condvar, Mutex};
use smallvec::SmallVec;

use crate::launch::Launch;
use crate::memory::Buffer;
use crate::session::Session;
use crate::stream::Lane;
use crate::work::{Demand, Work, unrolled};

/// A serial is a point, and then this many bits for the launch's place in it.
const PLACE_BITS: u32 = 16;

/// How often the watcher looks at the notice, and how many times it does so with nothing to watch.
const TICK: Duration = Duration::from_micros(500);
const IDLE_TICKS: u32 = 200;

/// Made by a stream's first launch that polls.
pub struct Journal {
    pub control: Buffer,
    /// The notice, and a word that takes its place for a launch that a thread is waiting for anyway.
    notices: Buffer,
    /// The last point with a launch that polls.
    last_polling: AtomicU64,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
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

impl Journal {
    pub fn new(session: &Arc<Session>) -> Result<Self> {
        let control = session.memory.allocate(Control::BYTES as usize, Placement::Device)?;
        session.clear(&control, Control::BYTES as usize)?;
        let notices = session.memory.allocate(2 * size_of::<u64>(), Placement::Shared)?;
        let (last_polling, state, changed) = Default::default();
        let journal = Self { control, notices, last_polling, state, changed };
        journal.notice().store(0, Ordering::Release);
        Ok(journal)
    }

    fn notice(&self) -> &AtomicU64 {
        // SAFETY: the buffer is aligned host memory, and lives as long as `self`.
        unsafe { AtomicU64::from_ptr(self.notices.address as *mut u64) }
    }

    /// Wakes those who wait for the notice to change.
    fn announce(&self) {
        drop(self.state.lock());
        self.changed.notify_all();
    }

    pub fn unread_notice(&self) -> u64 {
        self.notices.address + size_of::<u64>() as u64
    }

    /// The first point whose fence is false. Read it after the fence.
    #[inline]
    fn halted_point(&self) -> Option<u64> {
        Some(self.notice().load(Ordering::Acquire) >> PLACE_BITS).filter(|&point| point != 0)
    }

    /// The last complete point, given the last one whose fence is reached.
    #[inline]
    pub fn reached(&self, fenced: u64) -> u64 {
        self.halted_point().map_or(fenced, |halted| fenced.min(halted - 1))
    }

    /// Whether the fence of `point` will be true.
    #[inline]
    pub fn is_certain(&self, fenced: u64, point: u64) -> bool {
        match self.halted_point() {
            Some(halted) => point < halted && point <= fenced,
            None => point.min(self.last_polling.load(Ordering::Acquire)) <= fenced,
        }
    }
}

impl State {
    fn forget(&mut self, reached: u64) {
        while self.entries.pop_front_if(|entry| entry.point <= reached).is_some() {}
    }
}

impl Lane {
    /// Has `submit` give the GPU a point's work in a form that can run again. Returns false if either of
    /// them cannot take it now.
    pub fn submit_guarded(
        self: &Arc<Self>,
        point: u64,
        (work, demand): (&[Work<'_>], Demand),
        submit: impl FnOnce(&[Work<'_>]) -> Result<bool>,
    ) -> Result<bool> {
        if demand.copies || demand.launches >> PLACE_BITS != 0 {
            return Ok(false);
        }
        let journal = self.journal()?;
        let mut state = journal.state.lock();
        state.forget(self.reached());
        if journal.halted_point().is_some() {
            return Ok(false);
        }
        let launches = || {
            unrolled(work)
                .filter_map(|work| if let Work::Launch(it) = work { Some(it) } else { None })
        };
        let bytes = launches()
            .map(|launch| launch.slot_bytes() * launch.resident_blocks())
            .max()
            .unwrap_or(0);
        if bytes > state.slots.as_ref().map_or(0, |slots| slots.bytes() as u64) {
            state.slots = None;
            state.slots = Some(Arc::new(self.session.allocate_slots(bytes)?));
        }
        let guard = |(launch, place): (&Launch, u64)| {
            let mut launch = launch.to_owned();
            (launch.trailer.control, launch.trailer.serial) =
                (journal.control.address, point << PLACE_BITS | place);
            if let Some(slots) = state.slots.as_ref().filter(|_| launch.polls()) {
                self.session.set_deadline(&mut launch, slots, journal.notices.address);
            }
            Work::Launch(launch)
        };
        let guarded: SmallVec<[_; 1]> = launches().zip(0..).map(guard).collect();
        if !submit(&guarded)? {
            return Ok(false);
        }
        if demand.polls {
            journal.last_polling.store(point, Ordering::Release);
        }
        let launches = guarded
            .into_iter()
            .filter_map(|work| if let Work::Launch(it) = work { Some(it) } else { None });
        let entry = Entry { point, launches: launches.collect(), slots: state.slots.clone() };
        state.entries.push_back(entry);
        if !std::mem::replace(&mut state.is_watched, true) {
            self.session.watcher.add(self);
        }
        Ok(true)
    }

    /// Waits for a point whose fence is reached.
    pub fn wait_until_true(self: &Arc<Self>, point: u64) -> Result<()> {
        while let Some(journal) = self.journal.get().filter(|_| self.reached() < point) {
            self.backlog.check().and_then(|()| self.session.check())?;
            process::catch_up();
            let mut state = journal.state.lock();
            self.review(journal, &mut state);
            if self.reached() < point {
                journal.changed.wait_for(state, 10 * TICK);
            }
        }
        Ok(())
    }

    fn needs_watching(self: &Arc<Self>) -> bool {
        let journal = self.journal.get().expect("it has had entries");
        let mut state = journal.state.lock();
        self.review(journal, &mut state);
        state.is_watched = !state.entries.is_empty() && !self.session.health.has_failed();
        state.is_watched
    }

    /// Forgets the complete points, and starts on a halted one. That takes a thread of its own, since
    /// whoever waits for a point must not be held up by later ones.
    fn review(self: &Arc<Self>, journal: &Journal, state: &mut State) {
        state.forget(self.reached());
        if journal.halted_point().is_some() && !state.entries.is_empty() {
            let (lane, entries) = (self.clone(), std::mem::take(&mut state.entries));
            process::spawn(c"ferrule-resume", move |_| {
                let journal = lane.journal.get().expect("it has had entries");
                lane.recover(journal, entries).unwrap_or_else(|error| lane.backlog.fail(error));
                journal.announce();
            });
        }
    }

    /// Completes the points from the halted one on. The stream takes no others meanwhile.
    fn recover(&self, journal: &Journal, entries: VecDeque<Entry>) -> Result<()> {
        let last = entries.back().expect("a launch of the journal halted").point;
        self.wait_for(self.timeline.at(last))?;
        let halted = journal.notice().load(Ordering::Acquire);
        for Entry { point, launches, slots } in entries {
            if point < halted >> PLACE_BITS {
                continue;
            }
            journal.notice().store(point << PLACE_BITS, Ordering::Release);
            journal.announce();
            let has_started = point == halted >> PLACE_BITS;
            let start = (!has_started).then(|| self.session.clocks.now());
            let mut rest = Vec::new();
            for launch in launches.into_iter().filter(|launch| launch.trailer.serial >= halted) {
                match slots.as_ref().filter(|_| launch.trailer.serial == halted) {
                    Some(slots) => self.complete(&launch, slots.clone())?,
                    None => rest.push(Work::Launch(launch)),
                }
            }
            self.run_paced(&rest)?;
            self.correct_times(point, start);
        }
        journal.notice().store(0, Ordering::Release);
        Ok(())
    }
}

/// Looks after a session's journals, since nobody need be waiting for their streams.
#[derive(Default)]
pub struct Watcher(Mutex<Watched>);

#[derive(Default)]
struct Watched {
    lanes: Vec<Weak<Lane>>,
    has_thread: bool,
}

impl Watcher {
    fn add(&self, lane: &Arc<Lane>) {
        let mut watched = self.0.lock();
        watched.lanes.push(Arc::downgrade(lane));
        if !std::mem::replace(&mut watched.has_thread, true) {
            // The background's threads could all be waiting for this one.
            let session = Arc::downgrade(&lane.session);
            process::spawn(c"ferrule-watcher", move |runner| watch(&session, runner));
        }
    }
}

fn watch(session: &Weak<Session>, runner: Runner) {
    let mut idle_ticks = 0;
    while let Some(session) = session.upgrade() {
        let mut lanes = std::mem::take(&mut session.watcher.0.lock().lanes);
        lanes.retain(|lane| lane.upgrade().is_some_and(|lane| lane.needs_watching()));
        let mut watched = session.watcher.0.lock();
        watched.lanes.append(&mut lanes);
        idle_ticks = if watched.lanes.is_empty() { idle_ticks + 1 } else { 0 };
        if idle_ticks > if runner == Runner::StandIn { 0 } else { IDLE_TICKS } {
            return watched.has_thread = false;
        }
        drop(watched);
        drop(session);
        process::catch_up();
        std::thread::sleep(TICK);
    }
}
