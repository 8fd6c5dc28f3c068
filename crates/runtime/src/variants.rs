//! Chooses which variants of a kernel are built, and finds one for each launch.
//!
//! The first build takes all that its launch offers as constant: the *form* (local size, offsets of
//! `local` arguments, image formats and samplers) and the *values* (range and scalar arguments). A
//! launch with another form gets a variant of its own. A value that is seen to change is left open
//! from then on. So a kernel is built a few times at most, however it is launched.

use std::mem::offset_of;
use std::sync::Arc;

use ferrule_binary::abi::{ImageDescriptor, LaunchHeader};
use ferrule_binary::check;
use ferrule_binary::code::{Code, Target, Variant};
use ferrule_binary::program::{ArgKind, KernelInfo};
use zerocopy::FromBytes;

use crate::device::{DeviceInfo, Launch};
use crate::executable::Executable;
use crate::process::PerProcess;
use crate::settings::settings;
use crate::sync::Mutex;
use crate::{Result, dump, trace};

/// With this many variants in use, new ones leave all values open; with `MAX_FORMS`, the form too.
const MAX_VALUE_SETS: usize = 4;
const MAX_FORMS: usize = 12;

/// A launch of fewer work-items seldom repays a build of its own. Once a kernel has `MAX_SMALL_FORMS`
/// variants, such a launch gets one that leaves the form and all values open.
const SMALL_RANGE: u64 = 1 << 12;
const MAX_SMALL_FORMS: usize = 3;

/// A value is open once this many earlier processes had it otherwise.
const PROCESSES_TO_OPEN: usize = 3;

/// For a small range, a word is open at once if it has changed this often in quick code.
const CHANGES_TO_OPEN: u32 = 16;

/// The variants that the cache remembers for a kernel.
const MAX_HISTORY: usize = 16;

/// Scalar arguments larger than this are never constants.
const MAX_VALUE_SIZE: u32 = 128;

/// The variants of one kernel for one target, each loaded into a `T`.
pub struct Variants<T> {
    executable: Arc<Executable>,
    index: usize,
    target: Target,
    /// What all requests have in common.
    base: Variant,
    optimised: Mutex<Option<Vec<Record<T>>>>,
    quick: Mutex<Vec<Record<T>>>,
    changes: Mutex<Changes>,
    build_locks: PerProcess<BuildLocks>,
}

/// Held during a build, so that threads which need the same variant build it once. They guard no
/// data, so a `fork` does not wait for them, and the child gets its own.
#[derive(Default)]
struct BuildLocks {
    optimised: std::sync::Mutex<()>,
    quick: std::sync::Mutex<()>,
}

/// For each word of the launch block, its last value in quick code and how often that has changed.
#[derive(Default)]
struct Changes(Vec<(u32, u32)>);

impl Changes {
    fn note(&mut self, launch: &Launch) {
        let words =
            <[u32]>::ref_from_bytes(launch.block.bytes()).expect("a block is made of words");
        self.0.extend(words.iter().skip(self.0.len()).map(|&word| (word, 0)));
        for ((last, count), &word) in self.0.iter_mut().zip(words) {
            *count = count.saturating_add((std::mem::replace(last, word) != word).into());
        }
    }

    fn are_many(&self, offset: u32) -> bool {
        self.0.get(offset as usize / 4).is_some_and(|word| word.1 >= CHANGES_TO_OPEN)
    }
}

struct Record<T> {
    request: Variant,
    assumes: Variant,
    /// `None` if only an earlier process has used it.
    loaded: Option<Arc<T>>,
    is_announced: bool,
}

impl<T> Variants<T> {
    pub fn new(executable: Arc<Executable>, index: usize, target: Target) -> Self {
        Self {
            executable,
            index,
            target,
            base: Variant { suspension: settings().suspension, ..Variant::default() },
            optimised: Mutex::new(None),
            quick: Mutex::new(Vec::new()),
            changes: Mutex::default(),
            build_locks: PerProcess::new(),
        }
    }

    /// All requests have the mode and the cache's size of `base`.
    pub fn starting_from(self, base: Variant) -> Self {
        Self { base: Variant { suspension: self.base.suspension, ..base }, ..self }
    }

