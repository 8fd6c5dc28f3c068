//! `coarsen`: thread coarsening, which lets one block run several consecutive groups.
//!
//! A short kernel spends most of its time waiting for its first loads, and too few of those are in flight
//! to keep memory busy. A *coarse* block issues the first loads of all its groups together, then runs the
//! rest of each group in turn. The device says how many of a row's blocks are coarse; each of the others
//! runs one group.
//!
//! ```text
//! x = a[id(g)];               x0 = a[id(g)];  x1 = a[id(g + 1)];
//! b[id(g)] = f(x);      =>    b[id(g)] = f(x0);  b[id(g + 1)] = f(x1);
//! ```
//!
//! The *lead-in* is the likely path from the entry to the last load before any effect. A thread that
//! would leave it has changed nothing yet, so it starts again in a loop around the original code.
//!
//! Needs: a kernel without loops, whose barriers every thread reaches. It is quadratic in the kernel's
//! length, which [`COARSE_MAX_LENGTH`] bounds.

use ferrule_binary::abi::LaunchHeader;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{acyclic_order, local_memory, reverse_postorder};
use crate::library::primitive::BARRIER;
use crate::library::space;
use crate::llvm::{Block, Builder, IntPredicate, Module, Opcode, Type, Value};
use crate::lower::{Assumptions, read_block};
use crate::nvptx::tuning::{COARSE_FACTORS, COARSE_MAX_LENGTH, COARSE_MIN_ITEMS, DIVISION_LENGTH};
use crate::suspend;

const GROUP_ID: &str = "nvvm.read.ptx.sreg.ctaid.x";

type Copies = FxHashMap<Value, Value>;

enum Step {
    Copy(Value),
    /// A phi, and the value that it takes on this path.
    Choose(Value, Value),
    /// A condition, and the value that it must have.
    Expect(Value, bool),
}

/// Returns the groups in a coarse block: 1 if the kernel stays as it is. The count of coarse blocks
/// is read at `count_offset` in the launch block.
pub fn coarsen(
    module: &Module,
    function: Value,
    count_offset: u32,
    assumptions: &mut Assumptions,
) -> u32 {
    let instructions = function.instructions();
    let length: usize = instructions.iter().map(|&instruction| length_of(instruction)).sum();
    let factor = COARSE_FACTORS.into_iter().find(|&it| it as usize * length <= COARSE_MAX_LENGTH);
    let Some(factor) = factor else { return 1 };
    let Some(mut order) = acyclic_order(function.entry()) else { return 1 };
    let barriers: Vec<_> =
        instructions.iter().filter(|&&call| call.is_call_to(&[BARRIER])).collect();
    let (steps, cut) = lead_in(function.entry());
    // A thread that skips a barrier would meet those of its next group.
    let is_unavoidable = |barrier: &&Value| {
        let others = reverse_postorder(function.entry(), |block| block != barrier.block());
        barrier.block() == function.entry()
            || !others.iter().any(|block| block.terminator().is(Opcode::LLVMRet))
    };
    // Without barriers between them, one group would overwrite the local memory of the one before.
    let has_local_memory = local_memory::is_used(module);
    let suits = instructions.iter().all(|&instruction| can_repeat(instruction))
        && (!barriers.is_empty() || !has_local_memory)
        && barriers.iter().all(is_unavoidable)
        && (barriers.is_empty() || !steps.is_empty());
    if !suits || is_range_small(assumptions) {
        return 1;
    }

    let original = function.entry();
    let [start, coarse, head, latch, again, exit] = [(); 6].map(|()| function.append_block());
    start.move_before(original);
    let builder = Builder::at_end(start);
    let id = builder.intrinsic(GROUP_ID, &[], &[]);
    let count = read_block(&builder, function.param(0), count_offset, Type::i32());
    let is_coarse = builder.icmp(IntPredicate::LLVMIntULT, id, count);
    let skipped = builder.mul_nsw(builder.select(is_coarse, id, count), Value::i32(factor - 1));
    let first = builder.add_nsw(id, skipped);
    let end = builder.add_nsw(first, builder.select(is_coarse, Value::i32(factor), Value::i32(1)));
    builder.cond_br(is_coarse, coarse, head);

    builder.move_to_end(coarse);
    let groups: Vec<_> =
        (0..factor).map(|index| builder.add_nsw(first, Value::i32(index))).collect();
    let mut copies = vec![Copies::default(); factor as usize];
    let mut restarts = copy_lead_in(&builder, &steps, &groups, &mut copies, head);
    let rest: FxHashSet<_> = reverse_postorder(cut.block(), |_| true).into_iter().collect();
    order.retain(|block| rest.contains(block));
    let between_groups = |builder: &Builder| {
        if !barriers.is_empty() {
            suspend::call(module, builder, BARRIER, Type::void(), &[]);
        }
    };
    for (index, (&group, copies)) in groups.iter().zip(&mut copies).enumerate() {
        if index > 0 {
            between_groups(&builder);
        }
        copy_rest(&builder, &order, cut, group, copies);
    }
    builder.br(exit);

    builder.move_to_end(head);
    let group = builder.phi(Type::i32());
    builder.br(original);
    suspend::polls::mark(module, head, factor.into());
    builder.move_to_end(latch);
    let next = builder.add_nsw(group, Value::i32(1));
    builder.cond_br(builder.icmp(IntPredicate::LLVMIntULT, next, end), again, exit);
    builder.move_to_end(again);
    between_groups(&builder);
    builder.br(head).request_unrolling(Some(1));
    builder.move_to_end(exit);
    builder.ret_void();
    restarts.push(start);
    restarts.into_iter().for_each(|from| group.add_incoming(first, from));
    group.add_incoming(next, again);
    for instruction in instructions {
        if instruction.intrinsic().as_deref() == Some(GROUP_ID) {
            instruction.replace(group);
        } else if instruction.is(Opcode::LLVMRet) {
            Builder::before(instruction).br(latch);
            instruction.erase();
        }
    }
    factor
}

