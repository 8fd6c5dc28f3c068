//! Optimises each region and chooses how it runs.

pub mod access;
pub mod cost;
pub mod guards;
pub mod row_loops;
pub mod step;
pub mod tables;
pub mod tiles;

use std::cell::Cell;
use std::fmt;

use anyhow::Result;

use crate::analysis::uniformity::{Premises, Shape, Uniformity};
use crate::analysis::{Graph, effects};
use crate::cpu::parameters::Place;
use crate::cpu::plan::cost::{Candidate, component_selects, scalar_cost};
use crate::cpu::plan::guards::Bound;
use crate::cpu::plan::tiles::Tiling;
use crate::cpu::prepare::Prepared;
use crate::cpu::regions::{Partition, Region};
use crate::llvm::{Machine, Module, Opcode, Type, Value};
use crate::lower::canonical_graph;
use step::Step;

const SIMPLIFY: &str = "instcombine<no-verify-fixpoint>,simplifycfg,adce";

const CHEAPER_ALONE: &str =
    "scattered accesses, wide vector types or its own loops make that faster";

/// The ratios of vector to scalar cost that the estimates cannot be trusted to tell from 1.
const CLOSE_CALL: std::ops::Range<f32> = 0.5..2.5;

/// Four shuffles of 16 components. Each takes as long to build as a small kernel, and gains nothing.
const MAX_COMPONENT_SELECTS: u32 = 1024;

/// The time that LLVM's vectorisers take grows with the square of a function's length.
const MAX_POLISHED: usize = 2000;

/// A work-item that runs alone may still have loops and vectors of its own. Unrolling by a
/// count that is known only at run time would add a second unpredictable exit to short loops.
const POLISH_SCALAR: [&str; 2] =
    ["slp-vectorizer", "instcombine<no-verify-fixpoint>,loop-unroll<O2;no-runtime>"];

pub enum Mode {
    /// All work-items would do the same.
    Once,
    Scalar {
        reason: &'static str,
    },
    Vector {
        step: Step,
        graph: Graph,
        uniformity: Uniformity,
    },
}

pub struct Scheduled {
    pub region: Region,
    pub mode: Mode,
    pub bound: Option<Bound>,
    /// The number of columns that have work, if it is known.
    pub columns: Option<u32>,
}

pub struct Scheduler<'a> {
    pub module: &'a Module,
    pub machine: &'a Machine,
    pub partition: &'a Partition,
    pub kernel: &'a Prepared,
    /// Takes the other side of each close call between vectors and running alone.
    pub is_contrary: bool,
    /// Is set once there has been such a call.
    pub has_doubts: Cell<bool>,
}

