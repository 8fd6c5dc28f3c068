//! Defers the atomic updates of a buffer into which a kernel only accumulates, as a histogram does once it
//! is cleared. Each thread sums them in a [`Table`], so that cores do not fight over the buffer's lines.
//!
//! ```text
//! atomic_add(bins + i, x);    =>    if (tags[i % N] == i) sums[i % N] += x; else replace the entry;
//! ```
//!
//! The marks are set on the work-item's code, and [`lower`] follows them once it is vectorised.
//! Needs: roots. Linear in the kernel.

use std::collections::BTreeMap;
use std::mem::offset_of;

use ferrule_binary::code::deferred::{
    Deferred, ENTRIES, MAX_TABLES, Operation, TAG_BIT, Table, address_offset,
};
use rustc_hash::FxHashSet;

use super::atomics::updated;
use crate::analysis::{Root, effects, waits};
use crate::cpu::kernel::Kernel;
use crate::library::{primitive, space};
use crate::llvm::{Block, Builder, IntPredicate, Opcode, Ordering, RmwOp, Type, Value};
use crate::lower::{Lowered, read_block};

/// Metadata on an update that may wait: the number of its table.
pub const DEFERRED: &str = "ferrule.deferred";

fn operation(op: RmwOp) -> Option<Operation> {
    use RmwOp::*;
    Some(match op {
        LLVMAtomicRMWBinOpAdd => Operation::Add,
        LLVMAtomicRMWBinOpSub => Operation::Subtract,
        LLVMAtomicRMWBinOpAnd => Operation::And,
        LLVMAtomicRMWBinOpOr => Operation::Or,
        LLVMAtomicRMWBinOpXor => Operation::Xor,
        LLVMAtomicRMWBinOpMax => Operation::SignedMax,
        LLVMAtomicRMWBinOpMin => Operation::SignedMin,
        LLVMAtomicRMWBinOpUMax => Operation::UnsignedMax,
        LLVMAtomicRMWBinOpUMin => Operation::UnsignedMin,
        _ => return None,
    })
}

/// Marks updates with [`DEFERRED`] if nothing in the kernel could observe them or wait for them.
pub fn mark(kernel: &mut Kernel) {
    let roots = kernel.roots();
    let Kernel { lowered: Lowered { module, function, assumptions, .. }, found, .. } = kernel;
    let offered = assumptions.offered();
    if !offered.narrow
        || !offered.disjoint
        || primitive::any_called(module, &[primitive::FENCE_DEVICE, primitive::FENCE_SYSTEM])
    {
        return;
    }
    let mut buffers: BTreeMap<u32, Vec<Value>> = BTreeMap::new();
    for instruction in function.instructions() {
        let Some(pointer) = effects::address(instruction) else {
            if roots.touched_by(instruction).next().is_some() {
                return;
            }
            continue;
        };
        let is_blind = instruction.is(Opcode::LLVMAtomicRMW)
            && !instruction.is_used()
            && instruction.ordering() == Ordering::LLVMAtomicOrderingMonotonic;
        let is_plain = !instruction.is_atomic() && !instruction.is_volatile();
        match roots.of(pointer) {
            Root::Local | Root::Private => {}
            Root::Program if is_plain => {}
            Root::Argument(offset) if is_blind || is_plain => {
                buffers.entry(offset).or_default().push(instruction);
            }
            _ => return,
        }
    }
    for (argument, accesses) in buffers {
        let kind = |update: &Value| {
            let (operation, bits) = (operation(update.rmw_op())?, update.ty().scalar().bits());
            (update.ty().is_int() && bits >= 32).then_some(Deferred {
                argument,
                operation,
                is_wide: bits == 64,
            })
        };
        let (updates, plain): (Vec<_>, Vec<_>) = accesses.iter().partition(|it| it.is_atomic());
        if let Some(first) = updates.first().and_then(kind)
            && found.deferred.len() < MAX_TABLES
            && updates.iter().all(|update| kind(update) == Some(first))
            && (plain.is_empty()
                || !waits::has_shared_reads(*function) && !may_follow(&updates, &plain))
            && assumptions.disjoint()
        {
            let number = Value::node(&[Value::i64(found.deferred.len() as i64)]);
            updates.iter().for_each(|update| update.set_metadata(DEFERRED, Some(number)));
            found.deferred.push(first);
        }
    }
}

