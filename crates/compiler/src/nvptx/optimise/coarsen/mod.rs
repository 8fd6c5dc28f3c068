//! `coarsen`: thread coarsening, which lets one block run several consecutive groups.
//!
//! A short kernel spends most of its time waiting: for its first loads, of which too few are in flight to
//! keep memory busy, or at barriers. A *coarse* block waits once for all its groups, which it runs
//! [`in_turn`] or [`in_step`]. The device says how many blocks along the axis are coarse. Each of the others
//! runs one group, in a loop around the original code. A coarse thread that has had no effect may also
//! *restart* in that loop.
//!
//! Needs: a kernel without polls. It is quadratic in the kernel's length, which [`COARSE_MAX_LENGTH`] bounds.

mod copies;
mod in_step;
mod in_turn;
mod local_copies;

use std::mem::offset_of;

use ferrule_binary::abi::LaunchHeader;
use ferrule_binary::code::nvidia::Coarseness;

use self::copies::Copies;
use self::in_step::InStep;
use self::in_turn::InTurn;
use self::local_copies::LocalCopies;
use crate::library::primitive::BARRIER;
use crate::library::space;
use crate::llvm::{Block, Builder, IntPredicate, Module, Opcode, Type, Value};
use crate::lower::{Assumptions, read_block};
use crate::nvptx::legalise::prologue::block_id_reads;
use crate::nvptx::target::AXES;
use crate::nvptx::tuning::{
    COARSE_FACTORS, COARSE_MAX_LENGTH, COARSE_MIN_GROUPS, COARSE_MIN_ITEMS, DIVISION_LENGTH,
    IN_STEP_LOCAL_BYTES, IN_STEP_LOCAL_BYTES_PER_THREAD, IN_STEP_LOOP_FACTOR, IN_STEP_MAX_LENGTH,
    IN_STEP_MIN_BARRIERS,
};
use crate::suspend::{self, LOOP};

/// The count of coarse blocks is read at `count_offset` in the launch block.
pub fn coarsen(
    module: &Module,
    function: Value,
    count_offset: u32,
    assumptions: &mut Assumptions,
) -> Coarseness {
    let instructions = function.instructions();
    let length: usize = instructions.iter().map(|&instruction| length_of(instruction)).sum();
    let is_small = offered_items(assumptions).is_some_and(|items| items < COARSE_MIN_ITEMS.into());
    if length > COARSE_MAX_LENGTH || !instructions.into_iter().all(can_repeat) {
        return Coarseness::NONE;
    }
    let axis = axis(function, assumptions);
    let reads = block_id_reads(function).into_iter().filter(|read| read.1 == axis);
    let ids: Vec<_> = reads.map(|read| read.0).collect();
    let kernel = Kernel { module, function, axis, ids, count_offset };
    let in_turn = InTurn::plan(module, function);
    let factor = COARSE_FACTORS.into_iter().find(|&it| it as usize * length <= COARSE_MAX_LENGTH);
    let in_turn = in_turn.zip(factor);
    if is_small {
        // Code for a small range builds faster without coarse blocks, and is then kept to that range.
        SIZE_WORDS.iter().filter(|_| in_turn.is_some()).for_each(|&at| _ = assumptions.word(at));
        return Coarseness::NONE;
    }
    let groups = kernel.run_in_step(assumptions).or_else(|| {
        // The attempt may have added instructions.
        let (plan, factor) = InTurn::plan(module, function).zip(factor)?;
        kernel.add_coarse_blocks(factor, |builder, groups, restart| {
            plan.build(module, builder, groups, restart);
        });
        Some(factor)
    });
    Coarseness { groups: groups.unwrap_or(1), axis: axis as u32 }
}

/// The low words of the range's sizes.
const SIZE_WORDS: [u32; 3] = {
    let first = offset_of!(LaunchHeader, global_size) as u32;
    [first, first + 8, first + 16]
};

struct Kernel<'a> {
    module: &'a Module,
    function: Value,
    axis: usize,
    /// The reads of the group's id along the axis.
    ids: Vec<Value>,
    count_offset: u32,
}

