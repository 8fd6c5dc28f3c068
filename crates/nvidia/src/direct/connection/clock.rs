//! Converts between the GPU's time and the host's.

use std::sync::Arc;

use ferrule_kmd::Clock;
use ferrule_kmd::nvidia::Gpu;
use ferrule_runtime::sync::Mutex;

/// The clocks drift apart by some microseconds a second.
const CALIBRATION_LASTS_NS: u64 = 50_000_000;
/// A deadline needs less precision, and allows for a drift of one part in this many.
const ROUGH_CALIBRATION_LASTS_NS: u64 = 1_000_000_000;
const DRIFT: u64 = 4096;
/// The GPU's clock may move in steps of a microsecond.
const STEP_NS: u64 = 2000;
const SAMPLES: usize = 3;

pub struct Clocks {
    host: Arc<dyn Clock>,
    gpu: Arc<Gpu>,
    calibration: Mutex<Option<Calibration>>,
}

/// One moment on both clocks.
#[derive(Clone, Copy)]
struct Calibration {
    host: u64,
    gpu: u64,
    /// How long the reading took.
    delay: u64,
}

impl Clocks {
    pub fn new(host: &Arc<dyn Clock>, gpu: &Arc<Gpu>) -> Self {
        Self { host: host.clone(), gpu: gpu.clone(), calibration: Mutex::default() }
    }

    /// 0 if the clock fails.
    pub fn now(&self) -> u64 {
        self.host.now().unwrap_or(0)
    }

    pub fn to_host<const N: usize>(&self, gpu_times: [u64; N]) -> [u64; N] {
        let now = self.now();
        let known = self.calibration(now, CALIBRATION_LASTS_NS).map(|it| (it.host, it.gpu));
        let (host, gpu) = known.unwrap_or((now, gpu_times[N - 1]));
        gpu_times.map(|time| host.saturating_add_signed(time.wrapping_sub(gpu) as i64))
    }

    /// A time that the GPU's clock has passed.
    pub fn gpu_past(&self) -> u64 {
        let now = self.now();
        self.calibration(now, ROUGH_CALIBRATION_LASTS_NS).map_or(
            0,
            |Calibration { host, gpu, delay }| {
                let age = now.saturating_sub(host);
                (gpu + age).saturating_sub(delay + age / DRIFT + STEP_NS)
            },
        )
    }

    fn calibration(&self, now: u64, lasts: u64) -> Option<Calibration> {
        let mut calibration = self.calibration.lock();
        if calibration.is_none_or(|last| now > last.host + lasts) {
            *calibration = self.calibrate().or(*calibration);
        }
        *calibration
    }

    /// Takes the reading that was least delayed.
    fn calibrate(&self) -> Option<Calibration> {
        let sample = |_| {
            let (before, gpu, after) = (self.host.now().ok()?, self.gpu.time().ok()?, self.now());
            Some(Calibration {
                host: before.midpoint(after),
                gpu,
                delay: after.checked_sub(before)?,
            })
        };
        (0..SAMPLES).filter_map(sample).min_by_key(|sample| sample.delay)
    }
}