/// Roughly how many machine instructions it becomes.
fn length_of(instruction: Value) -> usize {
    match instruction.opcode() {
        Some(Opcode::LLVMFreeze) => 0,
        Some(Opcode::LLVMFDiv) if !instruction.operand(1).is_constant() => DIVISION_LENGTH,
        _ => 1,
    }
}

/// Code for a small range builds faster without coarse blocks, and is then kept to that range.
fn is_range_small(assumptions: &mut Assumptions) -> bool {
    let offsets =
        [0, 8, 16].map(|axis| std::mem::offset_of!(LaunchHeader, global_size) as u32 + axis);
    let offered = assumptions.offered();
    let sizes = offsets.iter().map(|&offset| offered.known_word(offset));
    let items = sizes.map(|size| size.map(u128::from)).product::<Option<u128>>();
    let is_small = offered.narrow && items.is_some_and(|items| items < COARSE_MIN_ITEMS.into());
    is_small && offsets.iter().all(|&offset| assumptions.word(offset).is_some())
}

/// Whether the instruction means the same in a block that runs other groups too.
fn can_repeat(instruction: Value) -> bool {
    match instruction.opcode() {
        Some(Opcode::LLVMAlloca) => false,
        Some(Opcode::LLVMCall) => instruction.callee().is_some_and(|callee| {
            let is_solitary = callee.is_intrinsic() && !callee.has_attribute("convergent");
            // Only the library's mathematical helpers are left with a body.
            is_solitary || !callee.is_declaration() || instruction.is_call_to(&[BARRIER])
        }),
        // Old code counts on a warp staying in step around volatile accesses.
        Some(Opcode::LLVMLoad | Opcode::LLVMStore) if instruction.is_volatile() => false,
        _ => true,
    }
}

pub fn is_global_load(instruction: Value) -> bool {
    instruction.is(Opcode::LLVMLoad) && instruction.operand(0).ty().address_space() == space::GLOBAL
}

/// Whether the instruction may run early, and again.
fn is_effect_free(instruction: Value) -> bool {
    use Opcode::*;
    match instruction.opcode() {
        Some(LLVMLoad) => {
            let is_fixed =
                instruction.metadata("invariant.load").is_some() || is_global_load(instruction);
            is_fixed && !instruction.is_volatile() && !instruction.is_atomic()
        }
        Some(LLVMCall) => {
            instruction.callee().is_some_and(|callee| callee.has_attribute("speculatable"))
        }
        Some(
            LLVMPHI | LLVMSelect | LLVMICmp | LLVMFCmp | LLVMFNeg | LLVMGetElementPtr | LLVMFreeze,
        )
        | Some(LLVMExtractElement | LLVMInsertElement | LLVMShuffleVector)
        | Some(LLVMExtractValue | LLVMInsertValue) => true,
        _ => instruction.is_binary() || instruction.is_cast(),
    }
}

