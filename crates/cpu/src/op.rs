//! An op that is ready to run.

use std::any::Any;
use std::ops::Range;
use std::sync::OnceLock;

use ferrule_runtime::device::{CopyOp, FillOp, Launch, NativeCall, Op};
use ferrule_runtime::device_enqueue::Caller;
use ferrule_runtime::{Error, Result, bail};

use crate::kernel::{CpuKernel, PreparedLaunch};
use crate::pool::Divisible;
use crate::transfer::Pieces;

/// A transfer this short costs less than handing it to anybody.
const SHORT_NANOS: f32 = 2500.0;

pub enum PreparedOp {
    Copy(Pieces, CopyOp),
    Fill(Pieces, FillOp),
    /// With the first error of any thread.
    Kernel(PreparedLaunch, OnceLock<Error>, Option<Caller>),
    Native(NativeCall),
}

impl PreparedOp {
    /// May compile a kernel.
    ///
    /// # Safety
    /// The op is valid as `Stream::submit` requires, whenever the op runs.
    #[inline]
    pub unsafe fn new(op: &Op, cache_size: u64) -> Result<Self> {
        Ok(match op {
            Op::Copy(copy) => Self::Copy(Pieces::new(copy.extent, cache_size), *copy),
            Op::Fill(fill) => Self::Fill(Pieces::new(fill.extent, cache_size), fill.clone()),
            Op::Launch(launch) => Self::kernel(launch, Caller::first(launch))?,
            Op::Native(call) => Self::Native(call.clone()),
            Op::Replay(_) => bail!(CL_INVALID_OPERATION, "the CPU makes no recordings"),
        })
    }

    fn kernel(launch: &Launch, caller: Option<Caller>) -> Result<Self> {
        let kernel = (&*launch.kernel as &dyn Any).downcast_ref::<CpuKernel>();
        let prepared = kernel.expect("the CPU loaded this kernel").prepare(launch)?;
        Ok(Self::Kernel(prepared, OnceLock::new(), caller))
    }

    /// Has `run` run all units of the op, and then of each launch that its kernel has enqueued.
    #[inline]
    pub fn complete(&self, run: impl Fn(&Self)) -> Result<()> {
        let run_one = |op: &Self| {
            let Self::Kernel(launch, failure, _) = op else {
                run(op);
                return Ok(());
            };
            launch.around(|| run(op))?;
            failure.get().cloned().map_or(Ok(()), Err)
        };
        run_one(self)?;
        let Self::Kernel(_, _, Some(caller)) = self else { return Ok(()) };
        caller.run_descendants(|launch, caller| run_one(&Self::kernel(launch, Some(caller))?))
    }

    /// The time on one thread, if known.
    pub fn nanos(&self) -> Option<f32> {
        Some(self.nanos_per_unit()? * self.units() as f32)
    }

    /// Whether it is sure to end so soon that a call that must not block may run it.
    pub fn is_short(&self) -> bool {
        match self {
            Self::Kernel(launch, _, caller) => caller.is_none() && launch.is_provably_short(),
            _ => self.nanos().is_some_and(|nanos| nanos <= SHORT_NANOS),
        }
    }
}

impl Divisible for PreparedOp {
    fn units(&self) -> u64 {
        match self {
            Self::Copy(pieces, _) | Self::Fill(pieces, _) => pieces.count(),
            Self::Kernel(launch, ..) => launch.units(),
            Self::Native(_) => 1,
        }
    }

    fn run(&self, units: Range<u64>) {
        match self {
            // SAFETY: the op's memory is valid, as promised to `new`.
            Self::Copy(pieces, copy) => unsafe { pieces.copy(copy, units) },
            // SAFETY: likewise.
            Self::Fill(pieces, fill) => unsafe { pieces.fill(fill, units) },
            Self::Kernel(launch, failure, caller) => {
                if failure.get().is_none() {
                    let result = match caller {
                        Some(caller) => caller.during(|| launch.run(units)),
                        None => launch.run(units),
                    };
                    _ = result.map_err(|error| failure.set(error));
                }
            }
            Self::Native(call) => {
                let mut arguments = call.arguments.clone();
                let first = (!arguments.is_empty()).then_some(arguments.as_mut_ptr());
                // SAFETY: the application gave this function for these arguments.
                unsafe { (call.function)(first.unwrap_or_default().cast()) }
            }
        }
    }

    fn leave(&self) {
        if let Self::Kernel(launch, ..) = self {
            launch.leave();
        }
    }

    fn nanos_per_unit(&self) -> Option<f32> {
        match self {
            Self::Copy(pieces, _) | Self::Fill(pieces, _) => Some(pieces.nanos_each()),
            Self::Kernel(launch, ..) => launch.nanos_per_unit(),
            Self::Native(_) => None,
        }
    }

    fn units_wait(&self) -> bool {
        matches!(self, Self::Kernel(launch, ..) if launch.groups_wait())
    }

    fn record(&self, nanos_per_unit: f32) {
        if let Self::Kernel(launch, ..) = self {
            launch.record(nanos_per_unit);
        }
    }
}
