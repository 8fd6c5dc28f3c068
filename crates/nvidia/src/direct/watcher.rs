//! A thread that polls streams with launches that may be suspended, since no other thread need be
//! waiting for them.

use std::sync::{Arc, Weak};
use std::time::Duration;

use ferrule_runtime::process::{self, Runner};
use ferrule_runtime::sync::Mutex;

pub const POLL_PERIOD: Duration = Duration::from_micros(500);

/// The thread ends after this many periods with nothing to watch.
const IDLE_PERIODS: u32 = 200;

pub trait Watched: Send + Sync {
    /// Returns whether to go on watching.
    fn poll(self: Arc<Self>) -> bool;
}

#[derive(Default)]
pub struct Watcher(Mutex<State>);

#[derive(Default)]
struct State {
    watched: Vec<Weak<dyn Watched>>,
    has_thread: bool,
}

impl Watcher {
    pub fn add(self: &Arc<Self>, watched: Weak<dyn Watched>) {
        let mut state = self.0.lock();
        state.watched.push(watched);
        if !std::mem::replace(&mut state.has_thread, true) {
            // It has a thread of its own, as all the background threads could be waiting for it.
            let watcher = Arc::downgrade(self);
            process::spawn(c"ferrule-watcher", move |runner| watch(&watcher, runner));
        }
    }
}

fn watch(watcher: &Weak<Watcher>, runner: Runner) {
    let mut idle_periods = 0;
    while let Some(watcher) = watcher.upgrade() {
        let mut watched = std::mem::take(&mut watcher.0.lock().watched);
        watched.retain(|it| it.upgrade().is_some_and(Watched::poll));
        let mut state = watcher.0.lock();
        state.watched.append(&mut watched);
        idle_periods = if state.watched.is_empty() { idle_periods + 1 } else { 0 };
        if idle_periods > if runner == Runner::StandIn { 0 } else { IDLE_PERIODS } {
            return state.has_thread = false;
        }
        drop(state);
        drop(watcher);
        process::catch_up();
        std::thread::sleep(POLL_PERIOD);
    }
}