    pub fn executable(&self) -> &Arc<Executable> {
        &self.executable
    }

    /// Among the executable's kernels.
    pub fn index(&self) -> usize {
        self.index
    }

    pub fn info(&self) -> &KernelInfo {
        &self.executable.module().kernels[self.index]
    }

    /// The time that earlier processes have spent in the kernel's quick code.
    pub fn stored_quick_nanos(&self) -> u64 {
        self.executable.quick_nanos(self.index, &self.target)
    }

    pub fn store_quick_nanos(&self, nanos: u64) {
        self.executable.set_quick_nanos(self.index, &self.target, nanos);
    }

    /// Optimised code for a launch, if it is loaded or in the cache. Never starts the compiler.
    pub fn find(
        &self,
        launch: &Launch,
        load: impl FnOnce(Code) -> Result<T>,
    ) -> Result<Option<Arc<T>>> {
        let mut records = self.optimised.lock();
        let records = records.get_or_insert_with(|| self.recorded());
        loop {
            let Some(position) = records.iter().position(|record| holds(&record.assumes, launch))
            else {
                return Ok(None);
            };
            let record = &mut records[position];
            if record.loaded.is_none() {
                let Some(code) =
                    self.executable.cached_code(self.index, &self.target, &record.request)
                else {
                    records.remove(position);
                    continue;
                };
                record.loaded = Some(Arc::new(load(code)?));
            }
            return Ok(record.loaded.clone());
        }
    }

    /// Optimised code for a launch, built now if need be.
    pub fn optimised(&self, launch: &Launch, load: impl Fn(Code) -> Result<T>) -> Result<Arc<T>> {
        if let Some(loaded) = self.find(launch, &load)? {
            return Ok(loaded);
        }
        let _building = self.build_locks.get(BuildLocks::default).optimised.lock();
        let request = {
            let mut records = self.optimised.lock();
            let records = records.get_or_insert_default();
            if let Some(loaded) = first_match(records, launch) {
                return Ok(loaded);
            }
            let Variant { narrow, disjoint, aligned, known_words, .. } =
                next_request(self.info(), records, &self.changes.lock(), launch);
            Variant { narrow, disjoint, aligned, known_words, ..self.base.clone() }
        };
        let (record, loaded) = self.build(request, load)?;
        let history = {
            let mut records = self.optimised.lock();
            let records = records.get_or_insert_default();
            records.push(record);
            let latest = records.iter().skip(records.len().saturating_sub(MAX_HISTORY));
            let history: Vec<_> = latest.map(|record| (&record.request, &record.assumes)).collect();
            ferrule_binary::encode(&history)
        };
        self.executable.set_history(self.index, &self.target, &history);
        Ok(loaded)
    }

    /// Code that builds fast and runs slowly. It knows only image formats, which shrink it.
    pub fn quick(&self, launch: &Launch, load: impl FnOnce(Code) -> Result<T>) -> Result<Arc<T>> {
        self.changes.lock().note(launch);
        let find = || first_match(&self.quick.lock(), launch);
        if let Some(loaded) = find() {
            return Ok(loaded);
        }
        let _building = self.build_locks.get(BuildLocks::default).quick.lock();
        if let Some(loaded) = find() {
            return Ok(loaded);
        }
        // A program that was built ahead of time brings general code, which is ready at no cost.
        let general = Variant { narrow: launch.narrow, ..self.base.mode() };
        let request = if self.executable.cached_code(self.index, &self.target, &general).is_some() {
            general
        } else {
            let has_room = self.quick.lock().len() < MAX_FORMS;
            let offsets = image_words(self.info()).filter(|_| has_room);
            // A launch may change tiers, and both must then lay out its shadow memory alike.
            let disjoint = general.races && launch.disjoint;
            Variant { quick: true, disjoint, known_words: words(launch, offsets), ..general }
        };
        let (record, loaded) = self.build(request, load)?;
        self.quick.lock().push(record);
        Ok(loaded)
    }

    pub fn is_debugged(&self) -> bool {
        self.base.debug
    }

