//! Kernels on the CPU: their code, and running a range of their groups.

mod check;
mod code;
mod debugger;
mod deferred;
mod group_order;
mod imports;
mod launch;
mod local_size;
mod quick_time;
mod registry;
mod retry;
mod selector;
mod stack;
mod stopwatch;
mod workspace;

use std::sync::Arc;

use ferrule_binary::abi::MAX_GROUP_SIZE;
use ferrule_binary::code::{Code, Target, Variant};
use ferrule_binary::isa::Isa;
use ferrule_runtime::device::{DeviceInfo, DeviceKernel, KernelLimits, Launch};
use ferrule_runtime::executable::Executable;
use ferrule_runtime::settings::settings;
use ferrule_runtime::variants::Variants;
use ferrule_runtime::{Result, process};

use self::code::LoadedCode;
pub use self::launch::PreparedLaunch;
use self::quick_time::QuickTime;
use self::retry::Retry;

/// A range this large is worth optimised code at once, even if it runs only once.
const LARGE_RANGE: u64 = 1 << 19;

/// A running group cannot leave quick code, which takes about as long for this many instructions as
/// an optimised build does.
const LONG_GROUP_INSTRUCTIONS: u64 = 60_000_000;

/// The private memory that one group may take; kernels with more get smaller groups.
const GROUP_PRIVATE_BYTES: u64 = 256 << 20;

pub struct CpuKernel {
    tiers: Arc<Tiers>,
    isa: Isa,
    threads: u32,
}

/// Most kernels of a test run or a script run once over little data, and building them well would
/// take far longer than that. So a kernel starts with quick code, until it has shown itself hot.
struct Tiers {
    variants: Variants<LoadedCode>,
    quick_time: QuickTime,
    /// While optimised builds fail, quick code must do.
    retry: Retry,
}

impl Tiers {
    fn load(&self, code: Code) -> Result<LoadedCode> {
        LoadedCode::new(code, self.variants.executable(), self.variants.index())
    }

    /// Optimised code, if it is at hand or worth building.
    fn if_due(&self, launch: &Launch) -> Option<Arc<LoadedCode>> {
        let found = self.variants.find(launch, |code| self.load(code)).unwrap_or(None);
        found.or_else(|| self.is_hot(launch).then(|| self.optimised(launch))?)
    }

    fn is_hot(&self, launch: &Launch) -> bool {
        !settings().cpu_quick
            || launch::item_count(launch) >= LARGE_RANGE
            || self.quick_time.is_used_up(|| self.variants.stored_quick_nanos())
    }

    /// Counts time in quick code, and returns the sum.
    fn add_quick_nanos(&self, nanos: u64) -> u64 {
        self.quick_time.add(nanos, |nanos| self.variants.store_quick_nanos(nanos))
    }

    fn optimised(&self, launch: &Launch) -> Option<Arc<LoadedCode>> {
        self.retry.attempt(|| {
            self.quick_time.reset(|nanos| self.variants.store_quick_nanos(nanos));
            self.variants.optimised(launch, |code| self.load(code))
        })
    }
}

impl CpuKernel {
    pub fn new(executable: Arc<Executable>, index: usize, isa: Isa, device: &DeviceInfo) -> Self {
        let base = Variant {
            checked: device.checks_kernels,
            races: device.checks_kernels && settings().check_races,
            debug: executable.module().kernels[index].is_debugged && process::is_debugged(),
            sub_group_size: settings().cpu_sub_group_size.unwrap_or(0),
            cache_mebibytes: (device.cache_size >> 20) as u32,
            ..Variant::default()
        };
        let variants = Variants::new(executable, index, Target::Cpu(isa)).starting_from(base);
        Self {
            tiers: Arc::new(Tiers {
                variants,
                quick_time: QuickTime::default(),
                retry: Retry::default(),
            }),
            isa,
            threads: device.compute_units,
        }
    }

    /// Finds or builds code for a launch.
    pub fn prepare(&self, launch: &Launch) -> Result<PreparedLaunch> {
        let tiers = &self.tiers;
        let prepare = |code: Arc<LoadedCode>, upgrades| {
            tiers.variants.announce(launch, &code, &code.description.report);
            Ok(PreparedLaunch::new(launch, code, upgrades, self.threads))
        };
        if tiers.variants.is_debugged() {
            return prepare(tiers.variants.quick(launch, |code| tiers.load(code))?, None);
        }
        if let Some(code) = tiers.if_due(launch) {
            return prepare(code, None);
        }
        let code = tiers.variants.quick(launch, |code| tiers.load(code))?;
        let each = code.description.workload.instructions(launch.block.bytes());
        let is_long =
            each.saturating_mul(launch::group_size(launch).into()) >= LONG_GROUP_INSTRUCTIONS;
        let has_neighbours = launch::group_size(launch) > 1;
        if (is_long || code.description.needs_lockstep && has_neighbours)
            && let Some(code) = tiers.optimised(launch)
        {
            return prepare(code, None);
        }
        prepare(code, Some(tiers.clone()))
    }
}

impl DeviceKernel for CpuKernel {
    fn limits(&self) -> Result<KernelLimits> {
        let (info, isa) = (self.tiers.variants.info(), self.isa);
        let fitting =
            (GROUP_PRIVATE_BYTES / info.private_bytes.max(1)).clamp(1, MAX_GROUP_SIZE.into());
        Ok(KernelLimits {
            max_group_size: 1 << fitting.ilog2(),
            preferred_multiple: isa.vector_bytes() / 4,
            sub_group_size: (info.required_sub_group_size.or(settings().cpu_sub_group_size))
                .unwrap_or(isa.sub_group_width()),
        })
    }

    fn suggest_local_size(&self, global: [u64; 3], _uniform: bool) -> Result<[u32; 3]> {
        Ok(local_size::suggest(global, self.limits()?.max_group_size, self.threads))
    }
}
