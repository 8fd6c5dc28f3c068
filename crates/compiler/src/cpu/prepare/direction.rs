//! Chooses the dimension that lanes run along.
//!
//! That is x unless another is much cheaper, as when `get_global_id(0)` picks the row of a matrix.

use std::mem::offset_of;

use anyhow::Result;
use ferrule_binary::abi::LaunchHeader;
use ferrule_binary::isa::x86::Level as X86Level;

use crate::analysis::uniformity::{Premises, Shape, Uniformity};
use crate::cpu::parameters::Place;
use crate::cpu::plan::cost::Candidate;
use crate::cpu::plan::step;
use crate::llvm::Value;
use crate::lower::{Lowered, canonical_graph, primitive};

/// Another dimension must cost less than this share of x, since the costs are rough.
const CLEAR_GAIN: f32 = 0.65;

/// The launch's extent in a dimension, if the variant offers it.
pub fn range_extent(lowered: &Lowered, dimension: usize) -> Option<u32> {
    let offset = offset_of!(LaunchHeader, global_size) + 8 * dimension;
    lowered.assumptions.offered().known_word(offset as u32)
}

pub fn choose(lowered: &Lowered, level: X86Level, premises: Premises) -> Result<usize> {
    let Lowered { module, function, is_flat, .. } = lowered;
    let offered = lowered.assumptions.offered();
    // The width of vectors along a dimension. A flat kernel's run through many groups.
    let width = |dimension: usize| {
        let local = offered.known_word(super::axes::size_offset(dimension))?;
        let open = (local == 1).then_some(1);
        let extent = if *is_flat { range_extent(lowered, dimension).or(open) } else { Some(local) };
        step::width_for(level, extent)
    };
    let is_used =
        |dimension: usize| primitive::any_called(module, &[primitive::LOCAL_ID[dimension]]);
    let others: Vec<_> =
        (1..3).filter(|&it| is_used(it)).filter_map(|it| Some((it, width(it)?))).collect();
    let Some(&(first_other, _)) = others.first() else { return Ok(0) };
    let Some(x_width) = width(0) else {
        // Short rows of a group are joined, but those of a flat kernel cannot be.
        return Ok(if *is_flat { first_other } else { 0 });
    };

    let graph = canonical_graph(*function)?;
    let premises = Premises { has_rows: false, ..premises };
    let cost = |dimension: usize, width: u32| {
        let seed = |call: Value| {
            let id = call.callee().and_then(|callee| {
                primitive::LOCAL_ID.iter().position(|&name| name == callee.name())
            });
            let shape = match id {
                Some(id) if id == dimension => Shape::COLUMN,
                Some(_) => Shape::UNIFORM,
                None => Shape { per_row: false, ..Place::asked_by(call)?.shape() },
            };
            Some((call, shape))
        };
        let seeds: Vec<_> = function.instructions().into_iter().filter_map(seed).collect();
        let uniformity = Uniformity::new(&graph, premises, &seeds);
        Candidate { graph: &graph, uniformity: &uniformity, premises, level, width }.cost()
    };
    let costs = others.into_iter().map(|(dimension, width)| (dimension, cost(dimension, width)));
    let best = [(0, CLEAR_GAIN * cost(0, x_width))]
        .into_iter()
        .chain(costs)
        .min_by(|a, b| a.1.total_cmp(&b.1));
    Ok(best.map_or(0, |(dimension, _)| dimension))
}
