//! Cuts a kernel at its barriers into *regions*, each a function of one work-item.
//!
//! A region starts at a *cut* and holds all that can run before the next one, so regions may overlap.
//! The whole group runs a region before any work-item runs the next. Values that live across a cut
//! are computed again if they derive from ids, *shared* if all work-items agree on them, and kept in
//! private memory otherwise.
//!
//! ```text
//! x = a[l]; s[l] = x;          region 1: x = a[l]; s[l] = x; kept[slot] = x;
//! barrier(...);          =>
//! b[l] = x + s[0];             region 2: b[l] = kept[slot] + s[0];
//! ```
//!
//! Needs: control flow, uniformity, liveness. The regions' total size is linear in the kernel's.

mod build;
mod cuts;
mod state;

use anyhow::Result;

use crate::analysis::uniformity::{Premises, Shape, Uniformity};
use crate::analysis::{Graph, effects};
use crate::cpu::parameters::Parameter;
use crate::cpu::prepare::private::PrivateMemory;
use crate::llvm::{Block, Module, Type, Value};
use crate::lower::canonical_graph;

/// The number of the first region. As an exit it stands for the end of the kernel.
pub const END: usize = 0;

pub struct Region {
    /// Takes the [`Parameter`]s, a pointer for the number of the next region, the values of `inputs`, and
    /// a pointer for each of `outputs`.
    pub function: Value,
    /// Indices of shared values.
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
    pub exits: Vec<usize>,
}

impl Region {
    /// Whether the region gives the group any values, or the number of the next region.
    pub fn has_results(&self) -> bool {
        !self.outputs.is_empty() || self.exits.len() > 1
    }

    /// Whether a pointer is the parameter for the next region's number or for an output.
    pub fn is_result(&self, pointer: Value) -> bool {
        let position =
            self.function.params().skip(Parameter::ALL.len()).position(|param| param == pointer);
        position.is_some_and(|position| position == 0 || position > self.inputs.len())
    }

    /// Replaces the calls that ask for parameters with the function's own.
    pub fn bind_parameters(&self) {
        for instruction in self.function.instructions() {
            if let Some(parameter) = Parameter::asked_by(instruction) {
                instruction.replace(parameter.param(self.function));
            }
        }
    }
}

/// A kernel that has been cut, from which regions can be built.
pub struct Partition {
    /// The block at which each region starts.
    starts: Vec<Block>,
    state: state::State,
    /// Calls to the program's helpers count too.
    pub has_loops: bool,
}

impl Partition {
    /// `None` if the regions would overlap too much. The function is then of no further use.
    pub fn new(
        module: &Module,
        function: Value,
        premises: Premises,
        memory: &mut PrivateMemory,
    ) -> Result<Option<Self>> {
        let calls = function.instructions().into_iter().any(effects::is_opaque_call);
        if module.calls_to(crate::library::primitive::BARRIER).is_empty() {
            let has_loops = calls || Graph::new(function).is_none_or(|graph| graph.has_loops());
            return Ok(Some(Self {
                starts: vec![function.entry()],
                state: state::State::default(),
                has_loops,
            }));
        }
        let graph = canonical_graph(function)?;
        let uniformity = uniformity(&graph, premises);
        let cuts = cuts::make(&graph, &uniformity);
        let starts: Vec<_> = [function.entry()].into_iter().chain(cuts.blocks).collect();
        if cuts.has_divergent_barrier && cuts::overlap_too_much(&starts) {
            return Ok(None);
        }
        let state = state::State::new(
            function,
            &starts,
            &uniformity,
            cuts.has_divergent_barrier,
            module.layout(),
            memory,
        );
        Ok(Some(Self { starts, state, has_loops: calls || graph.has_loops() }))
    }

    pub fn region_count(&self) -> usize {
        self.starts.len()
    }

    pub fn shared_types(&self) -> impl Iterator<Item = Type> {
        self.state.shared.iter().map(|value| value.ty())
    }

    /// A fresh function for a region.
    pub fn build(&self, module: &Module, index: usize) -> Result<Region> {
        build::region(module, self, index)
    }
}

/// How the values of a kernel that is still whole differ within a group.
pub fn uniformity(graph: &Graph, premises: Premises) -> Uniformity {
    // Strides hold only for work-items in which no operand is poison, so here they are guesses: any
    // work-item may store a shared value.
    let guess = |shape: Shape| match shape.lanes.stride() {
        Some(0) => shape,
        _ => Shape { lanes: shape.lanes.as_guess(), ..shape },
    };
    let asks = (graph.blocks.iter().flat_map(|block| block.instructions()))
        .filter_map(|call| Some((call, guess(Parameter::asked_by(call)?.shape()))));
    Uniformity::new(graph, premises, &asks.collect::<Vec<_>>())
}