impl Kernel<'_> {
    /// Returns the groups in a coarse block, unless the kernel does not gain.
    fn run_in_step(&self, assumptions: &mut Assumptions) -> Option<u32> {
        let Self { module, function, .. } = *self;
        let threads = (0..3).map(|axis| {
            assumptions.offered().known_word(offset_of!(LaunchHeader, local_size) as u32 + 4 * axis)
        });
        let threads = u64::from(threads.product::<Option<u32>>()?);
        let waits_often = barriers(module).len() >= IN_STEP_MIN_BARRIERS;
        if !waits_often && (!barriers(module).is_empty() || offered_items(assumptions).is_none()) {
            return None;
        }
        let local = LocalCopies::new(module, function, assumptions)?;
        let room = threads * IN_STEP_LOCAL_BYTES_PER_THREAD;
        let with_factor = |plan: InStep| {
            let most = match waits_often {
                true => COARSE_FACTORS[0],
                false => plan.shares_loads().then_some(IN_STEP_LOOP_FACTOR)?,
            };
            let factor = COARSE_FACTORS.into_iter().find(|&factor| {
                factor <= most
                    && plan.length(factor, length_of) <= IN_STEP_MAX_LENGTH
                    && local.bytes() * u64::from(factor) <= room.min(IN_STEP_LOCAL_BYTES)
            });
            Some((plan, factor?))
        };
        let plan = InStep::plan(module, function, &[&self.ids[..], &[local.index]].concat());
        let Some((plan, factor)) = plan.and_then(with_factor) else {
            local.index.replace(Value::i32(0));
            return None;
        };
        self.add_coarse_blocks(factor, |builder, groups, restart| {
            (0..).zip(&mut *groups).for_each(|(at, group)| group.set(local.index, Value::i32(at)));
            plan.build(builder, groups, restart);
        });
        local.allocate(module, factor, assumptions);
        Some(factor)
    }

    /// `build` makes the code of a coarse block. It gets the block in which a thread restarts.
    fn add_coarse_blocks(&self, factor: u32, build: impl FnOnce(&Builder, &mut [Copies], Block)) {
        let Self { module, function, count_offset, .. } = *self;
        let original = function.entry();
        let returns = function.blocks().map(Block::terminator).filter(|it| it.is(Opcode::LLVMRet));
        let returns: Vec<_> = returns.collect();
        let [start, coarse, head, latch, again, exit] = [(); 6].map(|()| function.append_block());
        start.move_before(original);
        let builder = Builder::at_end(start);
        let id =
            builder.intrinsic(&format!("nvvm.read.ptx.sreg.ctaid.{}", AXES[self.axis]), &[], &[]);
        let count = read_block(&builder, function.param(0), count_offset, Type::i32());
        let is_coarse = builder.icmp(IntPredicate::LLVMIntULT, id, count);
        let skipped = builder.mul_nsw(builder.select(is_coarse, id, count), Value::i32(factor - 1));
        let first = builder.add_nsw(id, skipped);
        let end =
            builder.add_nsw(first, builder.select(is_coarse, Value::i32(factor), Value::i32(1)));
        builder.cond_br(is_coarse, coarse, head);

        builder.move_to_end(coarse);
        let copies = |index| {
            let (mut copies, group) =
                (Copies::default(), builder.add_nsw(first, Value::i32(index)));
            self.ids.iter().for_each(|&id| copies.set(id, group));
            copies
        };
        build(&builder, &mut (0..factor).map(copies).collect::<Vec<_>>(), head);
        builder.br(exit);

        builder.move_to_end(head);
        let group = builder.phi(Type::i32());
        head.predecessors().into_iter().for_each(|from| group.add_incoming(first, from));
        builder.br(original);
        suspend::polls::mark(module, head, factor.into());
        builder.move_to_end(latch);
        let next = builder.add_nsw(group, Value::i32(1));
        builder.cond_br(builder.icmp(IntPredicate::LLVMIntULT, next, end), again, exit);
        builder.move_to_end(again);
        separate_groups(module, &builder);
        builder.br(head).request_unrolling(Some(1));
        group.add_incoming(next, again);
        builder.move_to_end(exit);
        builder.ret_void();
        self.ids.iter().for_each(|id| id.replace(group));
        for last in returns {
            Builder::before(last).br(latch);
            last.erase();
        }
    }
}

/// The last axis that has enough groups. Neighbours along it mostly load what lies in each other's reach,
/// and rows have their edges in the same lanes.
fn axis(function: Value, assumptions: &Assumptions) -> usize {
    let count = |axis: usize| {
        assumptions.offered().known_word((offset_of!(LaunchHeader, num_groups) + 8 * axis) as u32)
    };
    let read = block_id_reads(function).into_iter().map(|(_, axis)| axis);
    read.filter(|&axis| count(axis).is_some_and(|count| count >= COARSE_MIN_GROUPS))
        .max()
        .unwrap_or(0)
}

fn offered_items(assumptions: &Assumptions) -> Option<u128> {
    let offered = assumptions.offered();
    let sizes = SIZE_WORDS.iter().map(|&offset| offered.known_word(offset).map(u128::from));
    sizes.product::<Option<u128>>().filter(|_| offered.narrow)
}

fn barriers(module: &Module) -> Vec<Value> {
    module.calls_to(BARRIER)
}

/// Keeps a group from the local memory that the one before still uses.
fn separate_groups(module: &Module, builder: &Builder) {
    if !barriers(module).is_empty() {
        suspend::call(module, builder, BARRIER, Type::void(), &[]);
    }
}

/// Roughly how many machine instructions it becomes.
fn length_of(instruction: Value) -> usize {
    match instruction.opcode() {
        Some(Opcode::LLVMFreeze) => 0,
        Some(Opcode::LLVMFDiv) if !instruction.operand(1).is_constant() => DIVISION_LENGTH,
        _ => 1,
    }
}

/// Whether the instruction means the same in a block that runs other groups too.
fn can_repeat(instruction: Value) -> bool {
    match instruction.opcode() {
        Some(Opcode::LLVMAlloca) => false,
        Some(Opcode::LLVMCall) => instruction.callee().is_some_and(|callee| {
            let is_solitary = callee.is_intrinsic() && !callee.has_attribute("convergent");
            // Only the library's mathematical helpers are left with a body.
            is_solitary || !callee.is_declaration() || instruction.is_call_to(&[BARRIER, LOOP])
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
