//! A rough count of a region's cycles and registers, alone and in vectors.

use ferrule_binary::isa::x86::Level as X86Level;

use crate::analysis::uniformity::{Lanes, Premises, Reach, Uniformity};
use crate::analysis::{Graph, effects};
use crate::cpu::plan::access::Fields;
use crate::cpu::plan::step::MAX_LANES;
use crate::cpu::plan::tables::Table;
use crate::cpu::plan::tiles::Tile;
use crate::cpu::scalars;
use crate::llvm::{Opcode, Value};

/// The passes that a loop is taken to make.
const LOOP_PASSES: f32 = 8.0;

/// The most lanes that wait for each other in a loop whose length data decides.
const MAX_UNEVEN_LANES: u32 = 32;

/// The cycles of one work-item, run alone.
pub fn scalar_cost(graph: &Graph, level: X86Level) -> f32 {
    weighted_sum(
        graph,
        |_| 1.0,
        |instruction| {
            let registers = (instruction.ty().scalar().bits() * instruction.ty().lanes())
                .div_ceil(8 * level.vector_bytes());
            match instruction.opcode() {
                Some(Opcode::LLVMPHI | Opcode::LLVMGetElementPtr | Opcode::LLVMFreeze) => 0.0,
                Some(Opcode::LLVMBr | Opcode::LLVMICmp) if guards_cold_code(instruction) => 0.0,
                Some(Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg) => 2.0,
                Some(Opcode::LLVMLoad | Opcode::LLVMStore) => 0.5,
                _ if instruction.ty().is_vector() => 0.5 * registers as f32,
                _ if instruction.ty().is_float() => 0.5,
                _ => 0.25,
            }
        },
    )
}

/// The selects that vector code needs to find vectors' components by indices that are no constants.
pub fn component_selects(graph: &Graph) -> u32 {
    let selects = |instruction: Value| {
        let index = match instruction.opcode()? {
            Opcode::LLVMExtractElement => instruction.operand(1),
            Opcode::LLVMInsertElement => instruction.operand(2),
            _ => return None,
        };
        (!index.is_constant()).then(|| instruction.operand(0).ty().lanes())
    };
    graph.blocks.iter().flat_map(|block| block.instructions()).filter_map(selects).sum()
}

/// Whether an instruction is a branch with an unlikely arm, or its test. Both run in spare slots.
fn guards_cold_code(instruction: Value) -> bool {
    let block = instruction.block();
    let branch = block.terminator();
    block.unlikely_successor().is_some()
        && (instruction == branch || branch.condition() == Some(instruction))
}

/// The nodes behind branches that are marked as unlikely.
fn cold_nodes(graph: &Graph) -> Vec<bool> {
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
    loop_factor: impl Fn(usize) -> f32,
    cost: impl Fn(Value) -> f32,
) -> f32 {
    let is_cold = cold_nodes(graph);
    let block = |node: usize| {
        let weight: f32 = graph
            .loops_around(node)
            .take(8)
            .map(|level| LOOP_PASSES * loop_factor(level))
            .product();
        weight * graph.blocks[node].instructions().map(&cost).sum::<f32>()
    };
    (0..graph.blocks.len()).filter(|&node| !is_cold[node]).map(block).sum()
}

/// A region, as the vectoriser would see it.
pub struct Candidate<'a> {
    pub graph: &'a Graph,
    pub uniformity: &'a Uniformity,
    pub premises: Premises,
    pub level: X86Level,
    pub width: u32,
}

