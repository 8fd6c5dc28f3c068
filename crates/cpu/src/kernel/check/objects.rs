//! The global memory of a checked launch: which object an address lies in, and where its shadow is.

use std::collections::BTreeMap;
use std::ops::Range;

use ferrule_binary::check::{self, Bounds, Found, NO_OBJECT, POSITION_ALIGN};
use ferrule_binary::program::{ArgKind, Module};
use ferrule_runtime::check::allocations::{self, Kind};
use ferrule_runtime::check::gap;
use ferrule_runtime::device::LaunchBlock;
use ferrule_runtime::sync::Mutex;
use zerocopy::FromBytes;

use crate::memory::LEAST_PAGE;

// The objects that the compiler has no name for.
pub const BLOCK: u32 = NO_OBJECT - 1;
pub const BUFFER: u32 = NO_OBJECT - 2;
pub const FREED: u32 = NO_OBJECT - 3;

static NOTHING: Found = Found { start: 0, size: 0, position: 0, object: NO_OBJECT };
static UNKNOWN: Found =
    Found { start: Bounds::UNKNOWN.offset.wrapping_neg(), size: Bounds::UNKNOWN.size, ..NOTHING };

pub struct Objects {
    /// The arguments, in order; of size 0 where there is no memory.
    arguments: Vec<Found>,
    argument_positions: Vec<u64>,
    /// By ascending address.
    variables: Vec<Found>,
    variables_position: u64,
    /// All positions lie in the upper half of this, so that those with different granules have different stamps.
    positions_end: u64,
    loaded: Mutex<Loaded>,
}

#[derive(Default)]
struct Loaded {
    /// By start and end.
    found: BTreeMap<[u64; 2], Box<Found>>,
    free_positions: Range<u64>,
}

/// The latest answers, each with the addresses that it is for.
#[derive(Default)]
pub struct Cache {
    answers: [Option<(Range<u64>, *const Found)>; 8],
    next: usize,
}

fn end(found: &Found) -> u64 {
    found.start + found.size
}

fn take(free: &mut Range<u64>, bytes: u64) -> u64 {
    let (start, end) = (free.start, free.start + bytes.next_multiple_of(POSITION_ALIGN));
    if end > free.end {
        return 0;
    }
    free.start = end;
    start
}

pub fn argument_address(block: &LaunchBlock, offset: u32) -> u64 {
    u64::read_from_prefix(&block.bytes()[offset as usize..]).map_or(0, |word| word.0)
}

impl Objects {
    pub fn new(block: &LaunchBlock, module: &Module, kernel: usize, has_shadows: bool) -> Self {
        let info = &module.kernels[kernel];
        let mut arguments = vec![NOTHING; info.args.len()];
        for (index, arg) in info.args.iter().enumerate() {
            let at = check::bounds_offset(info, index) as u32;
            let [offset, size] = [at, at + 8].map(|at| argument_address(block, at));
            if (Bounds { offset, size }) == Bounds::UNKNOWN {
                gap(format!(
                    "kernel '{}': argument {index} is memory that OpenCL did not allocate",
                    info.name
                ));
            } else if matches!(arg.kind, ArgKind::Global | ArgKind::Constant) {
                let start = argument_address(block, arg.offset) - offset;
                arguments[index] = Found { start, size, position: 0, object: index as u32 };
            }
        }
        let sizes = arguments.iter().map(|it| it.size).chain([module.globals.size]);
        let half =
            sizes.map(|size| size + POSITION_ALIGN).sum::<u64>() + allocations::total_bytes();
        let half = if has_shadows { half.next_power_of_two() } else { 0 };
        let mut free_positions = half..2 * half;
        place_arguments(&mut arguments, &mut free_positions);
        if has_shadows && arguments.iter().any(|it| it.size > 0 && it.position == 0) {
            gap(format!(
                "kernel '{}': races in buffers that overlap at an odd distance",
                info.name
            ));
        }
        let variables_position = take(&mut free_positions, module.globals.size);
        let variables =
            (info.args.len() as u32..).zip(&module.globals.variables).map(|(object, it)| Found {
                start: block.header().globals + it.offset,
                size: it.size,
                position: variables_position + it.offset,
                object,
            });
        Self {
            argument_positions: arguments.iter().map(|it| it.position).collect(),
            arguments,
            variables: variables.collect(),
            variables_position,
            positions_end: 2 * half,
            loaded: Mutex::new(Loaded { free_positions, ..Loaded::default() }),
        }
    }

