//! Tries a failed build again, soon at first, and never so often that trying takes much of the time.

use std::time::{Duration, Instant};

use ferrule_runtime::Result;
use ferrule_runtime::sync::Mutex;

/// The pause after a failure is the time that it took, or this, times a factor.
const LEAST_PAUSE: Duration = Duration::from_millis(1);
/// The factor doubles with each failure in a row, up to this.
const MOST_FACTOR: u32 = 32;

/// When the pause ends, and its factor.
#[derive(Default)]
pub struct Retry(Mutex<Option<(Instant, u32)>>);

impl Retry {
    /// `None` after a failure, and during the pause that follows.
    pub fn attempt<T>(&self, build: impl FnOnce() -> Result<T>) -> Option<T> {
        let (began, pause) = (Instant::now(), *self.0.lock());
        if pause.is_some_and(|(end, _)| began < end) {
            return None;
        }
        let result = build();
        *self.0.lock() = result.as_ref().err().map(|error| {
            if pause.is_none() {
                tracing::warn!("the kernel runs unoptimised for now: {error}");
            }
            let factor = pause.map_or(1, |(_, factor)| (2 * factor).min(MOST_FACTOR));
            (Instant::now() + began.elapsed().max(LEAST_PAUSE) * factor, factor)
        });
        result.ok()
    }
}
