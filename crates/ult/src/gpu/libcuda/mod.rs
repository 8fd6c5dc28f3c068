//! libcuda, beneath the driver's real bindings.
//!
//! A thread runs the streams in a random order, and kernels as [`ptx`](super::ptx). The host cannot reach
//! video memory. A bad address is a fault of the context, as on hardware, and any other misuse ends the
//! process. So does a call that the real library would keep waiting for the GPU.

mod api;
mod driver;

use std::process::Command;
use std::sync::{Arc, Once};
use std::time::Duration;

use self::driver::{Gpu, LISTED, Listing, driver};
use crate::MockClock;

#[derive(Clone, Copy, Debug)]
pub struct Card {
    pub name: &'static str,
    /// The compute capability, times ten.
    pub capability: i32,
    pub bus: i32,
    pub compute_mode: i32,
    pub video_bytes: u64,
    pub max_shared_bytes: i32,
}

impl Card {
    pub const T4: Self = Self {
        name: "Tesla T4",
        capability: 75,
        bus: 0x10,
        compute_mode: 0,
        video_bytes: 16 << 30,
        max_shared_bytes: 64 << 10,
    };
    pub const H100: Self =
        Self { name: "NVIDIA H100", capability: 90, max_shared_bytes: 227 << 10, ..Self::T4 };
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Statistics {
    /// Those that may fail for want of memory.
    pub calls: u64,
    pub launches: u64,
    pub graph_launches: u64,
    /// Contexts that were made, beside the primary one.
    pub contexts: u64,
}

/// What libcuda shows to the thread that made this.
pub struct MockCuda {
    gpus: Vec<usize>,
}

impl MockCuda {
    /// `version` is 12020 for CUDA 12.2.
    pub fn new(version: i32, cards: &[Card], clock: &Arc<MockClock>) -> Self {
        install();
        let mut driver = driver();
        let gpus: Vec<_> = (driver.gpus.len()..).take(cards.len()).collect();
        driver.gpus.extend(cards.iter().map(|&card| Gpu::new(card, version, clock.clone())));
        LISTED.set(Listing { version, gpus: gpus.clone(), is_started: false });
        Self { gpus }
    }

    fn with_first<T>(&self, action: impl FnOnce(&mut Gpu) -> T) -> T {
        action(&mut driver().gpus[self.gpus[0]])
    }

    /// Whether `cuInit` was called.
    pub fn is_started(&self) -> bool {
        LISTED.with_borrow(|listed| listed.is_started)
    }

    /// Of the first GPU, like the methods below.
    pub fn statistics(&self) -> Statistics {
        self.with_first(|gpu| gpu.statistics)
    }

    /// Makes one call fail: the one that follows `successes` more of them.
    pub fn fail_call_after(&self, successes: u64) {
        self.with_first(|gpu| gpu.failing_call = gpu.statistics.calls.saturating_add(successes));
    }

    /// The handles and allocations that are still open, on any of the GPUs.
    pub fn live_objects(&self) -> usize {
        let driver = driver();
        self.gpus.iter().map(|&gpu| driver.live_objects(gpu)).sum()
    }

    /// Whether the calling thread is as CUDA code has left it.
    pub fn is_thread_untouched(&self) -> bool {
        api::is_thread_untouched()
    }
}

/// Loads a `libcuda.so` whose symbols are the addresses of the functions in [`api`].
fn install() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        let folder = tempfile::tempdir().expect("a temporary folder");
        let library = folder.path().join("libcuda.so");
        let symbols =
            api::functions().map(|(name, address)| format!("-Wl,--defsym={name}={address:p}"));
        let mut link = Command::new("cc");
        link.args(["-shared", "-nostdlib", "-Wl,-soname,libcuda.so", "-xc", "/dev/null", "-o"]);
        assert!(link.arg(&library).args(symbols).status().expect("a linker").success());
        // SAFETY: the library has no code. Once it is loaded, its name finds it.
        std::mem::forget(unsafe { libloading::Library::new(&library) }.expect("it loads"));
        std::thread::spawn(|| {
            let mut random = fastrand::Rng::with_seed(0);
            loop {
                let has_worked = driver().step(&mut random);
                std::thread::sleep(Duration::from_micros(if has_worked { 1 } else { 100 }));
            }
        });
    });
}
