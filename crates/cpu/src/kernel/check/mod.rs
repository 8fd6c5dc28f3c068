//! The driver's side of checked code, as [`ferrule_binary::check`] describes it.

mod objects;
mod reports;
mod shadow;

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use ferrule_binary::check::{
    CONFLICT_FUNCTION, CheckHeader, Checks, ConflictFn, FIND_FUNCTION, FindFn, Found,
    REPORT_FUNCTION, ReportFn,
};
use ferrule_binary::program::KernelInfo;
use ferrule_runtime::Result;
use ferrule_runtime::check::Count;
use ferrule_runtime::device::{Launch, LaunchBlock};
use ferrule_runtime::executable::Executable;
use zerocopy::transmute;

use self::objects::Objects;
use self::shadow::{Planes, Times};

/// One run of a range, which all its pieces share.
pub struct Run {
    program: Arc<Executable>,
    kernel: usize,
    /// That of the first piece.
    block: LaunchBlock,
    objects: Objects,
    /// Only if the code looks for races.
    races: Option<(Times, Planes)>,
}

thread_local! {
    /// The thread that runs a queue's commands keeps the latest, for its other pieces or for its memory.
    static LATEST: Cell<Option<Arc<Run>>> = const { Cell::new(None) };
    static RUNNING: Cell<*const Running<'static>> = const { Cell::new(std::ptr::null()) };
}

impl Run {
    /// Before any group of a piece runs.
    pub fn begin(
        launch: &Launch,
        program: &Arc<Executable>,
        kernel: usize,
        checks: &Checks,
    ) -> Result<Arc<Self>> {
        let (header, latest) = (launch.block.header(), LATEST.try_with(Cell::take).ok().flatten());
        let is_first = header.first_group == [0; 3];
        let run = match latest {
            Some(run) if !is_first && run.has_piece(launch, program, kernel) => run,
            latest => {
                let spare =
                    latest.and_then(Arc::into_inner).and_then(|run| run.races).map(|it| it.1);
                let objects =
                    Objects::new(&launch.block, program.module(), kernel, checks.shadows.is_some());
                let races = checks.shadows.map(|shadows| {
                    let times =
                        Times::reserve(header, shadows, &program.module().kernels[kernel].name)?;
                    Ok((times, Planes::new(objects.positions_end(), times.generation, spare)?))
                });
                let (program, block) = (program.clone(), launch.block.clone());
                Arc::new(Self { program, kernel, block, objects, races: races.transpose()? })
            }
        };
        if is_first {
            Count::Launches.add_one();
        }
        _ = LATEST.try_with(|latest| latest.set(Some(run.clone())));
        Ok(run)
    }

    fn has_piece(&self, launch: &Launch, program: &Arc<Executable>, kernel: usize) -> bool {
        let mut piece = launch.block.clone();
        piece.header_mut().first_group = self.block.header().first_group;
        piece.header_mut().local_size = self.block.header().local_size;
        Arc::ptr_eq(program, &self.program) && kernel == self.kernel && piece == self.block
    }

    fn info(&self) -> &KernelInfo {
        &self.program.module().kernels[self.kernel]
    }

    /// Lends the block with which this thread may call the code that `checks` belong to.
    pub fn with_block<R>(
        &self,
        checks: &Checks,
        block: &LaunchBlock,
        call: impl FnOnce(&LaunchBlock) -> R,
    ) -> Result<R> {
        let run = |header: CheckHeader, block: &LaunchBlock| {
            let running = Running { run: self, checks, header, recent: RefCell::default() };
            RUNNING.set(std::ptr::from_ref(&running).cast());
            let result = call(block);
            RUNNING.set(std::ptr::null());
            result
        };
        let (Some((times, planes)), Some(shadows)) = (&self.races, checks.shadows) else {
            return Ok(run(CheckHeader::default(), block));
        };
        let local_end = shadows.local_arguments + u64::from(block.header().dynamic_local_bytes);
        Planes::with_local(local_end, times.generation, |local| {
            let header = CheckHeader {
                of_global: planes.shadow(),
                of_local: local.shadow(),
                variables: self.objects.variables_position(),
                ..times.header
            };
            let words: [u64; size_of::<CheckHeader>() / 8] = transmute!(header);
            let mut block = block.clone();
            block.append(&[&words, self.objects.argument_positions()].concat());
            run(header, &block)
        })
    }
}

/// What the imports know of the code that calls them.
struct Running<'a> {
    run: &'a Run,
    checks: &'a Checks,
    header: CheckHeader,
    recent: RefCell<Recent>,
}

/// Spares the locks and texts of what has just been dealt with.
#[derive(Default)]
struct Recent {
    reports: rustc_hash::FxHashSet<[u64; 4]>,
    objects: objects::Cache,
}

fn with_running<R>(action: impl FnOnce(&Running) -> R) -> R {
    // SAFETY: only checked code calls the imports, and it runs within `Run::with_block`.
    action(unsafe { &*RUNNING.get() })
}

pub fn import(name: &str) -> Option<*const ()> {
    extern "C" fn report(site: u32, a: i64, b: i64, c: i64, d: i64, x: u64, y: u64, z: u64) {
        with_running(|running| running.report(site, [a, b, c, d], [x, y, z]));
    }
    extern "C" fn conflict(own: u64, rival: u64, object: u32, offset: u64) {
        with_running(|running| running.conflict(own, rival, object, offset));
    }
    extern "C" fn find(address: u64) -> *const Found {
        with_running(|Running { run, recent, .. }| {
            run.objects.find(address, &mut recent.borrow_mut().objects, &run.info().name)
        })
    }
    Some(match name {
        REPORT_FUNCTION => report as ReportFn as _,
        CONFLICT_FUNCTION => conflict as ConflictFn as _,
        FIND_FUNCTION => find as FindFn as _,
        _ => return None,
    })
}
