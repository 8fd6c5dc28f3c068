//! A region as vector code would run it.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::access::{Access, Addressing, Masking, Strided};
use super::full_steps::Versions;
use super::step::Step;
use crate::analysis::uniformity::{Premises, Shape, Uniformity};
use crate::analysis::{Graph, effects};
use crate::cpu::components;
use crate::cpu::target::VectorIsa;
use crate::llvm::Value;

/// It describes the function as it was when the plan was made.
pub struct VectorPlan {
    pub graph: Rc<Graph>,
    pub uniformity: Uniformity,
    pub premises: Premises,
    pub isa: &'static VectorIsa,
    pub step: Step,
    /// For each instruction that has an address.
    pub accesses: FxHashMap<Value, Access>,
    pub versions: Versions,
}

impl VectorPlan {
    /// `seeds` are the shapes of the ids.
    pub fn new(
        graph: Rc<Graph>,
        premises: Premises,
        seeds: &[(Value, Shape)],
        isa: &'static VectorIsa,
        step: Step,
    ) -> Self {
        let uniformity = Uniformity::new(&graph, premises, seeds);
        let mut plan = Self {
            graph,
            uniformity,
            premises,
            isa,
            step,
            accesses: Default::default(),
            versions: Versions::default(),
        };
        let planned = |instruction| Some((instruction, Access::plan(instruction, &plan)?));
        plan.accesses = plan.instructions().filter_map(planned).collect();
        plan
    }

    pub fn instructions(&self) -> impl Iterator<Item = Value> {
        self.graph.blocks.iter().flat_map(|block| block.instructions())
    }

    /// The accesses in the order of the code.
    pub fn each_access(&self) -> impl Iterator<Item = (Value, Access)> {
        self.instructions().filter_map(|it| Some((it, *self.accesses.get(&it)?)))
    }

    pub fn is_scattered(&self, instruction: Value) -> bool {
        self.accesses.get(&instruction).is_some_and(|access| access.is_scattered())
    }

    /// Whether an access is one masked instruction for each part, and cheap with all lanes off.
    pub fn is_one_masked_access(&self, instruction: Value) -> bool {
        let Some(&Access::Vector(access)) = self.accesses.get(&instruction) else {
            return false;
        };
        self.isa.has_mask_registers
            && !effects::is_per_item(instruction)
            && access.fields.count == 1
            && matches!(
                access.addressing,
                Addressing::Strided { form: Strided::Interleaved(run, Masking::Always), .. }
                    if run.factor == 1 && !run.reversed
            )
    }

    /// The vector registers that one part of a value takes.
    pub fn registers(&self, value: Value) -> u32 {
        if self.uniformity.shape(value).lanes.stride().is_some() {
            return 0;
        }
        let bits = components::types(value.ty()).into_iter().map(|component| component.bits());
        bits.filter(|&bits| bits > 1 || !self.isa.has_mask_registers)
            .map(|bits| self.isa.registers_for(bits * self.step.width))
            .sum()
    }
}