    /// Names, in the log, the trace and the dump, the variant that a launch is about to run.
    #[inline]
    pub fn announce(&self, launch: &Launch, loaded: &Arc<T>, report: &str) {
        let is_dumped = self.executable.dumped_in.get().is_some();
        if trace::is_on() || is_dumped || tracing::enabled!(tracing::Level::DEBUG) {
            self.write_announcement(launch, loaded, report);
        }
    }

    #[cold]
    fn write_announcement(&self, launch: &Launch, loaded: &Arc<T>, report: &str) {
        let request = |records: &mut [Record<T>]| {
            let is_own = |it: &&mut Record<T>| it.loaded.iter().any(|own| Arc::ptr_eq(own, loaded));
            let record = records.iter_mut().find(is_own)?;
            Some((record.request.clone(), !std::mem::replace(&mut record.is_announced, true)))
        };
        let optimised = self.optimised.lock().as_deref_mut().and_then(request);
        let Some((variant, is_first)) = optimised.or_else(|| request(&mut self.quick.lock()))
        else {
            return;
        };
        let (kernel, target, folder) =
            (&self.info().name, &self.target, self.executable.dumped_in.get());
        tracing::debug!("launch of --kernel {kernel} --device {target} --variant '{variant}'");
        trace::variant(
            kernel,
            target,
            &variant,
            folder.map(|it| &**it),
            is_first.then_some(report),
        );
        launch.traced.iter().for_each(|traced| traced.note_tier(variant.quick));
        if let Some(folder) = folder.filter(|_| is_first) {
            dump::variant(folder, kernel, target, &variant);
        }
    }

    fn build(
        &self,
        request: Variant,
        load: impl FnOnce(Code) -> Result<T>,
    ) -> Result<(Record<T>, Arc<T>)> {
        let code = self.executable.code(self.index, &self.target, &request)?;
        let assumes = code.assumes.clone();
        let loaded = Arc::new(load(code)?);
        Ok((Record { request, assumes, loaded: Some(loaded.clone()), is_announced: false }, loaded))
    }

    fn recorded(&self) -> Vec<Record<T>> {
        let history = self.executable.history(self.index, &self.target);
        let recorded: Option<Vec<(Variant, Variant)>> =
            history.and_then(|history| ferrule_binary::decode(&history));
        let recorded = recorded.unwrap_or_default();
        // A saved binary may bring others, the general one that `ferrule compile` makes among them.
        let mut saved = self.executable.variants_at_hand(self.index, &self.target);
        saved.retain(|pair| !pair.0.quick && !recorded.contains(pair));
        saved.sort_by_key(|(_, assumes)| std::cmp::Reverse(assumes.known_words.len()));
        recorded
            .into_iter()
            .chain(saved)
            .filter(|(request, _)| request.mode() == self.base.mode())
            .map(|(request, assumes)| Record {
                request,
                assumes,
                loaded: None,
                is_announced: false,
            })
            .collect()
    }
}

/// Makes the quick code that first launches will ask for, so that a binary saved before any launch
/// runs without the compiler. Only in a small program is that sure to cost little.
pub(crate) fn anticipate(executable: &Executable, device: &DeviceInfo) {
    let (module, target) = (executable.module(), &device.target);
    let is_small = module.kernels.len() <= 4 && module.ir.len() <= 32 << 10;
    if !is_small || !device.starts_with_quick_code {
        return;
    }
    let request = Variant { quick: true, narrow: true, ..Variant::default() };
    for (index, info) in module.kernels.iter().enumerate() {
        if image_words(info).next().is_none()
            && executable.variants_at_hand(index, target).is_empty()
        {
            // A failure is reported by the launch that needs the code.
            _ = executable.code(index, target, &request);
        }
    }
}

fn first_match<T>(records: &[Record<T>], launch: &Launch) -> Option<Arc<T>> {
    records
        .iter()
        .filter(|record| holds(&record.assumes, launch))
        .find_map(|record| record.loaded.clone())
}

fn word(launch: &Launch, offset: u32) -> Option<u32> {
    Some(u32::read_from_prefix(launch.block.bytes().get(offset as usize..)?).ok()?.0)
}

fn words(launch: &Launch, offsets: impl Iterator<Item = u32>) -> Vec<(u32, u32)> {
    let mut words: Vec<_> =
        offsets.filter_map(|offset| Some((offset, word(launch, offset)?))).collect();
    words.sort_unstable();
    words
}

