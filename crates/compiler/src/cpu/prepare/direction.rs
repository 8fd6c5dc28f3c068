//! Chooses the dimension that lanes run along. That is x, unless another is much cheaper:
//!
//! ```text
//! a[get_global_id(0) * n + get_global_id(1)]    =>    lanes along y, which makes the access contiguous
//! ```
//!
//! Needs: the local size, and a vector plan for each dimension. Linear in the kernel.

use std::mem::offset_of;
use std::rc::Rc;

use anyhow::Result;
use ferrule_binary::abi::LaunchHeader;

use crate::analysis::uniformity::{Premises, Shape};
use crate::cpu::kernel::Kernel;
use crate::cpu::parameters::Parameter;
use crate::cpu::plan::cost;
use crate::cpu::plan::step::{self, Step};
use crate::cpu::plan::vector::VectorPlan;
use crate::cpu::tuning::margin;
use crate::library::primitive;
use crate::llvm::Value;
use crate::lower::{Lowered, canonical_graph};

/// The launch's extent in a dimension, if the variant offers it.
pub fn range_extent(lowered: &Lowered, dimension: usize) -> Option<u32> {
    let offset = offset_of!(LaunchHeader, global_size) + 8 * dimension;
    lowered.assumptions.offered().known_word(offset as u32)
}

pub fn choose(kernel: &mut Kernel) -> Result<()> {
    kernel.found.leading = cheapest_dimension(kernel)?;
    Ok(())
}

fn cheapest_dimension(kernel: &Kernel) -> Result<usize> {
    let lowered = &kernel.lowered;
    let Lowered { module, function, is_flat, .. } = lowered;
    let offered = lowered.assumptions.offered();
    // The width of vectors along a dimension. A flat kernel's run through many groups.
    let width = |dimension: usize| {
        let local = offered.known_word(super::axes::size_offset(dimension));
        // An open range is taken to be long, unless the launch seems to lack the dimension.
        let dimensions = offered.known_word(offset_of!(LaunchHeader, work_dim) as u32);
        let open = local.filter(|&size| size == 1 && dimensions <= Some(dimension as u32));
        let extent =
            if *is_flat { range_extent(lowered, dimension).or(open) } else { Some(local?) };
        step::width_for(kernel.isa, extent)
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

    let graph = Rc::new(canonical_graph(*function)?);
    let premises = Premises { has_rows: false, ..kernel.premises() };
    let cost = |dimension: usize, width: u32| {
        let seed = |call: Value| {
            let id = call.callee().and_then(|callee| {
                primitive::LOCAL_ID.iter().position(|&name| name == callee.name())
            });
            let shape = match id {
                Some(id) if id == dimension => Shape::COLUMN,
                Some(_) => Shape::UNIFORM,
                None => Shape { per_row: false, ..Parameter::asked_by(call)?.shape() },
            };
            Some((call, shape))
        };
        let seeds: Vec<_> = function.instructions().into_iter().filter_map(seed).collect();
        cost::vector(&VectorPlan::new(
            graph.clone(),
            premises,
            &seeds,
            kernel.isa,
            Step::single(width),
        ))
    };
    let costs = others.into_iter().map(|(dimension, width)| (dimension, cost(dimension, width)));
    let best = [(0, margin::OTHER_DIMENSION * cost(0, x_width))]
        .into_iter()
        .chain(costs)
        .min_by(|a, b| a.1.total_cmp(&b.1));
    Ok(best.map_or(0, |(dimension, _)| dimension))
}
