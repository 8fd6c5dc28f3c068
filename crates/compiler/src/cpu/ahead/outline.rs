//! Makes two functions of one iteration: what runs ahead, and the rest.
//!
//! Both take the region's [`Parameter`]s, with the iteration's place in its chunk as the lane. Then come the
//! header's phis, of which the counters have their values at the chunk's start, and the values from outside.

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use super::counted::{CountedLoop, advance};
use super::entry_offset;
use super::slice::Slice;
use crate::analysis::Graph;
use crate::cpu::components;
use crate::cpu::kernel::Kernel;
use crate::cpu::parameters::Parameter;
use crate::cpu::plan::cost;
use crate::cpu::tuning::ahead::{LEAST_LENGTH, MAX_HANDED};
use crate::cpu::tuning::cycles::SCALAR_ACCESS;
use crate::llvm::{Block, Builder, Linkage, Module, Opcode, Type, Value};
use crate::lower::canonical_graph;
use crate::pipeline::State;

pub struct Halves {
    /// Also takes the arrays in which it leaves the gate's flag and the values that are handed over.
    pub ahead: Value,
    /// Also takes the values that could be handed over, and uses some. It returns what the loop carries.
    pub rest: Value,
    pub outside: Vec<Value>,
    pub has_gate: bool,
    /// Of one iteration in scalar code.
    pub whole_cycles: f32,
    pub rest_cycles: f32,
}

/// One iteration in a function of its own.
struct Iteration {
    function: Value,
    values: FxHashMap<Value, Value>,
    blocks: FxHashMap<Block, Block>,
    /// Where the latch leads. It is still empty.
    end: Block,
}

impl Halves {
    /// `None` if too little runs ahead, or too much would be handed over.
    pub fn new(
        kernel: &Kernel,
        graph: &Graph,
        counted: &CountedLoop,
        slice: &Slice,
    ) -> Result<Option<Self>> {
        let (module, offered) = (kernel.module(), worth_handing_over(graph, counted, slice));
        let is_inner =
            |it: &&Value| graph.nodes[graph.node_of(it.block())].parent != Some(counted.id);
        if offered.len() + slice.instructions.iter().filter(is_inner).count() < LEAST_LENGTH {
            return Ok(None);
        }
        let outside = values_from_outside(graph, counted);
        let cycles = |function| anyhow::Ok(cost::scalar(&canonical_graph(function)?, kernel.isa));

        let result = Type::structure(&types(&counted.carried), false);
        let rest = Iteration::copy(module, counted, &outside, &types(&offered), result);
        rest.return_carried(counted, result);
        let whole_cycles =
            Graph::new(rest.function).map_or(0.0, |it| cost::scalar(&it, kernel.isa));
        rest.keep_rest(graph, counted, slice, &offered)?;
        let params = rest.function.params().collect::<Vec<_>>();
        let pairs = offered.iter().zip(&params[params.len() - offered.len()..]);
        let handed: Vec<_> = pairs.filter(|pair| pair.1.is_used()).map(|pair| *pair.0).collect();
        let loads: usize = handed.iter().map(|it| components::types(it.ty()).len()).sum();
        if loads == 0 && slice.gate.is_none() || loads > MAX_HANDED {
            rest.function.erase();
            return Ok(None);
        }

        let ahead = Iteration::copy(module, counted, &outside, &[Type::ptr(0)], Type::void());
        ahead.keep_slice(counted, slice, &handed)?;
        Ok(Some(Self {
            ahead: ahead.function,
            rest: rest.function,
            outside,
            has_gate: slice.gate.is_some(),
            whole_cycles,
            rest_cycles: cycles(rest.function)? + SCALAR_ACCESS * loads as f32,
        }))
    }

    pub fn erase(&self) {
        self.ahead.erase();
        self.rest.erase();
    }
}

fn types(values: &[Value]) -> Vec<Type> {
    values.iter().map(|it| it.ty()).collect()
}

fn values_from_outside(graph: &Graph, counted: &CountedLoop) -> Vec<Value> {
    let own: Vec<_> = counted.header.function().params().take(Parameter::ALL.len()).collect();
    let users = graph.instructions_in(counted.id).skip(counted.header.phis().count());
    let used =
        users.flat_map(Value::operands).chain(counted.header.phis().map(|it| counted.next_of(it)));
    let mut seen = FxHashSet::default();
    used.filter(|&it| match it.is_instruction() {
        true => graph.is_from_outside(counted.id, it),
        false => it.is_param() && !own.contains(&it),
    })
    .filter(|&it| seen.insert(it))
    .collect()
}

