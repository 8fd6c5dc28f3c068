//! Launches are cheaper in batches, so both paths hold some back. A thread bounds how long.

use std::sync::Arc;
use std::time::Duration;

use ferrule_runtime::background;

const PERIOD: Duration = Duration::from_micros(200);
/// The thread ends after this many periods with nothing to flush.
const IDLE_PERIODS: u32 = 25;

/// It lies behind the same lock as the work that is held back.
#[derive(Default)]
pub struct Flusher {
    /// `None` while there is no thread.
    idle_periods: Option<u32>,
}

impl Flusher {
    /// Makes sure that `flush` is called soon. That returns what [`Self::goes_on`] gives it.
    #[inline]
    pub fn start<T: Send + Sync + 'static>(&mut self, holder: &Arc<T>, flush: fn(&T) -> bool) {
        if self.idle_periods.replace(0).is_none() {
            let holder = Arc::downgrade(holder);
            background::run(Box::new(move || {
                std::thread::sleep(PERIOD);
                while holder.upgrade().is_some_and(|holder| flush(&holder)) {
                    std::thread::sleep(PERIOD);
                }
            }));
        }
    }

    /// Ends a period, after which nothing is held back.
    pub fn goes_on(&mut self) -> bool {
        self.idle_periods = self.idle_periods.map(|it| it + 1).filter(|&it| it < IDLE_PERIODS);
        self.idle_periods.is_some()
    }
}
