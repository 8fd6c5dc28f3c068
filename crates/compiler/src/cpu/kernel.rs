//! A kernel on its way through the pipeline, and what the passes have found out about it.

use std::fmt;

use anyhow::{Context as _, Result};
use ferrule_binary::code::Variant;
use ferrule_binary::code::deferred::Deferred;
use ferrule_binary::code::workload::Workload;
use ferrule_binary::program::KernelInfo;

use super::coroutines::Coroutines;
use super::plan::PlannedRegion;
use super::prepare::axes::Axes;
use super::prepare::private::PrivateMemory;
use super::regions::Partition;
use super::target::VectorIsa;
use crate::analysis::Roots;
use crate::analysis::uniformity::Premises;
use crate::library::primitive;
use crate::llvm::{Machine, Module, Value};
use crate::lower::Lowered;
use crate::pipeline::{Runner, State};

/// One of the ways in which a kernel may be built.
#[derive(Clone, Copy, PartialEq)]
pub enum Approach {
    Usual,
    /// Takes the other side of each close call between vector and scalar code.
    Alternative,
    /// Runs the work-items as coroutines, even if none waits in a loop.
    Coroutines,
}

pub struct Kernel<'a> {
    pub lowered: Lowered<'a>,
    pub info: &'a KernelInfo,
    pub variant: &'a Variant,
    pub isa: &'static VectorIsa,
    pub machine: Machine,
    pub runner: &'a Runner,
    pub approach: Approach,
    pub sub_group_width: u32,
    pub found: Findings,
}

/// The passes' results, in the order in which they are found.
#[derive(Default)]
pub struct Findings {
    pub workload: Workload,
    pub needs_lockstep: bool,
    /// The width of sub-groups, if the kernel uses them.
    pub sub_group: Option<u32>,
    pub coroutines: Option<Coroutines>,
    /// Whether a group may wait for another.
    pub groups_wait: bool,
    /// Whether any store may bypass the cache.
    pub streams: bool,
    pub deferred: Vec<Deferred>,
    pub memory: PrivateMemory,
    pub static_local_bytes: u64,
    /// The dimension that lanes run along.
    pub leading: usize,
    pub axes: Axes,
    /// The kernel's instructions before it was cut into regions.
    pub length: u32,
    /// `None` also if the regions would have overlapped too much.
    pub partition: Option<Partition>,
    pub regions: Vec<PlannedRegion>,
}

/// As comments, for dumps.
impl fmt::Display for Findings {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let loops = &self.workload.loops;
        if !loops.is_empty() {
            let counted = loops.iter().filter(|it| it.passes.is_some()).count();
            writeln!(
                out,
                "; loops whose iterations the launch tells: {counted} of {}",
                loops.len()
            )?;
        }
        if self.needs_lockstep {
            writeln!(out, "; may count on work-items running in lockstep")?;
        }
        if let Some(width) = self.sub_group {
            writeln!(out, "; sub-groups of {width}")?;
        }
        if self.groups_wait {
            writeln!(out, "; groups may wait for each other")?;
        }
        writeln!(out, "; private memory: {} bytes a work-item", self.memory.bytes_a_slot())?;
        writeln!(out, "; local variables: {} bytes", self.static_local_bytes)?;
        if self.leading != 0 {
            writeln!(out, "; lanes run along dimension {}", self.leading)?;
        }
        self.partition.iter().try_for_each(|it| writeln!(out, "; regions: {}", it.region_count()))
    }
}

impl State for Kernel<'_> {
    type With<'a> = Kernel<'a>;

    fn module(&self) -> &Module {
        &self.lowered.module
    }

    fn dump(&self) -> String {
        format!("{}{}", self.found, self.module())
    }
}

impl Kernel<'_> {
    /// The code of one work-item, until the loops over work-items replace it.
    pub fn function(&self) -> Value {
        self.lowered.function
    }

    pub fn defined_functions(&self) -> impl Iterator<Item = Value> {
        self.module().functions().filter(|function| !function.is_declaration())
    }

    pub fn is_optimised(&self) -> bool {
        !self.variant.quick
    }

    pub fn has_barriers(&self) -> bool {
        primitive::any_called(self.module(), &[primitive::BARRIER])
    }

    pub fn premises(&self) -> Premises {
        Premises { layout: self.module().layout(), narrow: self.variant.narrow, has_rows: true }
    }

    pub fn roots(&self) -> Roots {
        Roots::new(self.function(), self.info, self.module().layout())
    }

    pub fn partition(&self) -> Result<&Partition> {
        self.found.partition.as_ref().context("the kernel has no regions")
    }
}