/// Whether a work-item may make one of the `accesses` after one of the `updates`. If not, and only
/// barriers order work-items, an access can meet a pending update only in a race.
fn may_follow(updates: &[Value], accesses: &[Value]) -> bool {
    let accesses: FxHashSet<_> = accesses.iter().collect();
    let (mut pending, mut seen) = (updates.to_vec(), FxHashSet::default());
    while let Some(instruction) = pending.pop() {
        if accesses.contains(&instruction) {
            return true;
        }
        if seen.insert(instruction) {
            match instruction.next() {
                Some(next) => pending.push(next),
                None => pending.extend(instruction.block().successors().map(Block::first_non_phi)),
            }
        }
    }
    false
}

/// Rewrites the marked updates in the kernel's finished function.
pub fn lower(kernel: &Kernel, function: Value) {
    for update in function.instructions() {
        let Some(number) = update.metadata(DEFERRED).and_then(|it| it.operand(0).as_uint()) else {
            continue;
        };
        let builder = Builder::before(function.entry().terminator());
        let read =
            |offset, space| read_block(&builder, function.param(0), offset, Type::ptr(space));
        let tables = read(address_offset(kernel.info.block_size), space::PRIVATE);
        let table =
            builder.offset(tables, Value::i64((number as usize * size_of::<Table>()) as i64));
        defer(update, table, read(kernel.found.deferred[number as usize].argument, space::GLOBAL));
    }
}

fn defer(update: Value, table: Value, buffer: Value) {
    let (builder, rest) = Builder::cut_before(update);
    let (op, ty, operand) = (update.rmw_op(), update.ty(), update.operand(1));
    let field = |offset: usize| builder.offset(table, Value::i64(offset as i64));
    let [pointer, start] =
        [update.operand(0), buffer].map(|it| builder.pointer_cast(it, Type::i64()));
    let offset = builder.sub(pointer, start);
    let index = builder.lshr(offset, Value::i64((ty.bits() / 8).ilog2().into()));
    let index = builder.and(index, Value::i64((ENTRIES - 1).into()));
    let tag = builder.xor(builder.resize_unsigned(offset, Type::i32()), Value::i32(TAG_BIT));
    let [tag_place, value_place] = [0, 1].map(|member| {
        builder.gep(ty.array(2), field(offset_of!(Table, entries)), &[index, Value::i64(member)])
    });
    let old_tag = builder.load(Type::i32(), tag_place);
    let [hit, miss, evict, first_use, install] = [(); 5].map(|()| builder.new_block());
    builder.likely_br(builder.icmp(IntPredicate::LLVMIntEQ, old_tag, tag), hit, miss);

    builder.move_to_end(hit);
    let merging =
        if op == RmwOp::LLVMAtomicRMWBinOpSub { RmwOp::LLVMAtomicRMWBinOpAdd } else { op };
    let merged = updated(&builder, merging, builder.load(ty, value_place), operand);
    builder.store(merged.expect("only updates that merge are marked"), value_place);
    builder.br(rest);

    builder.move_to_end(miss);
    let is_free = builder.icmp(IntPredicate::LLVMIntEQ, old_tag, Value::i32(0));
    builder.cond_br(is_free, first_use, evict);
    builder.move_to_end(evict);
    let element = builder.offset(buffer, builder.xor(old_tag, Value::i32(TAG_BIT)));
    let sum = builder.load(ty, value_place);
    builder.atomic_rmw(op, element, sum, Ordering::LLVMAtomicOrderingMonotonic);
    builder.br(install);
    builder.move_to_end(first_use);
    let count_place = field(offset_of!(Table, used_count));
    let count = builder.load(Type::i32(), count_place);
    let used = builder.gep(Type::i32(), field(offset_of!(Table, used)), &[count]);
    builder.store(builder.resize_unsigned(index, Type::i32()), used);
    builder.store(builder.add(count, Value::i32(1)), count_place);
    builder.br(install);

    builder.move_to_end(install);
    builder.store(tag, tag_place);
    builder.store(operand, value_place);
    builder.br(rest);
    update.replace(ty.poison());
}