    pub fn positions_end(&self) -> u64 {
        self.positions_end
    }

    pub fn argument_positions(&self) -> &[u64] {
        &self.argument_positions
    }

    pub fn variables_position(&self) -> u64 {
        self.variables_position
    }

    pub fn find(&self, address: u64, cache: &mut Cache, kernel: &str) -> *const Found {
        if let Some(&(_, found)) = cache.answers.iter().flatten().find(|it| it.0.contains(&address))
        {
            return found;
        }
        let answer = self.search(address, kernel);
        let found = answer.1;
        cache.answers[cache.next] = Some(answer);
        cache.next = (cache.next + 1) % cache.answers.len();
        found
    }

    fn search(&self, address: u64, kernel: &str) -> (Range<u64>, *const Found) {
        // Of overlapping buffers, or of two that meet here, the pointer may have come from any.
        let mut holders = self
            .arguments
            .iter()
            .filter(|it| it.size > 0 && (it.start..=end(it)).contains(&address));
        if let Some(first) = holders.next() {
            let joined = holders.fold(*first, join);
            let is_alone = self.arguments.iter().all(|it| {
                it.start == joined.start && it.size == joined.size
                    || end(it) < joined.start
                    || it.start > end(&joined)
            });
            let valid =
                if is_alone { joined.start..end(&joined) + 1 } else { address..address + 1 };
            return (valid, self.keep(joined, false));
        }
        let before = self.variables.partition_point(|it| it.start <= address).checked_sub(1);
        if let Some(variable) =
            before.map(|index| &self.variables[index]).filter(|it| address <= end(it))
        {
            return (variable.start..end(variable) + 1, variable);
        }
        if let Some((Range { start, end }, kind)) = allocations::find(address) {
            let (size, object) = match kind {
                Kind::Block => (end - start, BLOCK),
                Kind::Buffer => (end - start, BUFFER),
                Kind::Freed => (0, FREED),
            };
            return (start..end + 1, self.keep(Found { start, size, position: 0, object }, true));
        }
        if !allocations::is_mapped(address) {
            let page = address & !(LEAST_PAGE as u64 - 1);
            return (page..page.saturating_add(LEAST_PAGE as u64), &NOTHING);
        }
        gap(format!(
            "kernel '{kernel}': a pointer that it loads leads to memory that OpenCL did not allocate"
        ));
        // An allocation of the driver's may start in the same page.
        let line = address & !(POSITION_ALIGN - 1);
        (address.max(line)..line + POSITION_ALIGN, &UNKNOWN)
    }

    fn keep(&self, found: Found, needs_position: bool) -> *const Found {
        let Loaded { found: kept, free_positions } = &mut *self.loaded.lock();
        &**kept.entry([found.start, end(&found)]).or_insert_with(|| {
            let position =
                if needs_position { take(free_positions, found.size) } else { found.position };
            Box::new(Found { position, ..found })
        })
    }
}

fn join(a: Found, b: &Found) -> Found {
    let (first, second) = if a.start <= b.start { (a, *b) } else { (*b, a) };
    let is_one_shadow = second.position.wrapping_sub(first.position) == second.start - first.start;
    let position = if is_one_shadow { first.position } else { 0 };
    Found { size: end(&first).max(end(&second)) - first.start, position, ..first }
}

/// Arguments that overlap share their positions.
fn place_arguments(arguments: &mut [Found], free: &mut Range<u64>) {
    let mut sorted: Vec<_> = arguments.iter_mut().filter(|it| it.size > 0).collect();
    sorted.sort_unstable_by_key(|it| it.start);
    let mut rest = &mut sorted[..];
    while let Some(first) = rest.first() {
        let (start, mut reach) = (first.start, end(first));
        let is_aligned = |it: &Found| (it.start - start).is_multiple_of(POSITION_ALIGN);
        // Neighbours share too where they can, since a pointer between them may belong to either.
        let joins = |it: &&&mut Found| {
            let joins = it.start < reach || it.start == reach && is_aligned(it);
            reach = if joins { reach.max(end(it)) } else { reach };
            joins
        };
        let count = rest.iter().take_while(joins).count();
        let (overlapping, others) = rest.split_at_mut(count);
        let position = take(free, reach - start);
        for argument in overlapping.iter_mut().filter(|it| position != 0 && is_aligned(it)) {
            argument.position = position + (argument.start - start);
        }
        rest = others;
    }
}