/// The values of the slice that cost the rest more to compute than to load. An inner loop's have no one value.
fn worth_handing_over(graph: &Graph, counted: &CountedLoop, slice: &Slice) -> Vec<Value> {
    use Opcode::*;
    let mut indices: FxHashSet<_> = counted.counters.iter().map(|it| it.phi).collect();
    let mut offered = Vec::new();
    let is_own = |it: &Value| graph.nodes[graph.node_of(it.block())].parent == Some(counted.id);
    let all = graph.instructions_in(counted.id).skip(counted.header.phis().count());
    for value in all.filter(|it| slice.instructions.contains(it) && is_own(it)) {
        let is_index = |it: Value| indices.contains(&it) || graph.is_from_outside(counted.id, it);
        let has_only_indices = value.operands().all(is_index);
        match value.opcode() {
            Some(
                LLVMAdd | LLVMSub | LLVMMul | LLVMShl | LLVMOr | LLVMZExt | LLVMSExt | LLVMTrunc
                | LLVMGetElementPtr | LLVMAddrSpaceCast,
            ) if has_only_indices => _ = indices.insert(value),
            Some(LLVMLoad) if has_only_indices => {}
            Some(
                LLVMShuffleVector | LLVMInsertElement | LLVMExtractElement | LLVMFNeg | LLVMZExt
                | LLVMSExt | LLVMGetElementPtr,
            ) => {}
            _ => offered.extend(fits_arrays(value.ty()).then_some(value)),
        }
    }
    offered
}

fn fits_arrays(ty: Type) -> bool {
    let fits = |it: Type| !it.is_int() || matches!(it.bits(), 1 | 8 | 16 | 32 | 64);
    !ty.is_void() && components::types(ty).into_iter().all(fits)
}

/// A lane's entry for the component with this number. The gate's flag is number 0.
pub fn entry(builder: &Builder, arrays: Value, number: usize, ty: Type, lane: Value) -> Value {
    let array = builder.gep_in_bounds(Type::i8(), arrays, &[entry_offset(number)]);
    let lane = builder.resize_unsigned(lane, Type::i64());
    if lane.is(Opcode::LLVMZExt) {
        lane.set_non_negative();
    }
    builder.gep_in_bounds(ty.stored(), array, &[lane])
}

impl Iteration {
    fn copy(
        module: &Module,
        counted: &CountedLoop,
        outside: &[Value],
        more: &[Type],
        result: Type,
    ) -> Self {
        let own = counted.header.function().params().take(Parameter::ALL.len());
        let given: Vec<_> =
            own.chain(counted.header.phis()).chain(outside.iter().copied()).collect();
        let signature = Type::function(result, &[&types(&given), more].concat());
        let function = module.add_function("iteration", signature);
        function.set_linkage(Linkage::LLVMInternalLinkage);
        function.add_attribute("nounwind");
        function.forbid_library_calls();

        let builder = Builder::at_end(function.append_block());
        let mut values: FxHashMap<_, _> = given.into_iter().zip(function.params()).collect();
        for &counter in &counted.counters {
            let from = [values[&counter.phi], Parameter::Lane.param(function)];
            let map = |it| values.get(&it).copied().unwrap_or(it);
            let value = advance(&builder, module.layout(), counter, from, map);
            values.insert(counter.phi, value);
        }
        let blocks: FxHashMap<_, _> =
            counted.blocks.iter().map(|&block| (block, function.append_block())).collect();
        let end = function.append_block();
        builder.br(blocks[&counted.header]);

        for &block in &counted.blocks {
            builder.move_to_end(blocks[&block]);
            for instruction in block.instructions() {
                let copy = match instruction.opcode() {
                    Some(Opcode::LLVMPHI) if block == counted.header => continue,
                    Some(Opcode::LLVMPHI) => builder.phi(instruction.ty()),
                    _ if instruction == counted.latch.terminator() => builder.br(end),
                    _ => builder.copy(instruction, |it| values.get(&it).copied().unwrap_or(it)),
                };
                values.insert(instruction, copy);
            }
            for (edge, next) in (0..).zip(block.successors()).filter(|_| block != counted.latch) {
                blocks[&block].set_successor(edge, blocks[&next]);
            }
        }
        let copy = Self { function, values, blocks, end };
        for phi in counted.blocks[1..].iter().flat_map(|block| block.phis()) {
            for (value, from) in phi.incoming() {
                copy.values[&phi].add_incoming(copy.value(value), copy.blocks[&from]);
            }
        }
        copy
    }

