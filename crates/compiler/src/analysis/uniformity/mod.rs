//! Finds what differs between the work-items of a group: values, and the paths that they take.
//!
//! Work-items are seen as *rows* of *lanes*. A value's [`Shape`] says how it changes from lane to lane
//! and whether rows differ. A node's [`Flow`] says which work-items reach it together.
//!
//! ```text
//! x = get_local_id(0)           stride 1
//! p = a + y * n + x             stride 4, in bytes; differs between rows
//! v = *p                  =>    varying
//! if (n > 0) A                  all work-items run A, or none
//! if (v > 0) B                  some run B, so phis after it blend their values
//! ```
//!
//! Shapes and flows depend on each other, so both start at their most uniform and rise together.
//!
//! Needs: the control-flow graph of a function in loop-simplified, loop-closed form, and effects. Cost: a
//! round is linear in the function, and the number of rounds grows with the nesting of its loops.

mod control;
mod shape;
mod transfer;

use rustc_hash::FxHashMap;

use crate::analysis::Graph;
use crate::llvm::{Layout, Opcode, Value};
pub use control::{Flow, Reach};
pub use shape::{Lanes, Shape};
pub use transfer::STRIDE_HINT;

/// The shape of each value, and the flow at each node.
pub struct Uniformity {
    shapes: FxHashMap<Value, Shape>,
    /// For each node of the graph.
    pub flows: Vec<Flow>,
}

/// What the analysis may assume.
#[derive(Clone, Copy)]
pub struct Premises {
    pub layout: Layout,
    /// See `Variant::narrow`.
    pub narrow: bool,
    /// Whether the work-items considered lie in several rows.
    pub has_rows: bool,
}

impl Uniformity {
    /// `seeds` are the shapes of the ids.
    pub fn new(graph: &Graph, premises: Premises, seeds: &[(Value, Shape)]) -> Self {
        let fixed: FxHashMap<Value, Shape> = seeds.iter().copied().collect();
        let mut found = Self { shapes: fixed.clone(), flows: Vec::new() };
        loop {
            found.flows = control::flows(graph, |condition| !found.shape(condition).is_uniform());
            let mut changed = false;
            for (index, block) in graph.blocks.iter().enumerate() {
                for instruction in block.instructions() {
                    if instruction.ty().is_void() || fixed.contains_key(&instruction) {
                        continue;
                    }
                    let mut shape = if instruction.is(Opcode::LLVMPHI) {
                        found.merge(instruction, found.flows[index].blends)
                    } else {
                        transfer::shape_of(instruction, premises, &|operand| found.shape(operand))
                    };
                    shape.per_row &= premises.has_rows;
                    let old = found.shapes.get(&instruction).copied();
                    let new = old.map_or(shape, |old| old.join(shape));
                    changed |= old != Some(new);
                    found.shapes.insert(instruction, new);
                }
            }
            if !changed {
                return found;
            }
        }
    }

    pub fn shape(&self, value: Value) -> Shape {
        self.shapes.get(&value).copied().unwrap_or(Shape::UNIFORM)
    }

    fn merge(&self, phi: Value, blends: bool) -> Shape {
        let known = |value: &Value| {
            !value.is_undef() && (!value.is_instruction() || self.shapes.contains_key(value))
        };
        let shapes = phi.operands().filter(known).map(|value| self.shape(value));
        let merged = shapes.reduce(Shape::join).unwrap_or(Shape::UNIFORM);
        if blends { Shape { lanes: merged.lanes.as_guess(), per_row: true } } else { merged }
    }
}
