//! Choosing the devices.

use std::sync::{Arc, LazyLock};

use ferrule_cpu::Cpu;
use ferrule_kmd::{Clock, Linux, LinuxClock, Os};
use ferrule_nvidia::Policy;
use ferrule_runtime::cl::cl_platform_id;
use ferrule_runtime::device::Device;
use ferrule_runtime::platform::Platform;
use ferrule_runtime::settings::settings;
use ferrule_runtime::{check, library};
use tracing_subscriber::util::SubscriberInitExt;

use crate::handle::handle_of;

/// PyOpenCL's loader lists the wheel's copy of the driver whatever else it is told to load, so that
/// copy has a name of its own and hides itself on request.
pub fn is_offered() -> bool {
    settings().wheel || !library::path().ends_with("libferrule-pyopencl.so")
}

/// The platform that the loader lists. It is never dropped.
pub fn system_platform() -> &'static Arc<Platform> {
    static PLATFORM: LazyLock<OwnPlatform> = LazyLock::new(|| {
        if let Some(level) = settings().log {
            let log = tracing_subscriber::fmt()
                .with_max_level(level)
                .with_ansi(false)
                // Else a closed standard error would be reported on standard error, with a panic.
                .log_internal_errors(false)
                .with_writer(std::io::stderr);
            // A program that links the driver directly may have its own subscriber.
            _ = log.finish().try_init();
        }
        check::start();
        // From here on, an upgrade of the package leaves this process its own compiler.
        ferrule_runtime::compiler::compiler();
        OwnPlatform::with_policy(Arc::new(Linux), Arc::new(LinuxClock), Policy::configured())
    });
    &PLATFORM.0
}

/// The dynamic linker calls this after the application's `atexit` handlers and static destructors.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = at_exit;

extern "C" fn at_exit() {
    check::handles::list();
}

/// A platform on a given OS and clock. It must outlive the use of its devices.
pub struct OwnPlatform(Arc<Platform>);

impl OwnPlatform {
    pub fn new(os: Arc<dyn Os>, clock: Arc<dyn Clock>) -> Self {
        Self::with_policy(os, clock, Policy::DIRECT)
    }

    pub fn with_policy(os: Arc<dyn Os>, clock: Arc<dyn Clock>, policy: Policy) -> Self {
        let gpus = ferrule_nvidia::devices(os, clock.clone(), policy);
        Self::with_devices(Arc::new(Cpu::new(clock)), gpus)
    }

    /// See [`Platform::new`].
    pub fn with_devices(host: Arc<dyn Device>, others: Vec<Arc<dyn Device>>) -> Self {
        Self(Platform::new(host, others))
    }

    pub fn handle(&self) -> cl_platform_id {
        handle_of(&*self.0)
    }
}
