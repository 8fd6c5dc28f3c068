//! Waits for what another thread does.

use std::time::{Duration, Instant};

/// False if the condition has not come true within a minute.
pub fn eventually(condition: impl Fn() -> bool) -> bool {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_micros(200));
    }
    condition()
}