impl Scheduler<'_> {
    pub fn schedule(&self, index: usize) -> Result<Scheduled> {
        let (mut region, columns) = self.prepare(index)?;
        let mode = self.choose_mode(index, &region, columns)?;
        if matches!(mode, Mode::Scalar { reason: CHEAPER_ALONE }) {
            // Trying vectors has taken the region's own vectors apart.
            region.function.erase();
            region = self.prepare(index)?.0;
        }
        let is_whole_kernel = matches!(mode, Mode::Once) && self.partition.region_count() == 1;
        if (matches!(mode, Mode::Scalar { .. }) || is_whole_kernel) && !self.kernel.quick {
            self.polish(region.function)?;
        }
        if matches!(mode, Mode::Once) || !self.kernel.quick || self.kernel.turns.is_some() {
            region.function.add_attribute("alwaysinline");
        }
        let has_rows = matches!(mode, Mode::Vector { step: Step { rows: 2.., .. }, .. });
        let bound = self.bound(&region, has_rows).filter(|_| !matches!(mode, Mode::Once));
        Ok(Scheduled { region, mode, bound, columns })
    }

    /// Builds a region, and finds how many of its columns have work.
    fn prepare(&self, index: usize) -> Result<(Region, Option<u32>)> {
        let region = self.partition.build(self.module, index)?;
        region
            .function
            .run_passes(if self.kernel.quick { "dce" } else { SIMPLIFY }, Some(self.machine))?;
        region.bind_places();
        let mut columns = self.kernel.axes.known_extents()[0];
        while let Some(fewer) =
            columns.zip(self.bound(&region, false)).and_then(|(all, bound)| bound.resolve(all))
        {
            columns = Some(fewer);
            region.function.run_passes("instsimplify,simplifycfg,dce", None)?;
        }
        Ok((region, columns))
    }

    fn choose_mode(&self, index: usize, region: &Region, columns: Option<u32>) -> Result<Mode> {
        let function = region.function;
        let varying = [Place::Column, Place::Row, Place::Plane, Place::Slot, Place::Lane];
        let is_per_item = varying.iter().any(|place| place.param(function).is_used())
            || function.instructions().into_iter().any(effects::is_per_item);
        if !is_per_item {
            return Ok(Mode::Once);
        }
        if let Some(width) = self.kernel.sub_group {
            let graph = self.separate(function)?;
            let uniformity = self.analyse(function, &graph, false);
            // A part is a sub-group, and only rows may hold different ones.
            let has_rows = self.kernel.axes.known_extents()[0] == Some(width)
                && !self.kernel.quick
                && self.kernel.turns.is_none()
                && !step::retries_exchanges(&graph);
            let parts = if has_rows { step::MAX_LANES / width } else { 1 };
            let parts = parts.min(2 * self.candidate(&graph, &uniformity, width).parts()).min(4);
            let step =
                step::arrange(width, parts, [Some(width), self.kernel.axes.known_extents()[1]]);
            return Ok(self.with_rows_if_cheap(function, step, graph, uniformity));
        }
        if let Some(turns) = self.kernel.turns {
            return Ok(Mode::Scalar { reason: turns.reason });
        }
        if self.kernel.quick {
            return Ok(Mode::Scalar { reason: "this is the quick build" });
        }
        let Some(width) = step::width_for(self.kernel.level, columns) else {
            return Ok(Mode::Scalar { reason: "too few work-items run it" });
        };
        let graph = canonical_graph(function)?;
        if step::retries_exchanges(&graph) {
            return Ok(Mode::Scalar { reason: "lanes would spoil each other's compare-and-swap" });
        }
        if component_selects(&graph) > MAX_COMPONENT_SELECTS {
            return Ok(Mode::Scalar { reason: "it picks many components of vectors by index" });
        }

        let scalar_cost = scalar_cost(&graph, self.kernel.level);
        let mut graph = self.separate(function)?;
        let mut uniformity = self.analyse(function, &graph, false);
        let candidate = self.candidate(&graph, &uniformity, width);
        if let Some(step) = self.try_tiles(function, &candidate, scalar_cost) {
            let uniformity = self.analyse(function, &graph, true);
            return Ok(Mode::Vector { step, graph, uniformity });
        }
        let walks = row_loops::find(&candidate);
        if self.runs_alone(index, &candidate, scalar_cost, !walks.is_empty())? {
            return Ok(Mode::Scalar { reason: CHEAPER_ALONE });
        }
        if !walks.is_empty() {
            walks.iter().for_each(|&(latch, count)| latch.request_unrolling(Some(count)));
            function.run_passes("loop-unroll<O1;no-partial;no-peeling;no-upperbound;full-unroll-max=0>,instcombine<no-verify-fixpoint>,simplifycfg", Some(self.machine))?;
            graph = self.separate(function)?;
            uniformity = self.analyse(function, &graph, false);
        }
        let width = self.candidate(&graph, &uniformity, width).width_for_short_data(columns);
        let candidate = self.candidate(&graph, &uniformity, width);
        let columns = if candidate.crowds_cache_sets() { Some(width) } else { columns };
        let step =
            step::arrange(width, candidate.parts(), [columns, self.kernel.axes.known_extents()[1]]);
        Ok(self.with_rows_if_cheap(function, step, graph, uniformity))
    }

    /// Chooses between vectors and one work-item at a time, and notes if that was a close call.
    fn runs_alone(
        &self,
        index: usize,
        vectors: &Candidate,
        scalar_cost: f32,
        walks: bool,
    ) -> Result<bool> {
        let cost = vectors.cost();
        let has_own_vectors = vectors.moves_short_vectors() && cost > self.polished_cost(index)?
            || cost <= scalar_cost && walks && self.has_vector_loop(index)?;
        let is_close = has_own_vectors
            || CLOSE_CALL.contains(&(cost / scalar_cost))
            || vectors.depends_on_data();
        // A short part between barriers is not worth a second build.
        let is_doubtful =
            is_close && (vectors.graph.has_loops() || self.partition.region_count() == 1);
        self.has_doubts.set(self.has_doubts.get() || is_doubtful);
        Ok((cost > scalar_cost || has_own_vectors) != (is_doubtful && self.is_contrary))
    }

    /// The step for a region that gains from [`Tiling`], which is then marked.
    fn try_tiles(&self, function: Value, untiled: &Candidate, scalar_cost: f32) -> Option<Step> {
        let down_columns = || {
            let seed = |place| match place {
                Place::Row => Shape::COLUMN,
                Place::Slot | Place::Lane => Shape::VARYING,
                _ => Shape::UNIFORM,
            };
            let seeds = Place::ALL.map(|place| (place.param(function), seed(place)));
            Uniformity::new(untiled.graph, Premises { has_rows: false, ..untiled.premises }, &seeds)
        };
        let tiling = Tiling::find(untiled, self.kernel.axes.known_extents()[1]?, down_columns)?;
        // The costs leave out that a tile also touches far fewer cache lines.
        let other_cost = 1.5 * untiled.cost().min(2.0 * scalar_cost);
        let width = untiled.width.min(step::MAX_LANES / tiling.rows);
        let with_rows = self.analyse(function, untiled.graph, true);
        tiling.mark(true);
        let gains = self.candidate(untiled.graph, &with_rows, width).cost() < other_cost;
        tiling.mark(gains);
        gains.then_some(Step { width, chunks: 1, rows: tiling.rows })
    }

    /// Built-in functions work a component at a time, until LLVM puts their vectors together again.
    fn polished_cost(&self, index: usize) -> Result<f32> {
        let function = self.prepare(index)?.0.function;
        self.polish(function)?;
        let cost = scalar_cost(&canonical_graph(function)?, self.kernel.level);
        function.erase();
        Ok(cost)
    }

    /// `uniformity` is for a single row.
    fn with_rows_if_cheap(
        &self,
        function: Value,
        mut step: Step,
        graph: Graph,
        uniformity: Uniformity,
    ) -> Mode {
        let cost = |uniformity: &Uniformity| self.candidate(&graph, uniformity, step.width).cost();
        let with_rows = (step.rows > 1).then(|| self.analyse(function, &graph, true));
        let with_rows = with_rows.filter(|rows| cost(rows) < 1.1 * cost(&uniformity));
        if with_rows.is_none() {
            step.rows = 1;
        }
        Mode::Vector { step, graph, uniformity: with_rows.unwrap_or(uniformity) }
    }

    /// Makes neighbouring accesses one record, and gives vectors' components shapes of their own.
    fn separate(&self, function: Value) -> Result<Graph> {
        function.run_passes("load-store-vectorizer", Some(self.machine))?;
        // Without a machine, records with gaps become plain loads again.
        function.run_passes("scalarize-masked-mem-intrin,scalarizer,instsimplify,adce", None)?;
        canonical_graph(function)
    }

    fn analyse(&self, function: Value, graph: &Graph, has_rows: bool) -> Uniformity {
        let seed = |place: Place| match place {
            Place::Plane => Shape::UNIFORM,
            // Where a kernel asks for it, each part is one sub-group.
            Place::Lane => Shape::COLUMN,
            _ => Shape { per_row: has_rows && place.shape().per_row, ..place.shape() },
        };
        let seeds = Place::ALL.map(|place| (place.param(function), seed(place)));
        Uniformity::new(graph, Premises { has_rows, ..self.kernel.premises }, &seeds)
    }

    fn candidate<'a>(
        &self,
        graph: &'a Graph,
        uniformity: &'a Uniformity,
        width: u32,
    ) -> Candidate<'a> {
        Candidate {
            graph,
            uniformity,
            premises: self.kernel.premises,
            level: self.kernel.level,
            width,
        }
    }

    /// Whether LLVM vectorises a loop within one work-item, as it can a sum of integers.
    fn has_vector_loop(&self, index: usize) -> Result<bool> {
        let function = self.prepare(index)?.0.function;
        let vector_phis = || {
            function
                .blocks()
                .flat_map(|block| block.phis())
                .filter(|phi| phi.ty().is_vector())
                .count()
        };
        let vector_stores = || {
            function
                .instructions()
                .iter()
                .filter(|store| store.is(Opcode::LLVMStore) && store.operand(0).ty().is_vector())
                .count()
        };
        let before = vector_phis() + vector_stores();
        self.vectorise_loops(function)?;
        let has_more = vector_phis() + vector_stores() > before;
        function.erase();
        Ok(has_more)
    }

    /// LLVM 22's loop vectoriser may take a counter that is cut short, as in `i % 4`, for one that keeps
    /// rising. So it gets no function in which a loop cuts anything but loaded values.
    fn vectorise_loops(&self, function: Value) -> Result<()> {
        use Opcode::*;
        let may_wrap = |it: Value| {
            matches!(it.opcode(), Some(LLVMAnd | LLVMURem | LLVMTrunc | LLVMAShr))
                && !it.operand(0).is(LLVMLoad)
                && it.ty() != Type::i1()
        };
        let is_safe = Graph::new(function).is_some_and(|graph| {
            let in_loops = graph.blocks.iter().zip(&graph.nodes).filter(|(_, node)| node.depth > 0);
            !in_loops.flat_map(|(block, _)| block.instructions()).any(may_wrap)
        });
        let passes = if is_safe { "loop(indvars),loop-vectorize" } else { "loop(indvars)" };
        function.run_passes(passes, Some(self.machine))
    }

    fn polish(&self, function: Value) -> Result<()> {
        if function.instructions().len() > MAX_POLISHED {
            return Ok(());
        }
        let has_loop = Graph::new(function).is_none_or(|graph| graph.has_loops());
        if has_loop
            || function
                .instructions()
                .iter()
                .any(|instruction| instruction.is(Opcode::LLVMInsertElement))
        {
            self.vectorise_loops(function)?;
            for passes in POLISH_SCALAR {
                function.run_passes(passes, Some(self.machine))?;
            }
        }
        Ok(())
    }

    /// Without barriers, an opening test guards the end of the range and seldom fails.
    fn bound(&self, region: &Region, has_rows: bool) -> Option<Bound> {
        (self.partition.region_count() > 1 && !self.kernel.quick)
            .then(|| Bound::find(region, has_rows))
            .flatten()
    }
}

impl Scheduled {
    pub fn step(&self) -> Step {
        if let Mode::Vector { step, .. } = self.mode { step } else { Step::SCALAR }
    }
}

impl fmt::Display for Scheduled {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.mode {
            Mode::Once => write!(out, "runs once for the group")?,
            Mode::Scalar { reason } => write!(out, "not vectorised: {reason}")?,
            Mode::Vector { step, graph, uniformity } => {
                let Step { width, chunks, rows } = step;
                let accesses = graph
                    .blocks
                    .iter()
                    .flat_map(|block| block.instructions())
                    .filter_map(effects::address);
                let scattered = accesses
                    .filter(|&pointer| uniformity.shape(pointer).lanes.guess().is_none())
                    .count();
                let masked = uniformity.flows[..graph.blocks.len()]
                    .iter()
                    .filter(|flow| flow.splits)
                    .count();
                write!(
                    out,
                    "vectorised: {} work-items a step ({width} lanes x {chunks} vectors x {rows} rows)",
                    step.lanes()
                )?;
                write!(out, ", {masked} divergent branches, {scattered} scattered accesses")?;
            }
        }
        if self.bound.is_some() {
            write!(out, "; stops at the last work-item with work")
        } else {
            Ok(())
        }
    }
}
