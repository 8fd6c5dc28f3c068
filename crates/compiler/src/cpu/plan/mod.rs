//! Chooses how each region runs: once for the group, for one work-item after another, or in vectors.

pub mod access;
pub mod address;
pub mod choose;
pub mod cost;
mod divergence;
pub mod fields;
mod full_steps;
pub mod guards;
pub mod interleave;
mod nearby;
mod report;
mod row_loops;
pub mod scalar;
pub mod step;
pub mod tables;
pub mod tiles;
pub mod vector;

use std::mem::offset_of;

use anyhow::{Context as _, Result};
use ferrule_binary::abi::LaunchHeader;

use super::kernel::Kernel;
use super::regions::Region;
use crate::llvm::Module;
use crate::pipeline::State;
use guards::Guard;
use step::Step;
use vector::VectorPlan;

pub enum Mode {
    /// All work-items would do the same.
    Once,
    Scalar(ScalarReason),
    Vector(VectorPlan),
}

#[derive(Clone, Copy)]
pub enum ScalarReason {
    Quick,
    /// The work-items are coroutines, since a loop may wait.
    Waits,
    /// The work-items are coroutines, since regions would have overlapped too much.
    DivergentBarriers,
    FewWorkItems,
    IndexedComponents,
    Cheaper,
}

pub struct PlannedRegion {
    pub region: Region,
    pub mode: Mode,
    /// The test at which the loop over columns can end early.
    pub guard: Option<Guard>,
    pub narrowing: Narrowing,
    /// The number of columns that have work, if it is known.
    pub columns: Option<u32>,
    /// Whether only a measurement can tell if vector or scalar code is faster.
    pub is_close_call: bool,
    /// For each loop of scalar code that runs ahead, the iterations in a chunk.
    pub chunks: Vec<u32>,
}

/// How a step runs if few of its columns pass the guard.
#[derive(Clone, Copy, Default)]
pub struct Narrowing {
    /// Whether it runs part by part if fewer than half do.
    pub by_parts: bool,
    /// It runs as scalar code if no more than so many do.
    pub scalar_columns: u32,
}

impl PlannedRegion {
    pub fn step(&self) -> Step {
        if let Mode::Vector(plan) = &self.mode { plan.step } else { Step::SCALAR }
    }
}

/// One region while its passes run.
pub struct Planner<'a> {
    pub kernel: &'a Kernel<'a>,
    index: usize,
    /// Runs the passes that every copy of the region gets first.
    extract: fn(&mut Planner) -> Result<()>,
    pub region: Region,
    pub mode: Option<Mode>,
    guard: Option<Guard>,
    narrowing: Narrowing,
    columns: Option<u32>,
    is_close_call: bool,
    pub chunks: Vec<u32>,
    /// The lanes in a vector, and the cycles of scalar code, once vectors are being considered.
    width: u32,
    scalar_cost: f32,
}

impl<'a> Planner<'a> {
    pub fn new(
        kernel: &'a Kernel<'a>,
        index: usize,
        extract: fn(&mut Planner) -> Result<()>,
    ) -> Result<Self> {
        let mut planner = Self {
            kernel,
            index,
            extract,
            region: kernel.partition()?.build(kernel.module(), index)?,
            mode: None,
            guard: None,
            narrowing: Narrowing::default(),
            columns: kernel.found.axes.known_extents()[0],
            is_close_call: false,
            chunks: Vec::new(),
            width: 1,
            scalar_cost: 0.0,
        };
        extract(&mut planner)?;
        Ok(planner)
    }

    /// A new copy of the region, as it was before it was planned.
    fn fresh_copy(&self) -> Result<Region> {
        let copy = || Self::new(self.kernel, self.index, self.extract);
        Ok(self.kernel.runner.within("a copy", copy)?.region)
    }

    pub fn run_llvm(&self, passes: &str) -> Result<()> {
        self.region.function.run_passes(passes, Some(&self.kernel.machine))
    }

    pub fn is_whole_kernel(&self) -> bool {
        self.kernel.found.partition.as_ref().is_some_and(|it| it.region_count() == 1)
    }

    /// The length of a row in the launch that the code is built for. Only speed may rest on it.
    fn likely_columns(&self) -> Option<u32> {
        let Kernel { lowered, found, variant, .. } = self.kernel;
        let range = offset_of!(LaunchHeader, global_size) + 8 * found.axes.leading;
        if lowered.is_flat { variant.known_word(range as u32) } else { self.columns }
    }

    pub fn vector_plan(&self) -> Option<&VectorPlan> {
        if let Some(Mode::Vector(plan)) = &self.mode { Some(plan) } else { None }
    }

    pub fn may_skip_columns(&self) -> bool {
        let has_loop =
            self.kernel.found.coroutines.is_none() && !matches!(self.mode, Some(Mode::Once));
        self.kernel.is_optimised() && has_loop
    }

    /// Whether the region is in vectors, and its step is still a single one.
    pub fn may_interleave(&self) -> bool {
        self.vector_plan().is_some_and(|plan| plan.step.parts() == 1)
    }

    /// A sub-group must be one vector, of the size that the kernel was promised.
    pub fn may_reshape(&self) -> bool {
        self.may_interleave() && self.kernel.found.sub_group.is_none()
    }

    /// Whether scalar code does much of the kernel's work here.
    pub fn runs_scalar_code(&self) -> bool {
        match self.mode {
            Some(Mode::Once) => self.is_whole_kernel(),
            _ => matches!(self.mode, Some(Mode::Scalar(_))),
        }
    }

    pub fn finish(self) -> Result<PlannedRegion> {
        let Self { region, mode, guard, narrowing, columns, is_close_call, chunks, .. } = self;
        let mode = mode.context("the region has no mode")?;
        Ok(PlannedRegion { region, mode, guard, narrowing, columns, is_close_call, chunks })
    }
}

impl State for Planner<'_> {
    type With<'a> = Planner<'a>;

    fn module(&self) -> &Module {
        self.kernel.module()
    }

    fn dump(&self) -> String {
        report::dump(self)
    }
}