/// The lead-in, and the instruction after it.
fn lead_in(entry: Block) -> (Vec<Step>, Value) {
    let loads_from = |block: Block| {
        let instructions =
            reverse_postorder(block, |_| true).into_iter().flat_map(Block::instructions);
        instructions.filter(|&instruction| is_global_load(instruction)).count()
    };
    let first_of = |block: Block| block.instructions().next().expect("a block has a terminator");
    let (mut steps, mut from_memory) = (Vec::new(), FxHashSet::default());
    let (mut instruction, mut previous) = (first_of(entry), entry);
    let mut end = (0, instruction);
    loop {
        if instruction.is(Opcode::LLVMBr) {
            let targets: Vec<_> = instruction.block().successors().collect();
            let mut taken = targets[0];
            // The side with more loads is taken for the likely one, unless data decides.
            if let Some(condition) = instruction.condition() {
                let (yes, no) = (loads_from(targets[0]), loads_from(targets[1]));
                if yes == no || from_memory.contains(&condition) {
                    break;
                }
                steps.push(Step::Expect(condition, yes > no));
                taken = targets[usize::from(yes < no)];
            }
            (previous, instruction) = (instruction.block(), first_of(taken));
            continue;
        }
        if !is_effect_free(instruction) {
            break;
        }
        let chosen = instruction
            .is(Opcode::LLVMPHI)
            .then(|| instruction.incoming().find(|edge| edge.1 == previous));
        steps.push(
            chosen
                .flatten()
                .map_or(Step::Copy(instruction), |edge| Step::Choose(instruction, edge.0)),
        );
        if is_global_load(instruction)
            || instruction.operands().any(|operand| from_memory.contains(&operand))
        {
            from_memory.insert(instruction);
        }
        let next = instruction.next().expect("a terminator follows");
        if is_global_load(instruction) {
            end = (steps.len(), next);
        }
        instruction = next;
    }
    steps.truncate(end.0);
    (steps, end.1)
}

fn copy_of(copies: &Copies, value: Value) -> Value {
    copies.get(&value).copied().unwrap_or(value)
}

fn copy(builder: &Builder, instruction: Value, group: Value, copies: &mut Copies) {
    let copy = match instruction.intrinsic().as_deref() == Some(GROUP_ID) {
        true => group,
        false => builder.copy(instruction, |operand| copy_of(copies, operand)),
    };
    copies.insert(instruction, copy);
}

/// Returns the blocks that may go to `restart`.
fn copy_lead_in(
    builder: &Builder,
    steps: &[Step],
    groups: &[Value],
    copies: &mut [Copies],
    restart: Block,
) -> Vec<Block> {
    let mut leavers = Vec::new();
    for step in steps {
        let mut as_expected = Value::bool(true);
        for (&group, copies) in groups.iter().zip(&mut *copies) {
            match *step {
                Step::Copy(instruction) => copy(builder, instruction, group, copies),
                Step::Choose(phi, value) => _ = copies.insert(phi, copy_of(copies, value)),
                Step::Expect(condition, expected) => {
                    let holds = builder.icmp(
                        IntPredicate::LLVMIntEQ,
                        copy_of(copies, condition),
                        Value::bool(expected),
                    );
                    as_expected = builder.and(holds, as_expected);
                }
            }
        }
        if let Step::Expect(..) = step {
            let next = builder.new_block();
            leavers.push(builder.block());
            builder.cond_br(as_expected, next, restart);
            builder.move_to_end(next);
        }
    }
    leavers
}

/// Copies the code from `cut` on, and leaves the builder behind it.
fn copy_rest(builder: &Builder, rest: &[Block], cut: Value, group: Value, copies: &mut Copies) {
    let mut blocks = FxHashMap::from_iter([(rest[0], builder.block())]);
    blocks.extend(rest[1..].iter().map(|&block| (block, builder.new_block())));
    let after = builder.new_block();
    for &block in rest {
        builder.move_to_end(blocks[&block]);
        for instruction in
            block.instructions().skip_while(|&other| block == rest[0] && other != cut)
        {
            if instruction.is(Opcode::LLVMPHI) {
                let phi = builder.phi(instruction.ty());
                for (value, from) in instruction.incoming() {
                    blocks
                        .get(&from)
                        .inspect(|&&from| phi.add_incoming(copy_of(copies, value), from));
                }
                copies.insert(instruction, phi);
            } else if instruction.is(Opcode::LLVMRet) {
                builder.br(after);
            } else {
                copy(builder, instruction, group, copies);
            }
        }
        for (edge, successor) in (0..).zip(block.successors()) {
            blocks[&block].set_successor(edge, blocks[&successor]);
        }
    }
    builder.move_to_end(after);
}