impl Candidate<'_> {
    /// The cycles of one work-item, run in a vector.
    pub fn cost(&self) -> f32 {
        // Lanes that have left a loop idle until the last one does.
        let idling = |level: usize| match self.uniformity.flows[level].splits {
            true if self.is_uneven(level) => 2.0,
            true => 1.25,
            false => 1.0,
        };
        weighted_sum(self.graph, idling, |instruction| self.instruction_cost(instruction))
            / self.width as f32
    }

    /// Whether lanes may drift apart in a loop with accesses, as far as only the data can tell.
    pub fn depends_on_data(&self) -> bool {
        let is_unsure = |value: Value| self.uniformity.shape(value).lanes.stride().is_none();
        self.graph.blocks.iter().enumerate().any(|(node, block)| {
            block.instructions().filter_map(effects::address).any(is_unsure)
                && self
                    .graph
                    .loops_around(node)
                    .any(|level| self.ends_on(level, is_unsure) || self.is_entered_by_data(level))
        })
    }

    /// Whether only the lanes whose data passes a test enter a loop, as with a search's frontier.
    fn is_entered_by_data(&self, level: usize) -> bool {
        let (graph, flows) = (self.graph, &self.uniformity.flows);
        let mut dominators =
            std::iter::successors(Some(level), |&node| graph.nodes[node].dominator);
        dominators.any(|node| {
            let tests_data = |&from: &usize| {
                let test = graph.blocks.get(from).and_then(|block| block.terminator().condition());
                test.is_some_and(|test| {
                    test.operands().any(|it| {
                        it.ty() != test.ty() && self.uniformity.shape(it).lanes == Lanes::Any
                    })
                })
            };
            flows[node].reach == Reach::Some
                && graph.nodes[node].predecessors.iter().any(tests_data)
        })
    }

    /// Whether data decides how many passes each work-item makes through a loop.
    fn is_uneven(&self, level: usize) -> bool {
        self.ends_on(level, |value| self.uniformity.shape(value).lanes == Lanes::Any)
    }

    /// Whether lanes leave a loop apart, by a test of a value that `is_data`.
    fn ends_on(&self, level: usize, is_data: impl Fn(Value) -> bool) -> bool {
        let exits = (0..self.graph.blocks.len()).filter(|&block| {
            self.graph.nodes[block].parent == Some(level) && self.graph.nodes[block].leaves
        });
        let mut tests = exits.filter_map(|block| self.graph.blocks[block].terminator().condition());
        self.uniformity.flows[level].splits
            && tests.any(|test| {
                is_data(test) && (!test.is(Opcode::LLVMICmp) || test.operands().any(&is_data))
            })
    }

    pub fn instructions(&self) -> impl Iterator<Item = Value> {
        self.graph.blocks.iter().flat_map(|block| block.instructions())
    }

    /// Whether an access takes an address for each lane.
    pub fn is_scattered(&self, access: Value) -> bool {
        let Some(pointer) = effects::address(access) else { return false };
        let fields = Fields::of(self.premises.layout, effects::moved(access).ty());
        let stride = self.uniformity.shape(pointer).lanes.guess();
        fields
            .zip(stride)
            .and_then(|(fields, stride)| fields.window(stride, false, self.level))
            .is_none()
            && self.table(access).is_none()
    }

    fn table(&self, access: Value) -> Option<Table> {
        Table::of(access, self.uniformity, self.premises.layout, self.level)
    }

    /// Whether a work-item moves whole registers of chars or shorts, which are costly to take apart.
    pub fn moves_short_vectors(&self) -> bool {
        let accesses = self.instructions().filter(|&it| effects::address(it).is_some());
        accesses
            .map(|access| effects::moved(access).ty())
            .any(|ty| ty.lanes() >= 8 && ty.scalar().is_int() && ty.scalar().bits() < 32)
    }

    /// Whether lanes lie so far apart, by a power of two, that more of them would evict each other.
    pub fn crowds_cache_sets(&self) -> bool {
        let mut strides = self
            .instructions()
            .filter_map(effects::address)
            .filter_map(|pointer| self.uniformity.shape(pointer).lanes.guess());
        strides.any(|stride| stride != 0 && stride % 1024 == 0)
    }

    /// The width at which a region that mostly works on chars or shorts fills its registers.
    pub fn width_for_short_data(&self, columns: Option<u32>) -> u32 {
        if self.instructions().any(|access| self.is_scattered(access)) {
            return self.width;
        }
        let results =
            self.instructions().map(effects::moved).filter(|&value| self.registers(value) > 0);
        let sizes: Vec<_> =
            results.map(|value| value.ty().scalar().bits()).filter(|&bits| bits > 1).collect();
        let mostly =
            |bits: u32| 2 * sizes.iter().filter(|&&size| size <= bits).count() > sizes.len();
        let factor = if mostly(8) {
            4
        } else if mostly(16) {
            2
        } else {
            1
        };
        let dividing = columns.map_or(MAX_LANES, |columns| 1 << columns.trailing_zeros());
        (self.width * factor).min(dividing).min(MAX_LANES).max(self.width)
    }

    /// The registers that one part of a value takes.
    fn registers(&self, value: Value) -> u32 {
        if self.uniformity.shape(value).lanes.stride().is_some() {
            return 0;
        }
        let data = scalars::types(value.ty())
            .into_iter()
            .filter(|leaf| leaf.bits() > 1 || self.level < X86Level::Avx512);
        data.map(|leaf| (leaf.bits() * self.width).div_ceil(8 * self.level.vector_bytes())).sum()
    }

    fn instruction_cost(&self, instruction: Value) -> f32 {
        use Opcode::*;
        let each_lane = self.width as f32;
        match (instruction.opcode(), effects::address(instruction)) {
            (Some(LLVMAtomicRMW), Some(pointer)) if self.uniformity.shape(pointer).is_uniform() => {
                8.0
            }
            (Some(LLVMLoad | LLVMStore), Some(pointer)) if !instruction.is_atomic() => {
                self.access_cost(instruction, pointer)
            }
            (_, Some(_)) => 2.5 * each_lane,
            (
                Some(
                    LLVMPHI | LLVMGetElementPtr | LLVMFreeze | LLVMExtractElement
                    | LLVMInsertElement,
                ),
                _,
            ) => 0.0,
            (Some(LLVMCall), _) if effects::is_per_item(instruction) => each_lane,
            _ => 0.25f32.max(0.5 * self.registers(instruction) as f32),
        }
    }

    fn access_cost(&self, access: Value, pointer: Value) -> f32 {
        let (is_store, lanes) =
            (access.is(Opcode::LLVMStore), self.uniformity.shape(pointer).lanes);
        let each_lane = self.width as f32;
        let Some(fields) = Fields::of(self.premises.layout, effects::moved(access).ty()) else {
            return 2.0 * each_lane;
        };
        if lanes == Lanes::Stride(0) {
            return 1.0;
        }
        let registers =
            (fields.size as f32 * each_lane / self.level.vector_bytes() as f32).max(1.0);
        let shuffling =
            |count: u32| registers * count as f32 * 0.75 * (1.0 + (count as f32).log2());
        let leaves = effects::moved(access).ty().lanes();
        let packing = if leaves > fields.count { 1.5 * leaves as f32 } else { 0.0 };
        let window = lanes.guess().and_then(|stride| fields.window(stride, is_store, self.level));
        packing
            + match (window, lanes.stride()) {
                (Some(window), Some(_)) => shuffling(window.pitch.max(fields.count)),
                (Some(window), None) => shuffling(window.pitch.max(fields.count)) + 2.0,
                (None, Some(_)) => {
                    let rows = Tile::of(access).map_or(1, |tile| tile.rows);
                    (each_lane + shuffling(fields.count * rows) / 2.0) / rows as f32
                        + shuffling(fields.count) / 2.0
                }
                (None, None) if self.table(access).is_some() => 0.2 * each_lane,
                (None, None) if !is_store && fields.has_gather(self.level) => 0.8 * each_lane,
                (None, None) if fields.has_gather(self.level) => 1.5 * each_lane,
                (None, None) => 2.0 * each_lane + shuffling(fields.count),
            }
    }

    /// How many parts keep the processor busy without running out of registers or growing too long.
    pub fn parts(&self) -> u32 {
        let instructions = || self.instructions();
        let length: u32 = instructions().map(|instruction| self.registers(instruction)).sum();
        // Straight code that mostly moves data has no chains to overlap, and more streams slow it.
        let traffic = |instruction: Value| match effects::address(instruction) {
            Some(pointer) if self.uniformity.shape(pointer).lanes == Lanes::Stride(0) => 0,
            Some(pointer) if self.uniformity.shape(pointer).lanes == Lanes::Any => 1,
            Some(_) if instruction.is(Opcode::LLVMStore) => 8,
            Some(_) => 4,
            None => 0,
        };
        let moves_data =
            !self.graph.has_loops() && length < 2 * instructions().map(traffic).sum::<u32>();
        let wanted = match length {
            8..100 if moves_data => 2,
            _ if moves_data => 1,
            ..450 => 4,
            450..900 => 2,
            _ => 1,
        };
        // Each further lane makes an uneven loop run longer, which only the latency of loads repays.
        let loads_in_loop = |load: Value| {
            load.is(Opcode::LLVMLoad)
                && self.graph.nodes[self.graph.node_of(load.block())].depth > 0
        };
        let idles = (self.graph.blocks.len()..self.graph.nodes.len())
            .any(|level| self.is_uneven(level))
            && !instructions().any(loads_in_loop);
        let wanted = if idles { wanted.min(MAX_UNEVEN_LANES.div_ceil(self.width)) } else { wanted };
        // Doubles and longs take two registers a part, which is as good as two parts.
        let values = instructions()
            .filter(|&value| !value.ty().is_ptr() && !value.ty().is_vector())
            .map(|value| self.registers(value));
        let (wide, narrow): (Vec<_>, Vec<_>) =
            values.filter(|&count| count > 0).partition(|&count| count > 1);
        let wanted = if wide.len() > narrow.len() { wanted.min(2) } else { wanted };
        let available = if self.level == X86Level::Avx512 { 32 } else { 16 };
        let fitting = (available / self.loop_pressure().max(1)).max(1);
        wanted.min(1 << fitting.ilog2()).min(MAX_LANES / self.width)
    }

    /// The registers that the busiest loop keeps from pass to pass.
    fn loop_pressure(&self) -> u32 {
        let graph = self.graph;
        let mut held = vec![rustc_hash::FxHashSet::default(); graph.nodes.len()];
        for (node, block) in graph.blocks.iter().enumerate() {
            let Some(level) = graph.nodes[node].parent else { continue };
            if graph.nodes[level].header == node {
                held[level].extend(block.phis());
            }
            let is_outside = |value: &Value| {
                value.is_instruction()
                    && graph
                        .loops_around(graph.node_of(value.block()))
                        .all(|around| around != level)
            };
            let uses = block
                .instructions()
                .filter(|user| !user.is(Opcode::LLVMPHI))
                .flat_map(Value::operands);
            held[level].extend(uses.filter(is_outside));
        }
        held.iter()
            .map(|values| values.iter().map(|&value| self.registers(value)).sum::<u32>() + 1)
            .max()
            .unwrap_or(0)
    }
}
