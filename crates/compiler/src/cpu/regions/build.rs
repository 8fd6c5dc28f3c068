//! Copies one region into a function of its own.

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use super::state::Storage;
use super::{END, Partition, Region};
use crate::analysis::reverse_postorder;
use crate::analysis::uniformity::STRIDE_HINT;
use crate::cpu::components;
use crate::cpu::parameters::Parameter;
use crate::cpu::prepare::private::Array;
use crate::llvm::{Block, Builder, IntPredicate, Linkage, Module, Opcode, Type, Value};

pub fn region(module: &Module, partition: &Partition, index: usize) -> Result<Region> {
    let state = &partition.state;
    let region_at: FxHashMap<Block, usize> = partition.starts.iter().copied().zip(0..).collect();
    let blocks =
        reverse_postorder(partition.starts[index], |block| !region_at.contains_key(&block));
    let members: FxHashSet<Block> = blocks.iter().copied().collect();

    let mut exits: Vec<usize> = blocks
        .iter()
        .flat_map(|block| block.successors())
        .filter_map(|next| region_at.get(&next).copied())
        .collect();
    if state.running.is_some() || blocks.iter().any(|block| block.successors().next().is_none()) {
        exits.push(END);
    }
    let kept_at = |region: usize| state.kept.get(region).into_iter().flatten().copied();
    let shared = |value: Value| {
        if let Storage::Shared(index) = state.storage[&value] { Some(index) } else { None }
    };
    let inputs: Vec<usize> = kept_at(index).filter_map(shared).collect();
    let is_made_here = |value: &Value| members.contains(&value.block());
    let mut outputs: Vec<usize> = exits
        .iter()
        .flat_map(|&exit| kept_at(exit))
        .filter(is_made_here)
        .filter_map(shared)
        .collect();
    for list in [&mut exits, &mut outputs] {
        list.sort_unstable();
        list.dedup();
    }

    let params = Parameter::ALL.map(Parameter::ty).into_iter().chain([Type::ptr(0)]);
    let params = params
        .chain(inputs.iter().map(|&input| state.shared[input].ty()))
        .chain(outputs.iter().map(|_| Type::ptr(0)));
    let function =
        module.add_function("region", Type::function(Type::void(), &params.collect::<Vec<_>>()));
    function.set_linkage(Linkage::LLVMInternalLinkage);
    function.add_attribute("nounwind");
    function.forbid_library_calls();
    let region = Region { function, inputs, outputs, exits };

    let builder = Builder::at_end(function.append_block());
    let kernel_block = partition.starts[0].function().param(0);
    let mut copier = Copier {
        module,
        partition,
        region: &region,
        values: FxHashMap::from_iter([(kernel_block, Parameter::Block.param(function))]),
        variables: FxHashMap::default(),
        restored: FxHashMap::default(),
        saves: Vec::new(),
        builder,
    };
    let copies: FxHashMap<Block, Block> =
        blocks.iter().map(|&block| (block, function.append_block())).collect();
    let exit_blocks: FxHashMap<usize, Block> =
        region.exits.iter().map(|&exit| (exit, function.append_block())).collect();
    copier.enter(index, &members, copies[&blocks[0]]);
    let target = |next: Option<Block>| match next {
        Some(next) => region_at.get(&next).map_or_else(|| copies[&next], |exit| exit_blocks[exit]),
        None => exit_blocks[&END],
    };
    blocks.iter().for_each(|&block| copier.copy_block(block, copies[&block], &target));
    blocks.iter().for_each(|&block| copier.connect_phis(block, &copies));
    region.exits.iter().for_each(|&exit| copier.leave(index, exit, exit_blocks[&exit], &members));
    copier.finish()?;
    Ok(region)
}

struct Copier<'a> {
    module: &'a Module,
    partition: &'a Partition,
    region: &'a Region,
    builder: Builder,
    values: FxHashMap<Value, Value>,
    /// Allocas for the values that come in from an earlier region and are also made in this one.
    variables: FxHashMap<Value, Value>,
    /// For each private storage, what it held at the start.
    restored: FxHashMap<usize, Value>,
    /// Stand-ins for the stores that keep a value in its storage.
    saves: Vec<(Value, Value)>,
}

