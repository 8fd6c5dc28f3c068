//! Finds the spin-waits: loops in which a work-item may wait for another.
//!
//! A *shared read* reads what another work-item may be writing: it is atomic, volatile, or a load in a
//! loop with a fence. A loop may wait if the result of one can reach the decision to leave it, through
//! values, branches or memory. Two kinds are proved to end when a work-item runs alone:
//!
//! ```text
//! while (atomic_xchg(lock, 1));                                     =>     may wait
//! do old = *p; while (atomic_cmpxchg(p, old, f(old)) != old);       =>     cannot wait
//! while ((task = atomic_inc(p)) < count) work(task);                =>     cannot wait
//! ```
//!
//! Needs: the control-flow graph, roots and effects. Cost: each loop with a shared read takes rounds over
//! its body until nothing more is found to depend on one.

use rustc_hash::FxHashSet;

use super::conditions::{self, Comparison};
use super::{Graph, NodeId, Root, Roots, effects};
use crate::library::primitive;
use crate::llvm::{Block, IntPredicate, Opcode, RmwOp, Value, signed};

/// How far a proof follows a value back.
const MAX_DEPTH: u32 = 8;

pub struct Wait {
    pub loop_id: NodeId,
    /// It reads other memory than the group's own.
    pub spans_groups: bool,
    /// Each iteration has a barrier, at which the rest of the group gets to run.
    pub has_barrier: bool,
}

/// Whether a function has anything that could make a loop wait.
pub fn has_shared_reads(function: Value) -> bool {
    function.instructions().into_iter().any(|it| is_atomic_or_volatile_read(it) || is_fence(it))
}

/// `disjoint` says that no two arguments overlap.
pub fn find(graph: &Graph, roots: &Roots, disjoint: bool) -> Vec<Wait> {
    let wait = |loop_id| {
        let body = graph.instructions_in(loop_id).collect();
        let each_iteration = graph.blocks_of_each_iteration(loop_id);
        Loop { graph, roots, disjoint, loop_id, body, each_iteration }.wait()
    };
    graph.loops().filter_map(wait).collect()
}

fn is_fence(instruction: Value) -> bool {
    instruction.is_call_to(&primitive::FENCES)
}

fn is_atomic_or_volatile_read(instruction: Value) -> bool {
    effects::address(instruction).is_some()
        && effects::is_per_item(instruction)
        && instruction.is_used()
}

fn without_casts(mut value: Value) -> Value {
    use Opcode::*;
    while matches!(value.opcode(), Some(LLVMBitCast | LLVMAddrSpaceCast | LLVMFreeze)) {
        value = value.operand(0);
    }
    value
}

struct Loop<'a> {
    graph: &'a Graph,
    roots: &'a Roots,
    disjoint: bool,
    loop_id: NodeId,
    /// With the instructions of inner loops.
    body: Vec<Value>,
    each_iteration: Vec<Block>,
}

