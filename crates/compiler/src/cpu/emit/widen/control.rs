//! Emits blocks and loops along the dominator tree.
//!
//! A node's code lies inside its dominator's, so values need no repair. What flows along edges (phis,
//! masks, and whether a node is reached) goes through variables, which LLVM turns back into phis.

use rustc_hash::FxHashMap;

use super::{Mask, Wide, Widener};
use crate::analysis::uniformity::Reach;
use crate::analysis::{NodeId, effects};
use crate::cpu::components;
use crate::cpu::tuning::step::MAX_UNGUARDED_BLOCK;
use crate::library::space;
use crate::llvm::{Block, IntPredicate, Opcode, Type, Value};

#[derive(Default)]
pub struct Variables {
    /// The scalars or vectors of each phi.
    phis: FxHashMap<Value, Vec<Value>>,
    /// A flag for each [`Reach::AllOrNone`] node, and a mask for each [`Reach::Some`] node and for the
    /// header of each loop that splits.
    arrivals: FxHashMap<NodeId, Vec<Value>>,
    /// Where each loop that does not split repeats and ends.
    jumps: FxHashMap<NodeId, [Block; 2]>,
    /// By its header, where a loop repeats while it is being emitted without masks.
    pub(super) full_iterations: FxHashMap<NodeId, Block>,
}