impl Copier<'_> {
    fn param(&self, index: usize) -> Value {
        self.region.function.param((Parameter::ALL.len() + index) as u32)
    }

    fn entry_of(&self, array: Array) -> Value {
        array.entry(self.module, &self.builder, Value::i64(0))
    }

    fn enter(&mut self, index: usize, members: &FxHashSet<Block>, first: Block) {
        let state = &self.partition.state;
        if let Some(running) = state.running.filter(|_| index > 0) {
            let flag = self.builder.load(Type::i8(), self.entry_of(running));
            let (runs, has_ended) = (self.builder.new_block(), self.builder.new_block());
            self.builder.cond_br(
                self.builder.icmp(IntPredicate::LLVMIntNE, flag, Type::i8().zero()),
                runs,
                has_ended,
            );
            Builder::at_end(has_ended).ret_void();
            self.builder.move_to_end(runs);
        }
        let incoming =
            || [&state.kept, &state.live].into_iter().flat_map(|lists| lists.get(index)).flatten();
        for &value in incoming() {
            self.restore(value);
        }
        for &value in incoming().filter(|value| members.contains(&value.block())) {
            let variable =
                *self.variables.entry(value).or_insert_with(|| self.builder.variable(value.ty()));
            self.builder.store(self.values[&value], variable);
        }
        self.builder.br(first);
    }

    fn restore(&mut self, value: Value) -> Value {
        if let Some(&known) = self.values.get(&value) {
            return known;
        }
        if !value.is_instruction() {
            return value;
        }
        let restored = match self.partition.state.storage.get(&value) {
            Some(Storage::Shared(index)) => {
                let position = self.region.inputs.iter().position(|input| input == index);
                self.param(1 + position.expect("kept values are inputs"))
            }
            Some(Storage::Private { id, arrays, stride }) => {
                let mut arrays = arrays.iter();
                let restored = components::join(&self.builder, value.ty(), &mut |component| {
                    let array = *arrays.next().expect("an array for each component");
                    let load = self.builder.load(component.stored(), self.entry_of(array));
                    load.set_metadata(
                        STRIDE_HINT,
                        stride.map(|stride| Value::node(&[Value::i64(stride)])),
                    );
                    self.builder.resize_unsigned(load, component)
                });
                self.restored.insert(*id, restored);
                restored
            }
            None => {
                for operand in value.operands() {
                    self.restore(operand);
                }
                self.builder.copy(value, |operand| self.current(operand))
            }
        };
        self.values.insert(value, restored);
        restored
    }

    /// A value of the kernel, as it stands at the builder's position.
    fn current(&self, value: Value) -> Value {
        match self.variables.get(&value) {
            Some(&variable) => self.builder.load(value.ty(), variable),
            None => self.values.get(&value).copied().unwrap_or(value),
        }
    }

    fn define(&mut self, value: Value, copy: Value) {
        self.values.insert(value, copy);
        if let Some(&variable) = self.variables.get(&value) {
            self.builder.store(copy, variable);
        }
    }

    fn copy_block(&mut self, block: Block, copy: Block, target: &dyn Fn(Option<Block>) -> Block) {
        self.builder.move_to_end(copy);
        let phis: Vec<_> = block.phis().map(|phi| (phi, self.builder.phi(phi.ty()))).collect();
        phis.iter().for_each(|&(phi, copy)| self.define(phi, copy));
        for instruction in block.instructions().skip(phis.len()) {
            if instruction.is(Opcode::LLVMRet) || instruction.is(Opcode::LLVMUnreachable) {
                self.builder.br(target(None));
            } else {
                let copy = self.builder.copy(instruction, |operand| self.current(operand));
                self.define(instruction, copy);
            }
        }
        for (edge, next) in (0..).zip(block.successors()) {
            copy.set_successor(edge, target(Some(next)));
        }
    }

    fn connect_phis(&self, block: Block, copies: &FxHashMap<Block, Block>) {
        for phi in block.phis() {
            // Several edges from one block must bring the very same value.
            let mut brought = FxHashMap::default();
            for (value, from) in
                phi.incoming().filter_map(|(value, from)| Some((value, *copies.get(&from)?)))
            {
                self.builder.move_before(from.terminator());
                self.values[&phi].add_incoming(
                    *brought.entry(from).or_insert_with(|| self.current(value)),
                    from,
                );
            }
        }
    }

    fn leave(&mut self, index: usize, exit: usize, block: Block, members: &FxHashSet<Block>) {
        let state = &self.partition.state;
        self.builder.move_to_end(block);
        let kept = state.kept.get(exit).into_iter().flatten();
        for &value in kept.filter(|value| members.contains(&value.block())) {
            let current = self.current(value);
            match state.storage[&value] {
                Storage::Shared(shared) => {
                    let position = self
                        .region
                        .outputs
                        .binary_search(&shared)
                        .expect("kept values are outputs");
                    self.builder
                        .store(current, self.param(1 + self.region.inputs.len() + position));
                }
                Storage::Private { .. } => {
                    self.saves.push((value, self.builder.store(current, Type::ptr(0).zero())))
                }
            }
        }
        if exit != END && self.region.exits.len() > 1 {
            self.builder.store(Value::i32(exit as u32), self.param(0));
        }
        if let Some(running) = state.running.filter(|_| index == 0 || exit == END) {
            self.builder.store(Type::i8().const_int((exit != END).into()), self.entry_of(running));
        }
        self.builder.ret_void();
    }

    fn finish(self) -> Result<()> {
        if !self.variables.is_empty() {
            self.region.function.run_passes("mem2reg", None)?;
        }
        for &(value, stand_in) in &self.saves {
            let Storage::Private { id, arrays, .. } = &self.partition.state.storage[&value] else {
                continue;
            };
            let mut current = stand_in.operand(0);
            while current.is(Opcode::LLVMPHI) && current.operand_count() == 1 {
                current = current.operand(0);
            }
            if self.restored.get(id) != Some(&current) {
                self.builder.move_before(stand_in);
                for (component, &array) in
                    components::split(&self.builder, current).into_iter().zip(arrays)
                {
                    let stored = self.builder.resize_unsigned(component, component.ty().stored());
                    self.builder.store(stored, self.entry_of(array));
                }
            }
            stand_in.erase();
        }
        Ok(())
    }
}