impl Loop<'_> {
    fn wait(&self) -> Option<Wait> {
        let has_fence = self.body.iter().copied().any(is_fence);
        let is_shared_read = |access: &Value| {
            let is_plain_read = access.is(Opcode::LLVMLoad) && !effects::is_computation(*access)
                || effects::is_opaque_call(*access);
            (is_atomic_or_volatile_read(*access) || has_fence && is_plain_read)
                && self.root(*access) != Root::Private
        };
        let reads: Vec<_> = self.body.iter().copied().filter(is_shared_read).collect();
        let ends_alone = |&read: &Value| self.retries_exchange(read) || self.takes_tickets(read);
        if reads.is_empty() || !self.exit_depends_on(&reads) || reads.iter().any(ends_alone) {
            return None;
        }
        let mut certain = self.each_iteration.iter().flat_map(|block| block.instructions());
        Some(Wait {
            loop_id: self.loop_id,
            spans_groups: reads.iter().any(|&read| self.root(read) != Root::Local),
            has_barrier: certain.any(|instruction| instruction.is_call_to(&[primitive::BARRIER])),
        })
    }

    fn root(&self, access: Value) -> Root {
        effects::address(access).map_or(Root::Unknown, |pointer| self.roots.of(pointer))
    }

    fn contains(&self, block: Block) -> bool {
        self.graph.contains(self.loop_id, block)
    }

    fn is_inside(&self, value: Value) -> bool {
        value.is_instruction() && self.contains(value.block())
    }

    fn is_header_phi(&self, value: Value) -> bool {
        value.is(Opcode::LLVMPHI) && value.block() == self.graph.header(self.loop_id)
    }

    fn exit_depends_on(&self, reads: &[Value]) -> bool {
        let mut tainted: FxHashSet<Value> = reads.iter().copied().collect();
        let (mut written, mut branches) = (FxHashSet::<Root>::default(), false);
        let mut size = 0;
        while std::mem::replace(&mut size, tainted.len() + written.len())
            != tainted.len() + written.len()
        {
            for &instruction in &self.body {
                let touched = || self.roots.touched_by(instruction);
                let is_written = |root: Root| {
                    written.iter().any(|&other| root.may_overlap(other, self.disjoint))
                };
                // With one edge in and one back, no branch decides what a header's phi takes.
                let is_merge = instruction.is(Opcode::LLVMPHI)
                    && (!self.is_header_phi(instruction) || instruction.operand_count() > 2);
                if instruction.operands().any(|operand| tainted.contains(&operand))
                    || branches && is_merge
                    || !effects::is_computation(instruction) && touched().any(is_written)
                {
                    tainted.insert(instruction);
                    branches |= instruction.is_terminator();
                }
                if !instruction.is(Opcode::LLVMLoad) && (branches || tainted.contains(&instruction))
                {
                    written.extend(touched());
                }
            }
        }
        let leaves = |last: &&Value| {
            last.is_terminator() && last.block().successors().any(|to| !self.contains(to))
        };
        self.body.iter().filter(leaves).any(|exit| {
            tainted.contains(exit) || branches && !self.each_iteration.contains(&exit.block())
        })
    }

    /// The conditions that each iteration tests, each with the value that leaves the loop.
    fn exit_tests(&self) -> impl Iterator<Item = (Value, bool)> {
        let test = |&block| conditions::branch_towards(block, |to| !self.contains(to));
        self.each_iteration.iter().filter_map(test)
    }

    fn is_invariant(&self, value: Value, depth: u32) -> bool {
        !self.is_inside(value)
            || depth < MAX_DEPTH
                && (effects::is_computation(value) || self.is_unwritten_load(value))
                && value.operands().all(|operand| self.is_invariant(operand, depth + 1))
    }

    /// Whether a plain load reads memory that the loop leaves alone.
    fn is_unwritten_load(&self, load: Value) -> bool {
        let may_write = |it: &&Value| !it.is(Opcode::LLVMLoad) && !effects::is_computation(**it);
        let mut written =
            self.body.iter().filter(may_write).flat_map(|&it| self.roots.touched_by(it));
        load.is(Opcode::LLVMLoad)
            && !effects::is_per_item(load)
            && !written.any(|root| root.may_overlap(self.root(load), self.disjoint))
    }

    /// Whether each iteration makes the access, at one address.
    fn is_steady(&self, access: Value) -> bool {
        self.each_iteration.contains(&access.block()) && self.is_invariant(access.operand(0), 0)
    }

    /// Whether `value` passes a test, now or as what the last iteration has left in a phi.
    fn is_fresh(&self, value: Value, test: impl Fn(Value) -> bool) -> bool {
        let value = without_casts(value);
        if !self.is_header_phi(value) {
            return test(value);
        }
        let mut repeats = value.incoming().filter(|edge| self.is_inside(edge.1.terminator()));
        repeats.all(|edge| test(without_casts(edge.0)))
    }

    /// The loop's other atomic or volatile writes that may hit an atomic. A plain one would be a race.
    fn other_writes(&self, atomic: Value) -> impl Iterator<Item = Value> {
        self.body.iter().copied().filter(move |&other| {
            other != atomic
                && effects::address(other).is_some()
                && !other.is(Opcode::LLVMLoad)
                && (other.is_atomic() || other.is_volatile())
                && self.root(other).may_overlap(self.root(atomic), self.disjoint)
        })
    }

    /// A compare-and-swap that expects what it has just read, and leaves when it succeeds.
    fn retries_exchange(&self, exchange: Value) -> bool {
        let is_current = |value: Value| {
            is_field(value, exchange, 0)
                || value.is(Opcode::LLVMLoad)
                    && self.is_inside(value)
                    && without_casts(value.operand(0)) == without_casts(exchange.operand(0))
        };
        exchange.is(Opcode::LLVMAtomicCmpXchg)
            && self.is_steady(exchange)
            && self.is_fresh(exchange.operand(1), is_current)
            && self.other_writes(exchange).next().is_none()
            && self.exit_tests().any(|(test, leaves)| on_success(test, exchange, 0) == Some(leaves))
    }

    /// A counter that the loop only raises, and leaves when it has passed a limit.
    fn takes_tickets(&self, counter: Value) -> bool {
        use IntPredicate::*;
        let raises = |update: Value| {
            update.is(Opcode::LLVMAtomicRMW)
                && update.rmw_op() == RmwOp::LLVMAtomicRMWBinOpAdd
                && update.operand(1).as_int().is_some_and(|step| step > 0)
        };
        let is_ticket = |value: Value| {
            let is_wider = value.is(Opcode::LLVMZExt) || value.is(Opcode::LLVMSExt);
            self.is_fresh(if is_wider { value.operand(0) } else { value }, |it| it == counter)
        };
        let leaves_past_limit = |exit: Comparison| {
            matches!(signed(exit.predicate), LLVMIntSGT | LLVMIntSGE)
                && is_ticket(exit.left)
                && self.is_invariant(exit.right, 0)
        };
        let exits = self.exit_tests().filter_map(|(test, leaves)| Comparison::of(test, leaves));
        raises(counter)
            && self.is_steady(counter)
            && self.other_writes(counter).all(raises)
            && exits.flat_map(Comparison::both_ways).any(leaves_past_limit)
    }
}