    fn value(&self, original: Value) -> Value {
        self.values.get(&original).copied().unwrap_or(original)
    }

    fn return_carried(&self, counted: &CountedLoop, ty: Type) {
        let builder = Builder::at_end(self.end);
        builder.ret((0..).zip(&counted.carried).fold(ty.poison(), |all, (index, &phi)| {
            builder.insert_value(all, self.value(counted.next_of(phi)), index)
        }));
    }

    fn keep_rest(
        &self,
        graph: &Graph,
        counted: &CountedLoop,
        slice: &Slice,
        offered: &[Value],
    ) -> Result<()> {
        let params: Vec<_> = self.function.params().collect();
        for (value, &param) in offered.iter().zip(&params[params.len() - offered.len()..]) {
            self.values[value].replace(param);
        }
        // The iteration is known to reach the gate.
        for node in slice.gate.iter().flat_map(|&gate| graph.dominators(gate)) {
            if let [from] = graph.nodes[node].predecessors[..]
                && graph.nodes[node].parent == Some(counted.id)
                && !graph.is_loop(from)
                && let branch = graph.blocks[from].terminator()
                && branch.is(Opcode::LLVMBr)
                && branch.condition().is_some()
            {
                let takes_first = graph.successors(from).next() == Some(graph.nodes[node].header);
                self.values[&branch].set_operand(0, Value::bool(takes_first));
            }
        }
        // LLVM would keep an unused loop, unless it could prove that the loop ends.
        for inner in graph.loops().filter(|&it| graph.nodes[it].parent == Some(counted.id)) {
            let blocks = graph.blocks_in(inner).into_iter().map(|it| graph.blocks[it]);
            let is_outside = |block: &Block| !graph.contains(inner, *block);
            let mut exits: Vec<_> = blocks.flat_map(Block::successors).filter(is_outside).collect();
            exits.dedup();
            if let ([exit], [entering]) = (&exits[..], &graph.nodes[inner].predecessors[..])
                && graph.instructions_in(inner).all(|it| slice.instructions.contains(&it))
                && exit.phis().all(|phi| offered.contains(&phi))
            {
                self.blocks[&graph.blocks[*entering]].set_successor(0, self.blocks[exit]);
            }
        }
        self.function.run_passes("unreachableblockelim,simplifycfg,adce,simplifycfg", None)
    }

    fn keep_slice(&self, counted: &CountedLoop, slice: &Slice, handed: &[Value]) -> Result<()> {
        let end = Builder::at_end(self.end);
        let arrays = self.function.params().last().expect("the arrays come last");
        let (lane, mut number) = (Parameter::Lane.param(self.function), 0);
        // All lanes store at the end, since masked stores are slow to read back.
        let mut hand_over = |value: Value, block: Block, otherwise: Value| {
            let variable = end.variable(value.ty());
            Builder::before(self.function.entry().terminator()).store(otherwise, variable);
            Builder::before(self.blocks[&block].terminator()).store(value, variable);
            for component in components::split(&end, end.load(value.ty(), variable)) {
                let stored = end.resize_unsigned(component, component.ty().stored());
                end.store(stored, entry(&end, arrays, number, component.ty(), lane));
                number += 1;
            }
        };
        hand_over(Value::bool(true), slice.gate.unwrap_or(counted.header), Value::bool(false));
        handed.iter().for_each(|&it| hand_over(self.value(it), it.block(), it.ty().undef()));
        end.ret_void();

        for &block in counted.blocks.iter().filter(|block| slice.blocks.contains(block)) {
            let copy = self.blocks[&block];
            if !slice.instructions.contains(&block.terminator()) {
                copy.terminator().erase();
                Builder::at_end(copy).br(self.end);
            } else if block != counted.latch {
                let edges = (0..).zip(block.successors());
                for (edge, _) in edges.filter(|edge| !slice.blocks.contains(&edge.1)) {
                    copy.set_successor(edge, self.end);
                }
            }
            let is_left = |it: &Value| {
                !slice.instructions.contains(it)
                    && !counted.carried.contains(it)
                    && !it.is_terminator()
            };
            for left in block.instructions().filter(is_left).map(|it| self.values[&it]) {
                if left.ty().is_void() { left.erase() } else { left.replace(left.ty().poison()) }
            }
        }
        self.function
            .run_passes("unreachableblockelim,mem2reg,adce,simplifycfg,loop(loop-deletion)", None)
    }
}
