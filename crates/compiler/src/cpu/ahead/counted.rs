//! The loops that can be cut into chunks: a counter alone ends them, at the end of an iteration.

use crate::analysis::conditions::Comparison;
use crate::analysis::induction::Counter;
use crate::analysis::ranges::{Ranges, Trust};
use crate::analysis::{Graph, NodeId, max_trip_count};
use crate::cpu::tuning::ahead::{MAX_KNOWN_ITERATIONS, MAX_LENGTH};
use crate::cpu::tuning::step::MIN_WIDTH;
use crate::llvm::{Block, Builder, IntPredicate, Layout, Opcode, Type, Value};

pub struct CountedLoop {
    pub id: NodeId,
    pub header: Block,
    pub entering: Block,
    pub latch: Block,
    /// With those of inner loops, in reverse postorder.
    pub blocks: Vec<Block>,
    /// The phis whose value in any iteration follows from their first.
    pub counters: Vec<Counter>,
    /// The other phis of the header.
    pub carried: Vec<Value>,
    /// The loop repeats while this holds. Its left side is `tested`, before or after its step.
    pub test: Comparison,
    pub tested: Counter,
    pub max_iterations: Option<u32>,
}

impl CountedLoop {
    /// The function is in canonical form.
    pub fn of(graph: &Graph, id: NodeId) -> Option<Self> {
        let [latch] = graph.nodes[id].latches[..] else { return None };
        let (header, latch) = (graph.header(id), graph.blocks[latch]);
        let blocks: Vec<_> = graph.blocks_in(id).into_iter().map(|it| graph.blocks[it]).collect();
        let is_outside = |block: &Block| !graph.contains(id, *block);
        let exits = blocks.iter().flat_map(|block| block.successors()).filter(is_outside);
        let exit = latch.successors().find(is_outside).filter(|_| exits.count() == 1)?;
        if graph.instructions_in(id).count() > MAX_LENGTH || latch.is_vectorised_latch() {
            return None;
        }

        let is_fixed = |value| graph.is_from_outside(id, value);
        let has_closed_form = |Counter { phi, next }: &Counter| match next.opcode() {
            Some(Opcode::LLVMAdd) => phi.ty().is_int() && is_fixed(next.operand(1)),
            Some(Opcode::LLVMLShr) => {
                next.operand(1).as_int().is_some_and(|by| (1..8).contains(&by))
            }
            Some(Opcode::LLVMGetElementPtr) => {
                phi.ty().is_ptr() && next.operands().skip(1).all(|it| it.as_int().is_some())
            }
            _ => false,
        };
        let counter = |phi| Counter::in_loop(graph, id, phi).filter(has_closed_form);
        let counters: Vec<_> = header.phis().filter_map(counter).collect();
        let mut sums = counters.iter().filter(|it| it.next.is(Opcode::LLVMAdd));
        let (tested, test) = sums.find_map(|&it| Some((it, it.latch_test()?)))?;

        let bound = max_trip_count(graph, id, &Ranges::new(Trust::Flags));
        let max_iterations = bound.filter(|&it| it <= MAX_KNOWN_ITERATIONS).map(|it| it as u32);
        let counted = Self {
            id,
            header,
            entering: tested.edges()?.entering,
            latch,
            blocks,
            carried: header.phis().filter(|&phi| counter(phi).is_none()).collect(),
            counters,
            test,
            tested,
            max_iterations,
        };
        // A chunk computes only what the next iteration would start with.
        let is_known = |result: Value| is_fixed(result) || counted.phi_fed_by(result).is_some();
        let suits = is_fixed(test.right)
            && max_iterations.is_none_or(|count| count >= MIN_WIDTH)
            && exit.phis().flat_map(Value::operands).all(is_known);
        suits.then_some(counted)
    }

    /// What a phi of the header becomes in the next iteration.
    pub fn next_of(&self, phi: Value) -> Value {
        phi.incoming().find(|edge| edge.1 == self.latch).expect("the latch leads there").0
    }

    pub fn phi_fed_by(&self, value: Value) -> Option<Value> {
        self.header.phis().find(|&phi| self.next_of(phi) == value)
    }
}

/// A counter's value `steps` iterations after it was `first`. `outside` maps values from outside the loop.
pub fn advance(
    builder: &Builder,
    layout: Layout,
    counter: Counter,
    [first, steps]: [Value; 2],
    outside: impl Fn(Value) -> Value,
) -> Value {
    let times = |each: Value| {
        let steps = builder.resize_unsigned(steps, each.ty());
        if steps.is(Opcode::LLVMZExt) {
            steps.set_non_negative();
        }
        builder.mul(steps, each)
    };
    match counter.next.opcode() {
        Some(Opcode::LLVMAdd) => builder.add(first, times(outside(counter.next.operand(1)))),
        Some(Opcode::LLVMLShr) => {
            let each = counter.next.operand(1).as_int().expect("the shift is constant");
            let (ty, by) = (first.ty(), times(Type::i32().const_int(each)));
            let leaves_bits = builder.icmp(IntPredicate::LLVMIntULT, by, Value::i32(ty.bits()));
            let shifted = builder.lshr(first, builder.resize_unsigned(by, ty));
            builder.select(leaves_bits, shifted, ty.zero())
        }
        _ => builder.offset(first, times(Value::i64(counter.next.gep_terms(layout).0))),
    }
}