impl Widener<'_> {
    pub(super) fn emit_node(&mut self, node: NodeId, mask: &Mask) {
        let (graph, flows) = (&*self.plan.graph, &self.plan.uniformity.flows);
        let children = &graph.nodes[node].children;
        children.iter().for_each(|&child| self.expect(child));
        if graph.is_loop(node) {
            self.emit_loop(node, mask)
        } else {
            self.emit_block(node, mask)
        }

        for &child in children {
            match flows[child].reach {
                Reach::All => self.emit_node(child, mask),
                Reach::AllOrNone if self.is_branch_arm(child) => {}
                Reach::AllOrNone => {
                    let flag = self.builder.load(Type::i1(), self.control.arrivals[&child][0]);
                    self.emit_if(flag, child, mask);
                }
                Reach::Some => {
                    let parts = self.load_mask(child);
                    self.emit_versions(child, &parts, |this| {
                        if this.runs_unguarded(child) {
                            this.emit_node(child, &Mask::of(parts.clone()));
                        } else {
                            this.emit_if(this.any(parts.clone()), child, &Mask::of(parts.clone()));
                        }
                    });
                }
            }
        }
    }

    /// Whether a node is emitted right where its dominator branches to it.
    fn is_branch_arm(&self, node: NodeId) -> bool {
        let graph = &*self.plan.graph;
        self.plan.uniformity.flows[node].reach == Reach::AllOrNone
            && matches!(graph.nodes[node].predecessors[..], [from] if !graph.is_loop(from))
    }

    fn runs_unguarded(&self, node: NodeId) -> bool {
        let graph = &*self.plan.graph;
        if graph.is_loop(node) || !graph.nodes[node].children.is_empty() {
            return false;
        }
        let is_harmless = |instruction: Value| match effects::address(instruction) {
            // Behind a test, a buffer's address may lie in no mapping. The processor then takes
            // hundreds of cycles to find that no lane is on.
            Some(pointer) => {
                matches!(pointer.ty().address_space(), space::LOCAL | space::PRIVATE)
                    && self.step.rows == 1
                    && self.plan.is_one_masked_access(instruction)
            }
            None if instruction.is_terminator() => instruction.condition().is_none(),
            None => {
                // Whatever runs lane by lane needs a lane that is on.
                let is_cheap = !instruction.is(Opcode::LLVMCall)
                    && !instruction.ty().is_vector()
                    && !super::operations::is_division(instruction);
                instruction.is(Opcode::LLVMPHI) || is_cheap && effects::is_computation(instruction)
            }
        };
        let block = graph.blocks[node];
        block.instructions().nth(MAX_UNGUARDED_BLOCK).is_none()
            && block.instructions().all(is_harmless)
    }

    fn emit_if(&mut self, condition: Value, node: NodeId, mask: &Mask) {
        let [body, after] = [(); 2].map(|()| self.builder.new_block());
        if self.plan.graph.is_unlikely(node) {
            self.builder.likely_br(self.builder.not(condition), after, body);
        } else {
            self.builder.cond_br(condition, body, after);
        }
        self.builder.move_to_end(body);
        self.emit_node(node, mask);
        self.builder.br(after);
        self.builder.move_to_end(after);
    }

    /// Makes and clears the variables that edges into a node set.
    fn expect(&mut self, node: NodeId) {
        let (graph, builder) = (&*self.plan.graph, self.builder);
        for phi in graph.blocks[graph.nodes[node].header].phis() {
            let shape = self.plan.uniformity.shape(phi);
            let types = match shape.lanes.stride() {
                Some(_) => vec![phi.ty(); if shape.per_row { self.step.rows as usize } else { 1 }],
                None => components::types(phi.ty())
                    .into_iter()
                    .flat_map(|component| vec![self.wide_type(component); self.step.parts()])
                    .collect(),
            };
            let variables = types.into_iter().map(|ty| self.variable(ty.undef())).collect();
            self.control.phis.insert(phi, variables);
        }
        match self.plan.uniformity.flows[node].reach {
            Reach::AllOrNone if !self.is_branch_arm(node) => {
                let flag = builder.variable(Type::i1());
                builder.store(Value::bool(false), flag);
                self.control.arrivals.insert(node, vec![flag]);
            }
            Reach::Some => self.make_mask(node),
            _ => {}
        }
    }

    fn variable(&self, initial: Value) -> Value {
        let variable = self.builder.variable(initial.ty());
        self.builder.store(initial, variable);
        variable
    }

    fn make_mask(&mut self, node: NodeId) {
        let parts =
            self.step.each_part().map(|_| self.variable(self.flags_type().zero())).collect();
        self.control.arrivals.insert(node, parts);
    }

    pub(super) fn clear_mask(&self, node: NodeId) {
        for &part in &self.control.arrivals[&node] {
            self.builder.store(self.flags_type().zero(), part);
        }
    }

    pub(super) fn load_mask(&self, node: NodeId) -> Vec<Value> {
        self.control.arrivals[&node]
            .iter()
            .map(|&part| self.builder.load(self.flags_type(), part))
            .collect()
    }

    fn add_to_mask(&self, node: NodeId, mask: &Mask) {
        for (part, (old, &variable)) in
            self.load_mask(node).into_iter().zip(&self.control.arrivals[&node]).enumerate()
        {
            self.builder.store(self.builder.or(old, self.flags(mask, part)), variable);
        }
    }

    fn emit_loop(&mut self, node: NodeId, mask: &Mask) {
        let (builder, header) = (self.builder, self.plan.graph.nodes[node].header);
        let [top, after] = [(); 2].map(|()| builder.new_block());
        if self.plan.uniformity.flows[node].splits {
            self.make_mask(header);
            self.add_to_mask(header, mask);
            let had_lanes_off = self.has_lanes_off;
            if self.plan.versions.loops.contains(&node) && self.may_be_full() {
                self.emit_full_iterations(header, top, after);
                self.has_lanes_off = true;
            } else {
                builder.br(top);
            }
            builder.move_to_end(top);
            let running = Mask::of(self.load_mask(header));
            self.clear_mask(header);
            self.emit_node(header, &running);
            self.has_lanes_off = had_lanes_off;
            builder.cond_br(self.any(self.load_mask(header)), top, after);
        } else {
            self.control.jumps.insert(node, [top, after]);
            builder.br(top);
            builder.move_to_end(top);
            self.emit_node(header, mask);
            builder.unreachable();
        }
        builder.move_to_end(after);
    }

    fn emit_block(&mut self, node: NodeId, mask: &Mask) {
        let block = self.plan.graph.blocks[node];
        self.mask = mask.clone();
        for instruction in block.instructions().filter(|instruction| !instruction.is_terminator()) {
            instruction.location().inspect(|&it| self.builder.set_location(Some(it)));
            let wide = match self.control.phis.get(&instruction) {
                Some(variables) => {
                    let loads = variables
                        .iter()
                        .map(|&variable| self.builder.load(variable.allocated_type(), variable));
                    match self.plan.uniformity.shape(instruction).lanes.stride() {
                        Some(stride) => Wide::strided(loads, stride),
                        None => Wide::Vectors(loads.collect()),
                    }
                }
                None => self.emit_instruction(instruction),
            };
            self.values.insert(instruction, wide);
        }

        let successors: Vec<_> = self.plan.graph.successors(node).collect();
        match block.terminator().condition() {
            None => successors.into_iter().for_each(|to| self.take_edge(node, to, mask)),
            Some(condition) if self.plan.uniformity.flows[node].splits => {
                self.repeat_if_all_do(node, condition, &successors);
                let masks = self.edge_masks(block.terminator(), condition, successors.len());
                successors
                    .into_iter()
                    .zip(masks)
                    .for_each(|(to, mask)| self.take_edge(node, to, &mask));
            }
            Some(_) => self.emit_branch(node, &successors, mask),
        }
    }

    fn edge_masks(&self, branch: Value, condition: Value, edges: usize) -> Vec<Mask> {
        let (builder, tested) = (self.builder, self.vectors(condition));
        let negate =
            |parts: &[Value]| parts.iter().map(|&part| builder.not(part)).collect::<Vec<_>>();
        let conditions = if branch.is(Opcode::LLVMSwitch) {
            let matches = |edge| {
                let case = self.splat(branch.case_value(edge as u32));
                tested
                    .iter()
                    .map(|&part| builder.icmp(IntPredicate::LLVMIntEQ, part, case))
                    .collect::<Vec<_>>()
            };
            let cases: Vec<_> = (1..edges).map(matches).collect();
            let any_case = |part: usize| {
                cases.iter().fold(self.flags_type().zero(), |any, case| builder.or(any, case[part]))
            };
            [negate(&self.step.each_part().map(any_case).collect::<Vec<_>>())]
                .into_iter()
                .chain(cases)
                .collect()
        } else {
            vec![tested.clone(), negate(&tested)]
        };
        conditions.into_iter().map(|parts| self.restrict(parts)).collect()
    }

    /// A branch that all lanes take together.
    fn emit_branch(&mut self, node: NodeId, successors: &[NodeId], mask: &Mask) {
        let (graph, builder) = (&*self.plan.graph, self.builder);
        let here = builder.block();
        builder.copy(graph.blocks[node].terminator(), |operand| self.scalar(operand, 0));
        let after = builder.new_block();
        for (edge, &to) in (0..).zip(successors) {
            let arm = builder.new_block();
            here.set_successor(edge, arm);
            builder.move_to_end(arm);
            self.take_edge(node, to, mask);
            if let Some(entered) =
                graph.entered(node, to).filter(|&entered| self.is_branch_arm(entered))
            {
                self.emit_node(entered, mask);
            }
            builder.br(after);
        }
        builder.move_to_end(after);
    }

    /// Gives the phis of block `to` their values from block `from`, in the lanes of `mask`.
    pub(super) fn set_phis(&self, from: NodeId, to: NodeId, mask: &Mask) {
        let blocks = &self.plan.graph.blocks;
        for phi in blocks[to].phis() {
            let incoming = phi.incoming().find(|edge| edge.1 == blocks[from]).map(|edge| edge.0);
            if let Some(value) = incoming.filter(|value| !value.is_undef()) {
                self.assign(phi, value, mask);
            }
        }
    }

    fn take_edge(&mut self, from: NodeId, to: NodeId, mask: &Mask) {
        let (graph, flows, builder) =
            (&*self.plan.graph, &self.plan.uniformity.flows, self.builder);
        let entered = graph.entered(from, to);
        let blends = entered.is_some_and(|node| flows[node].blends);
        self.set_phis(from, to, if blends { mask } else { &Mask::ALL });
        if let Some(variables) = self.control.arrivals.get(&entered.unwrap_or(to)) {
            match entered.map(|node| flows[node].reach) {
                Some(Reach::AllOrNone) => drop(builder.store(Value::bool(true), variables[0])),
                _ => self.add_to_mask(entered.unwrap_or(to), mask),
            }
        }

        // All lanes leave or repeat a loop that does not split together, so nothing else in it waits.
        let level = graph.arrival_loop(from, to);
        let mut jump = None;
        for around in graph.loops_around(from) {
            let Some(&[top, after]) = self.control.jumps.get(&around) else { break };
            if Some(around) == level {
                jump = entered.is_none().then_some(top).or(jump);
                break;
            }
            jump = Some(after);
        }
        if let Some(jump) = jump {
            builder.br(jump);
            builder.move_to_end(builder.new_block());
        }
    }

    fn assign(&self, phi: Value, value: Value, mask: &Mask) {
        let (builder, variables) = (self.builder, &self.control.phis[&phi]);
        if self.plan.uniformity.shape(phi).lanes.stride().is_some() {
            for (row, &variable) in variables.iter().enumerate() {
                builder.store(self.scalar(value, row), variable);
            }
            return;
        }
        for (index, (new, &variable)) in self.vectors(value).into_iter().zip(variables).enumerate()
        {
            let blend = |on| builder.select(on, new, builder.load(new.ty(), variable));
            builder.store(mask.part(index % self.step.parts()).map_or(new, blend), variable);
        }
    }
}
