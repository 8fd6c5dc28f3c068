//! Emits a region once for all the work-items of a step.
//!
//! A value with a known stride stays a scalar for each row. Any other becomes one vector for each
//! component and part. Branches that all lanes take together stay branches, and the rest become masks:
//!
//! ```text
//! x = a[id];                    x = vload8(0, a + id);
//! if (x < 0) b[id] = -x;   =>   m = x < 0;
//!                               if (any(m)) masked_store(-x, b + id, m);
//! ```
//!
//! Needs: a [`VectorPlan`]. Linear in the region and in the parts.

mod access;
mod address;
mod control;
mod interleaved;
mod lanewise;
mod mask;
mod operations;
mod permute;
mod scattered;
mod transpose;
mod values;
mod versions;

use rustc_hash::FxHashMap;

use crate::cpu::parameters::Parameter;
use crate::cpu::plan::step::Step;
use crate::cpu::plan::vector::VectorPlan;
use crate::llvm::{Builder, Value};
use mask::Mask;
pub use values::Wide;

/// Where in the loops over work-items a step is emitted.
pub struct Site<'a> {
    pub builder: &'a Builder,
    /// The plan's, or one of its parts.
    pub step: Step,
    /// Memory that lanes which are off may use in place of theirs.
    pub spare: Value,
    /// The columns that remain in the row, unless they are known to fill the step.
    pub columns_left: Option<Value>,
    /// Whether the next step goes on where this one ends, for many steps.
    pub has_long_rows: bool,
}

struct Widener<'a> {
    plan: &'a VectorPlan,
    step: Step,
    builder: &'a Builder,
    spare: Value,
    has_long_rows: bool,
    values: FxHashMap<Value, Wide>,
    /// The lanes that run the current block.
    mask: Mask,
    /// Is set in the code that runs only after a test has found a lane to be off.
    has_lanes_off: bool,
    control: control::Variables,
}

/// Emits one step of `region`, with these arguments.
pub fn emit(region: Value, args: Vec<Wide>, plan: &VectorPlan, site: Site) {
    let Site { builder, step, spare, columns_left, has_long_rows } = site;
    let mut widener = Widener {
        plan,
        step,
        builder,
        spare,
        has_long_rows,
        values: region.params().zip(args).collect(),
        mask: Mask::ALL,
        has_lanes_off: false,
        control: control::Variables::default(),
    };
    widener.values.insert(Parameter::Lane.param(region), Wide::strided([Value::i32(0)], 1));
    let mask = columns_left.map_or(Mask::ALL, |count| widener.first_columns(count));
    match &mask.parts {
        Some(parts) => widener.emit_versions(0, parts, |widener| widener.emit_node(0, &mask)),
        None => widener.emit_node(0, &mask),
    }
}
