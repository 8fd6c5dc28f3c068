//! Turns the GPU's timestamps into the host's time.

use std::sync::Arc;

use ferrule_kmd::Clock;
use ferrule_kmd::nvidia::Gpu;
use ferrule_runtime::sync::Mutex;
use ferrule_runtime::{Result, error};

/// The clocks drift apart by some microseconds a second.
const CALIBRATION_LASTS_NS: u64 = 50_000_000;
const SAMPLES: usize = 3;

pub fn host_time(clock: &dyn Clock) -> Result<u64> {
    clock.now().map_err(|errno| error!(CL_OUT_OF_RESOURCES, "cannot read the clock: {errno}"))
}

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
        let (mut calibration, now) = (self.calibration.lock(), self.now());
        if calibration.is_none_or(|last| now > last.host + CALIBRATION_LASTS_NS) {
            *calibration = self.calibrate().or(*calibration);
        }
        let Calibration { host, gpu } =
            calibration.unwrap_or(Calibration { host: now, gpu: gpu_times[N - 1] });
        gpu_times.map(|time| host.saturating_add_signed(time.wrapping_sub(gpu) as i64))
    }

    /// Takes the reading that was least delayed.
    fn calibrate(&self) -> Option<Calibration> {
        let sample = |_| {
            let (before, gpu, after) = (self.host.now().ok()?, self.gpu.time().ok()?, self.now());
            Some((after.checked_sub(before)?, Calibration { host: before.midpoint(after), gpu }))
        };
        Some((0..SAMPLES).filter_map(sample).min_by_key(|sample| sample.0)?.1)
    }
}
