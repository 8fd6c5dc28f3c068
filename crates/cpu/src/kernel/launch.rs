//! One launch, as units that any thread can run. A unit is one or a few groups.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Instant;

use ferrule_binary::abi::MAX_ALIGN;
use ferrule_binary::code::cpu::{SPARE_BYTES, group_slots};
use ferrule_runtime::device::{Launch, LaunchBlock};
use ferrule_runtime::device_enqueue::Caller;
use ferrule_runtime::printf::{self, Printer};
use ferrule_runtime::sync::Mutex;
use ferrule_runtime::{Result, error};

use super::code::LoadedCode;
use super::group_order::GroupOrder;
use super::stopwatch::Stopwatch;
use super::workspace::Workspace;
use super::{Tiers, check, deferred};

/// A launch of this many instructions ends sooner than another thread would wake.
const SHORT_INSTRUCTIONS: u64 = 20_000;

/// A launch in quick code stops for optimised code if it would take this long to finish.
const BUILD_NANOS: f64 = 60e6;

/// Quick code runs this long before its speed is trusted: the first groups fault pages in.
const WARM_UP_NANOS: u64 = 1_000_000;

/// Each launch in quick code counts as this much longer, since a kernel that is launched often goes on.
const LAUNCH_NANOS: u64 = 16_000;

pub struct PreparedLaunch {
    launch: Launch,
    order: GroupOrder,
    code: Arc<LoadedCode>,
    /// Set while `code` is quick.
    tiers: Option<Arc<Tiers>>,
    optimised_code: OnceLock<Arc<LoadedCode>>,
    has_started: AtomicBool,
    /// The first unit that no thread has taken, if groups may wait for each other.
    next_unit: AtomicU64,
    /// Alive while checked code runs.
    check: Mutex<Weak<check::Run>>,
}

pub fn item_count(launch: &Launch) -> u64 {
    launch.groups.into_iter().map(u64::from).fold(group_size(launch).into(), u64::saturating_mul)
}

pub fn group_size(launch: &Launch) -> u32 {
    launch.block.header().local_size.into_iter().product()
}

impl PreparedLaunch {
    pub(super) fn new(
        launch: &Launch,
        code: Arc<LoadedCode>,
        tiers: Option<Arc<Tiers>>,
        threads: u32,
    ) -> Self {
        Self {
            order: GroupOrder::new(
                launch.groups,
                launch.block.header().local_size,
                code.description.leading,
                code.step_columns(),
                threads,
            ),
            launch: launch.clone(),
            code,
            tiers,
            optimised_code: OnceLock::new(),
            has_started: AtomicBool::new(false),
            next_unit: AtomicU64::new(0),
            check: Mutex::default(),
        }
    }

    /// `run` has all units run.
    #[inline]
    pub fn around(&self, run: impl FnOnce()) -> Result<()> {
        let LoadedCode { description, program, kernel, .. } = &*self.code;
        let begin = |checks| check::Run::begin(&self.launch, program, *kernel, checks);
        let check = description.checks.as_ref().map(begin).transpose()?;
        check.iter().for_each(|check| *self.check.lock() = Arc::downgrade(check));
        run();
        self.leave();
        Ok(())
    }

    /// Each thread calls this after its last units.
    #[inline]
    pub fn leave(&self) {
        let kinds = &self.optimised_code.get().unwrap_or(&self.code).description.deferred;
        if !kinds.is_empty() {
            deferred::apply(kinds, &self.launch.block);
        }
    }

    pub fn units(&self) -> u64 {
        self.order.units()
    }

    fn items_per_unit(&self) -> f32 {
        (self.order.groups_per_unit() * u64::from(group_size(&self.launch))) as f32
    }

    /// As measured on earlier launches.
    pub fn nanos_per_unit(&self) -> Option<f32> {
        Some(self.code.nanos_per_item()? * self.items_per_unit())
    }

    pub fn groups_wait(&self) -> bool {
        self.code.description.groups_wait
    }

    pub fn record(&self, nanos_per_unit: f32) {
        self.code.set_nanos_per_item(nanos_per_unit / self.items_per_unit());
    }

    pub fn is_provably_short(&self) -> bool {
        let each = self.code.description.instructions;
        each.is_some_and(|each| {
            item_count(&self.launch).saturating_mul(each.into()) <= SHORT_INSTRUCTIONS
        })
    }

    pub fn run(&self, units: Range<u64>) -> Result<()> {
        if !self.groups_wait() {
            return self.run_in_best_tier(units);
        }
        // A thread ignores the range that the pool gave it, and takes the first group that has not
        // started. Otherwise a group could wait for an earlier one that no thread is free to start.
        loop {
            match self.next_unit.fetch_add(1, Relaxed) {
                unit if unit < self.units() => self.run_in_best_tier(unit..unit + 1)?,
                _ => return Ok(()),
            }
        }
    }