fn holds(assumes: &Variant, launch: &Launch) -> bool {
    assumes.narrow == launch.narrow
        && (launch.disjoint || !assumes.disjoint)
        && (launch.aligned || !assumes.aligned)
        && assumes.known_words.iter().all(|&(offset, value)| word(launch, offset) == Some(value))
}

fn next_request<T>(
    info: &KernelInfo,
    records: &[Record<T>],
    changes: &Changes,
    launch: &Launch,
) -> Variant {
    let in_use = records.iter().filter(|record| record.loaded.is_some()).count();
    // The partial groups at a range's edges are few, and come in many sizes.
    let header = launch.block.header();
    let is_regular =
        header.first_group == [0; 3] && header.local_size == header.enqueued_local_size;
    let items = header.global_size.into_iter().fold(1, u64::saturating_mul);
    let is_restless = |offset: &u32| items < SMALL_RANGE && changes.are_many(*offset);
    let has_few_forms = in_use < MAX_SMALL_FORMS && !form_words(info).any(|it| is_restless(&it));
    let is_specialised = is_regular && (items >= SMALL_RANGE || has_few_forms);
    let is_steady = |offset: &u32| {
        let differs = |record: &&Record<T>| {
            record
                .assumes
                .known_word(*offset)
                .is_some_and(|value| Some(value) != word(launch, *offset))
        };
        let weight =
            |record: &Record<T>| if record.loaded.is_some() { PROCESSES_TO_OPEN } else { 1 };
        records.iter().filter(differs).map(weight).sum::<usize>() < PROCESSES_TO_OPEN
    };
    let form = form_words(info)
        .filter(|_| is_specialised)
        .chain(image_words(info))
        .filter(|_| in_use < MAX_FORMS);
    let values = value_words(info)
        .filter(|it| is_steady(it) && !is_restless(it))
        .filter(|_| is_specialised && in_use < MAX_VALUE_SETS);
    Variant {
        narrow: launch.narrow,
        disjoint: launch.disjoint && in_use < MAX_FORMS,
        aligned: launch.aligned && in_use < MAX_FORMS,
        known_words: words(launch, form.chain(values)),
        ..Variant::default()
    }
}

fn word_offsets(start: usize, end: usize) -> impl Iterator<Item = u32> {
    (start as u32..end as u32).step_by(4)
}

fn form_words(info: &KernelInfo) -> impl Iterator<Item = u32> {
    let header = word_offsets(
        offset_of!(LaunchHeader, first_group),
        offset_of!(LaunchHeader, dynamic_local_bytes),
    );
    let offsets = info.args.iter().filter(|arg| arg.kind == ArgKind::Local).map(|arg| arg.offset);
    let total =
        offsets.clone().take(1).map(|_| offset_of!(LaunchHeader, dynamic_local_bytes) as u32);
    header.chain(total).chain(offsets)
}

fn image_words(info: &KernelInfo) -> impl Iterator<Item = u32> {
    info.args.iter().flat_map(|arg| {
        let (start, end) = match arg.kind {
            ArgKind::Image(..) => {
                (offset_of!(ImageDescriptor, channel_order), size_of::<ImageDescriptor>())
            }
            ArgKind::Sampler => (0, 4),
            _ => (0, 0),
        };
        word_offsets(start, end).map(|offset| arg.offset + offset)
    })
}

fn value_words(info: &KernelInfo) -> impl Iterator<Item = u32> {
    let scalars =
        info.args.iter().filter(|arg| arg.kind == ArgKind::Value && arg.size <= MAX_VALUE_SIZE);
    let range = word_offsets(
        offset_of!(LaunchHeader, global_offset),
        offset_of!(LaunchHeader, first_group),
    );
    // Only the block of a checked launch has these.
    let bounds = word_offsets(check::bounds_offset(info, 0), check::header_offset(info));
    range.chain(bounds).chain(
        scalars.flat_map(|arg| word_offsets(arg.offset as usize, (arg.offset + arg.size) as usize)),
    )
}

#[cfg(test)]
mod tests;
