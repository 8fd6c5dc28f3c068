//! Estimates the cycles that one work-item spends in a region, alone or in a vector.
//!
//! The estimate is a sum over the instructions, weighted by the loops around them. It leaves out
//! unlikely branches, latency and cache misses, so only large differences count.
//!
//! Needs: control flow, and for vectors a [`VectorPlan`]. Linear in the region.

use super::access::{Access, Addressing, Strided, VectorAccess};
use super::divergence;
use super::vector::VectorPlan;
use crate::analysis::{Graph, NodeId, effects};
use crate::cpu::target::VectorIsa;
use crate::cpu::tuning::cycles::*;
use crate::llvm::{Opcode, Value};

pub fn scalar(graph: &Graph, isa: &VectorIsa) -> f32 {
    use Opcode::*;
    let cycles = |instruction: Value| {
        let ty = instruction.ty();
        match instruction.opcode() {
            Some(LLVMPHI | LLVMGetElementPtr | LLVMFreeze) => 0.0,
            Some(LLVMBr | LLVMICmp) if guards_cold_code(instruction) => 0.0,
            Some(LLVMAtomicRMW | LLVMAtomicCmpXchg) => SCALAR_ATOMIC,
            Some(LLVMLoad | LLVMStore) => SCALAR_ACCESS,
            _ if ty.is_vector() => {
                VECTOR * isa.registers_for(ty.scalar().bits() * ty.lanes()) as f32
            }
            _ if ty.is_float() => FLOAT,
            _ => INTEGER,
        }
    };
    weighted_sum(graph, |_| 1.0, cycles)
}

pub fn vector(plan: &VectorPlan) -> f32 {
    use Opcode::*;
    let lanes = plan.step.width as f32;
    // Lanes that have left a loop idle until the last one does.
    let idling = |in_loop: NodeId| match plan.uniformity.flows[in_loop].splits {
        true if divergence::data_ends_loop(plan, in_loop) => DATA_DEPENDENT_LOOP,
        true => DIVERGENT_LOOP,
        false => 1.0,
    };
    let cycles = |instruction: Value| match (instruction.opcode(), plan.accesses.get(&instruction))
    {
        (_, Some(&access)) => access_cycles(plan, instruction, access),
        (
            Some(LLVMPHI | LLVMGetElementPtr | LLVMFreeze | LLVMExtractElement | LLVMInsertElement),
            _,
        ) => 0.0,
        (Some(LLVMCall), _) if effects::is_per_item(instruction) => CALL_LANE * lanes,
        _ => INTEGER.max(VECTOR * plan.registers(instruction) as f32),
    };
    weighted_sum(&plan.graph, idling, cycles) / lanes
}

/// The cycles of one part's access.
fn access_cycles(plan: &VectorPlan, instruction: Value, access: Access) -> f32 {
    let (isa, lanes) = (plan.isa, plan.step.width as f32);
    let VectorAccess { fields, addressing, can_gather, .. } = match access {
        Access::Uniform | Access::SameAddress => return UNIFORM_ACCESS,
        Access::CombinedAtomic(_) => return COMBINED_ATOMIC,
        Access::LaneByLane if instruction.is_atomic() => return ATOMIC_LANE * lanes,
        Access::LaneByLane => return IRREGULAR_LANE * lanes,
        Access::Vector(access) => access,
    };
    let registers = (fields.size as f32 * lanes / isa.vector_bytes as f32).max(1.0);
    let transposing =
        |count: u32| registers * count as f32 * SHUFFLE * (1.0 + (count as f32).log2());
    // Loading whole records does half of a transposition's work.
    let sparse = |rows: u32| {
        (STRIDED_LANE * lanes + transposing(fields.count * rows) / 2.0) / rows as f32
            + transposing(fields.count) / 2.0
    };
    let permuting = isa.permute.map_or(0.0, |permute| permute.cycles * lanes);
    let moving = match addressing {
        Addressing::Strided { form, .. } => match form {
            Strided::Interleaved(run, _) => transposing(run.factor.max(fields.count)),
            Strided::Sparse => sparse(1),
            Strided::Tiled(tile) => sparse(tile.rows),
        },
        Addressing::Speculated { run, .. } => {
            transposing(run.factor.max(fields.count)) + ADDRESS_TEST
        }
        Addressing::Table(_) => permuting,
        Addressing::Nearby(_) => permuting + ADDRESS_TEST,
        Addressing::Irregular => match isa.gather.filter(|_| can_gather) {
            Some(gather) if instruction.is(Opcode::LLVMStore) => gather.store_cycles * lanes,
            Some(gather) => gather.load_cycles * lanes,
            None => IRREGULAR_LANE * lanes + transposing(fields.count),
        },
    };
    let components = effects::moved(instruction).ty().lanes();
    moving + if components > fields.count { PACKING * components as f32 } else { 0.0 }
}

/// Whether an instruction is a branch with an unlikely arm, or its test. Both run in spare slots.
fn guards_cold_code(instruction: Value) -> bool {
    let block = instruction.block();
    let branch = block.terminator();
    block.unlikely_successor().is_some()
        && (instruction == branch || branch.condition() == Some(instruction))
}

/// The nodes behind branches that are marked as unlikely.
pub fn cold_nodes(graph: &Graph) -> Vec<bool> {
    let mut is_cold = vec![false; graph.nodes.len()];
    for &id in &graph.order {
        let node = &graph.nodes[id];
        is_cold[id] = graph.is_unlikely(id)
            || node.dominator.or(node.parent).is_some_and(|outer| is_cold[outer]);
    }
    is_cold
}

fn weighted_sum(
    graph: &Graph,
    loop_factor: impl Fn(NodeId) -> f32,
    cycles: impl Fn(Value) -> f32,
) -> f32 {
    let is_cold = cold_nodes(graph);
    let iterations =
        |node| if graph.is_loop(node) { LOOP_ITERATIONS * loop_factor(node) } else { 1.0 };
    let iterations: Vec<_> = (0..graph.nodes.len()).map(iterations).collect();
    let block = |node: NodeId| {
        let weight: f32 =
            graph.loops_around(node).take(MAX_LOOP_DEPTH).map(|it| iterations[it]).product();
        weight * graph.blocks[node].instructions().map(&cycles).sum::<f32>()
    };
    (0..graph.blocks.len()).filter(|&node| !is_cold[node]).map(block).sum()
}