    fn run_in_best_tier(&self, mut units: Range<u64>) -> Result<()> {
        let Some(tiers) = &self.tiers else { return self.run_with(&self.code, units) };
        let upgrade = |optimised: Option<Arc<LoadedCode>>| {
            if let Some(optimised) =
                optimised.filter(|it| self.optimised_code.set(it.clone()).is_ok())
            {
                tiers.variants.announce(&self.launch, &optimised, &optimised.description.report);
            }
        };
        // Many launches may have been queued before the first of them showed the kernel to be hot.
        if !self.has_started.swap(true, Relaxed) {
            upgrade(tiers.if_due(&self.launch));
            tiers.add_quick_nanos(LAUNCH_NANOS);
        }
        let expected = self.nanos_per_unit().map(|each| each * (units.end - units.start) as f32);
        let (mut watch, mut done) = (Stopwatch::start(expected), 0);
        while !units.is_empty() {
            if let Some(optimised) = self.optimised_code.get() {
                return self.run_with(optimised, units);
            }
            let count = (done + 1).min(units.end - units.start);
            self.run_with(&self.code, units.start..units.start + count)?;
            (units.start, done) = (units.start + count, done + count);
            let nanos = watch.nanos();
            let spent = match units.is_empty() {
                true => tiers.add_quick_nanos(nanos),
                false => tiers.quick_time.nanos() + nanos,
            };
            if spent >= WARM_UP_NANOS
                && nanos as f64 / done as f64 * (self.units() - done) as f64 > BUILD_NANOS
            {
                upgrade(tiers.optimised(&self.launch));
            }
        }
        Ok(())
    }

    fn run_with(&self, code: &LoadedCode, units: Range<u64>) -> Result<()> {
        let Some((alternative, selector)) = &code.alternative else {
            return self.call(code, units);
        };
        selector.run(units, self.items_per_unit(), |takes_alternative, units| {
            let start = Instant::now();
            self.call(if takes_alternative { alternative } else { code }, units)?;
            Ok(start.elapsed().as_nanos() as f32)
        })
    }

    fn call(&self, code: &LoadedCode, units: Range<u64>) -> Result<()> {
        let block = &self.launch.block;
        let Some(checks) = &code.description.checks else {
            let run = |block: &LaunchBlock| self.call_with(code, block, units);
            return match &code.description.deferred[..] {
                [] => run(block),
                kinds => deferred::with_tables(kinds, block, run)?,
            };
        };
        let run = self.check.lock().upgrade();
        let run = run
            .ok_or_else(|| error!(CL_INVALID_OPERATION, "a checked command runs twice at once"))?;
        run.with_block(checks, block, |block| self.call_with(code, block, units))?
    }

    fn call_with(&self, code: &LoadedCode, block: &LaunchBlock, units: Range<u64>) -> Result<()> {
        let (launch, description) = (&self.launch, &code.description);
        let dynamic_bytes = u64::from(launch.block.header().dynamic_local_bytes);
        let local_bytes =
            (description.static_local_bytes + dynamic_bytes).next_multiple_of(MAX_ALIGN.into());
        let slots = description.slots.unwrap_or_else(|| group_slots(group_size(launch)));
        let data_bytes = description
            .slot_bytes
            .saturating_mul(slots.into())
            .saturating_add(local_bytes + SPARE_BYTES);

        let run = |workspace: &mut Workspace, block: &LaunchBlock| {
            // SAFETY: the code was chosen for this launch, the groups lie within it, and the data has
            // the size that the compiler asked for.
            self.order.each_line(units, description.leading, |groups| unsafe {
                workspace.call(code.entry(), block.bytes(), local_bytes as usize, groups, slots)
            });
        };
        let (data_bytes, frame_bytes) = (data_bytes as usize, description.frame_bytes);
        if !code.prints {
            return Workspace::with(data_bytes, frame_bytes, |it| run(it, block));
        }
        // Each thread has a printf buffer of its own, after the private memory.
        let offset = data_bytes.saturating_add(7) & !7;
        Workspace::with(offset.saturating_add(printf::BUFFER_SIZE), frame_bytes, |workspace| {
            let (mut block, buffer) = (block.clone(), workspace.data().wrapping_add(offset));
            block.header_mut().printf_buffer = buffer as u64;
            let strings = &code.program.module().printf_strings;
            // SAFETY: the workspace has room for the buffer there.
            let result =
                unsafe { Printer::during(buffer.cast(), strings, || run(workspace, &block)) };
            Caller::keep(block);
            result
        })?
    }
}
