//! How long a wait spins and sleeps.

use std::time::{Duration, Instant};

/// A wait spins, then yields, and sleeps once the cost of waking is small beside the wait.
const SPIN: Duration = Duration::from_micros(50);
const YIELD: Duration = Duration::from_millis(3);

/// Returns whether `is_over` came true before it was time to sleep.
#[inline]
pub fn spin(mut is_over: impl FnMut() -> bool) -> bool {
    if is_over() {
        return true;
    }
    let start = Instant::now();
    loop {
        for _ in 0..16 {
            if is_over() {
                return true;
            }
            std::hint::spin_loop();
        }
        match start.elapsed() {
            waited if waited > YIELD => return false,
            waited if waited > SPIN => std::thread::yield_now(),
            _ => {}
        }
    }
}

/// How long to sleep in a wait that began to sleep at `start`.
pub fn nap(start: Instant, longest: Duration) -> Duration {
    ((YIELD + start.elapsed()) / 16).min(longest)
}