fn is_field(value: Value, pair: Value, field: u32) -> bool {
    value.is(Opcode::LLVMExtractValue) && value.operand(0) == pair && value.indices() == [field]
}

/// What a condition is if a compare-and-swap has succeeded.
fn on_success(condition: Value, exchange: Value, depth: u32) -> Option<bool> {
    use Opcode::*;
    if let Some(constant) = condition.as_int() {
        return Some(constant != 0);
    }
    let operand = |index| {
        (depth < MAX_DEPTH).then(|| on_success(condition.operand(index), exchange, depth + 1))?
    };
    let decided_by = |value: bool| (0..2).any(|it| operand(it) == Some(value)).then_some(value);
    match condition.opcode()? {
        LLVMExtractValue => is_field(condition, exchange, 1).then_some(true),
        LLVMXor => Some(operand(0)? != operand(1)?),
        LLVMAnd => decided_by(false),
        LLVMOr => decided_by(true),
        LLVMSelect => match operand(0) {
            Some(chosen) => operand(if chosen { 1 } else { 2 }),
            None => operand(1).filter(|&arm| operand(2) == Some(arm)),
        },
        LLVMICmp => {
            let [a, b] = [0, 1].map(|index| without_casts(condition.operand(index)));
            let expected = without_casts(exchange.operand(1));
            let compares = [(a, b), (b, a)]
                .into_iter()
                .any(|(found, other)| is_field(found, exchange, 0) && other == expected);
            match condition.int_predicate() {
                IntPredicate::LLVMIntEQ if compares => Some(true),
                IntPredicate::LLVMIntNE if compares => Some(false),
                _ => None,
            }
        }
        _ => None,
    }
}
