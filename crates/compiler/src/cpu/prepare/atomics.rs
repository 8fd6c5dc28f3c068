//! Makes atomics cheap where no other thread can tell.
//!
//! Only one thread sees a group's local memory, so atomics there become plain operations. A kernel that
//! only accumulates into a buffer, as a histogram does once it is cleared, has its updates *deferred*:
//! summed in a small table and applied when the thread's groups are done, so that cores do not fight over
//! the lines.
//!
//! ```text
//! atomic_inc(local_bins + i);     =>    local_bins[i]++;
//! atomic_add(bins + i, x);              if (tags[i % N] == i) sums[i % N] += x; else replace the entry;
//! ```
//!
//! The marks are set on the work-item's code, and [`lower`] follows them once it is vectorised.
//! Needs: roots. Linear in the kernel.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{Root, derivation, effects, waits};
use crate::cpu::kernel::Kernel;
use crate::cpu::tuning::access::DEFERRED_ENTRIES;
use crate::library::{primitive, space};
use crate::llvm::{Block, Builder, IntPredicate, Opcode, Ordering, RmwOp, Type, Value};
use crate::lower::{Lowered, read_block};

/// Metadata on an update that may wait: the place in the launch block of its buffer's address.
pub const DEFERRED: &str = "ferrule.deferred";

/// An offset may be negative, where the argument points into an allocation, but is never the least int.
const TAG_BIT: u32 = 1 << 31;

/// Marks the atomics on local memory, while pointers still show where they come from.
pub fn mark_local(function: Value) {
    for instruction in function.instructions() {
        let Some(pointer) = effects::address(instruction).filter(|_| instruction.is_atomic())
        else {
            continue;
        };
        if let Some(local) = derivation(pointer).find(|&link| is_local(link)) {
            let index = instruction.is(Opcode::LLVMStore).into();
            instruction
                .set_operand(index, Builder::before(instruction).pointer_cast(pointer, local.ty()));
        }
    }
}

fn is_local(pointer: Value) -> bool {
    pointer.ty().address_space() == space::LOCAL
}

/// The operation that merges two updates into one.
fn merging(op: RmwOp) -> Option<RmwOp> {
    use RmwOp::*;
    match op {
        LLVMAtomicRMWBinOpSub => Some(LLVMAtomicRMWBinOpAdd),
        LLVMAtomicRMWBinOpAdd
        | LLVMAtomicRMWBinOpAnd
        | LLVMAtomicRMWBinOpOr
        | LLVMAtomicRMWBinOpXor
        | LLVMAtomicRMWBinOpMax
        | LLVMAtomicRMWBinOpMin
        | LLVMAtomicRMWBinOpUMax
        | LLVMAtomicRMWBinOpUMin => Some(op),
        _ => None,
    }
}

/// Marks updates with [`DEFERRED`] if nothing in the kernel could observe them or wait for them.
pub fn mark_deferred(kernel: &mut Kernel) {
    let roots = kernel.roots();
    let Lowered { module, function, assumptions, .. } = &mut kernel.lowered;
    let offered = assumptions.offered();
    if !offered.narrow
        || !offered.disjoint
        || primitive::any_called(module, &[primitive::FENCE_DEVICE, primitive::FENCE_SYSTEM])
    {
        return;
    }
    let mut buffers: FxHashMap<i64, Vec<Value>> = FxHashMap::default();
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
                buffers.entry(offset.into()).or_default().push(instruction);
            }
            _ => return,
        }
    }
    for (offset, accesses) in buffers {
        let kind = |access: &Value| {
            access.is(Opcode::LLVMAtomicRMW).then(|| (access.rmw_op(), access.ty()))
        };
        let (updates, plain): (Vec<_>, Vec<_>) = accesses.iter().partition(|it| it.is_atomic());
        let first = updates.first().and_then(kind).filter(|(op, _)| merging(*op).is_some());
        if first.is_some()
            && updates.iter().all(|update| kind(update) == first)
            && (plain.is_empty()
                || !waits::has_shared_reads(*function) && !may_follow(&updates, &plain))
            && assumptions.disjoint()
        {
            updates.iter().for_each(|update| {
                update.set_metadata(DEFERRED, Some(Value::node(&[Value::i64(offset)])))
            });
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

/// Rewrites the marked atomics in a kernel's finished function.
pub fn lower(function: Value) {
    let mut tables: FxHashMap<i64, Table> = FxHashMap::default();
    for instruction in function.instructions() {
        let Some(pointer) = effects::address(instruction).filter(|_| instruction.is_atomic())
        else {
            continue;
        };
        if is_local(pointer) {
            make_plain(instruction, pointer);
        } else if let Some(offset) =
            instruction.metadata(DEFERRED).and_then(|node| node.operand(0).as_int())
        {
            tables
                .entry(offset)
                .or_insert_with(|| Table::new(function, offset as u32, instruction))
                .defer(instruction);
        }
    }
}

/// The updates to one buffer that are still to be applied.
struct Table {
    buffer: Value,
    op: RmwOp,
    ty: Type,
    /// For each entry, the byte offset of its element with [`TAG_BIT`] flipped, or 0.
    tags: Value,
    values: Value,
    /// The entries that are in use, and their number.
    used: Value,
    used_count: Value,
}

impl Table {
    /// Clears the table at the function's start, and applies it at each return.
    fn new(function: Value, offset: u32, update: Value) -> Self {
        let builder = Builder::before(function.entry().terminator());
        let array = |ty: Type| builder.variable(ty.array(DEFERRED_ENTRIES.into()));
        let table = Self {
            buffer: read_block(&builder, function.param(0), offset, Type::ptr(space::GLOBAL)),
            op: update.rmw_op(),
            ty: update.ty(),
            tags: array(Type::i32()).with_align(64),
            values: array(update.ty()),
            used: array(Type::i32()),
            used_count: builder.variable(Type::i32()),
        };
        let clear = [
            table.tags,
            Type::i8().zero(),
            Value::i64(4 * i64::from(DEFERRED_ENTRIES)),
            Value::bool(false),
        ];
        builder.intrinsic("memset", &[Type::ptr(0), Type::i64()], &clear);
        builder.store(Value::i32(0), table.used_count);

        for exit in function
            .instructions()
            .into_iter()
            .filter(|instruction| instruction.is(Opcode::LLVMRet))
        {
            builder.move_to_end(exit.block());
            exit.erase();
            let count = builder.load(Type::i32(), table.used_count);
            let [apply, done] = [(); 2].map(|()| builder.new_block());
            builder.cond_br(
                builder.icmp(IntPredicate::LLVMIntNE, count, Value::i32(0)),
                apply,
                done,
            );
            builder.move_to_end(apply);
            builder.count(Value::i32(0), count, 1, |index| {
                table.apply(
                    &builder,
                    builder.load(Type::i32(), builder.gep(Type::i32(), table.used, &[index])),
                );
            });
            builder.br(done);
            Builder::at_end(done).ret_void();
        }
        table
    }

    fn apply(&self, builder: &Builder, entry: Value) {
        let tag = builder.load(Type::i32(), builder.gep(Type::i32(), self.tags, &[entry]));
        let element = builder.offset(self.buffer, builder.xor(tag, Value::i32(TAG_BIT)));
        let value = builder.load(self.ty, builder.gep(self.ty, self.values, &[entry]));
        builder.atomic_rmw(self.op, element, value, Ordering::LLVMAtomicOrderingMonotonic);
    }

    fn defer(&self, update: Value) {
        let ((builder, rest), operand) = (Builder::cut_before(update), update.operand(1));
        let [pointer, buffer] = [update.operand(0), self.buffer]
            .map(|pointer| builder.pointer_cast(pointer, Type::i64()));
        let offset = builder.sub(pointer, buffer);
        let index = builder.lshr(offset, Value::i64((self.ty.bits() / 8).ilog2().into()));
        let entry = builder.and(index, Value::i64((DEFERRED_ENTRIES - 1).into()));
        let tag = builder.xor(builder.resize_unsigned(offset, Type::i32()), Value::i32(TAG_BIT));
        let (tag_place, value_place) = (
            builder.gep(Type::i32(), self.tags, &[entry]),
            builder.gep(self.ty, self.values, &[entry]),
        );
        let old_tag = builder.load(Type::i32(), tag_place);
        let [hit, miss, evict, first_use, install] = [(); 5].map(|()| builder.new_block());
        builder.likely_br(builder.icmp(IntPredicate::LLVMIntEQ, old_tag, tag), hit, miss);

        builder.move_to_end(hit);
        let merged = merging(self.op)
            .and_then(|op| updated(&builder, op, builder.load(self.ty, value_place), operand));
        builder.store(merged.expect("only updates that merge are marked"), value_place);
        builder.br(rest);

        builder.move_to_end(miss);
        builder.cond_br(
            builder.icmp(IntPredicate::LLVMIntEQ, old_tag, Value::i32(0)),
            first_use,
            evict,
        );
        builder.move_to_end(evict);
        self.apply(&builder, entry);
        builder.br(install);
        builder.move_to_end(first_use);
        let count = builder.load(Type::i32(), self.used_count);
        builder.store(
            builder.resize_unsigned(entry, Type::i32()),
            builder.gep(Type::i32(), self.used, &[count]),
        );
        builder.store(builder.add(count, Value::i32(1)), self.used_count);
        builder.br(install);

        builder.move_to_end(install);
        builder.store(tag, tag_place);
        builder.store(operand, value_place);
        builder.br(rest);
        update.replace(update.ty().poison());
    }
}

fn make_plain(instruction: Value, pointer: Value) {
    let builder = Builder::before(instruction);
    match instruction.opcode() {
        Some(Opcode::LLVMAtomicRMW) => {
            let old = builder.load(instruction.ty(), pointer);
            if let Some(new) = updated(&builder, instruction.rmw_op(), old, instruction.operand(1))
            {
                builder.store(new, pointer);
                instruction.replace(old);
            }
        }
        Some(Opcode::LLVMAtomicCmpXchg) => {
            let old = builder.load(instruction.operand(1).ty(), pointer);
            let matches = builder.icmp(IntPredicate::LLVMIntEQ, old, instruction.operand(1));
            builder.store(builder.select(matches, instruction.operand(2), old), pointer);
            instruction.replace(builder.insert_value(
                builder.insert_value(instruction.ty().poison(), old, 0),
                matches,
                1,
            ));
        }
        _ => instruction.make_non_atomic(),
    }
}

fn updated(builder: &Builder, op: RmwOp, old: Value, operand: Value) -> Option<Value> {
    use RmwOp::*;
    let binary = |opcode| builder.binary(opcode, old, operand);
    let intrinsic = |name| builder.intrinsic(name, &[old.ty()], &[old, operand]);
    Some(match op {
        LLVMAtomicRMWBinOpXchg => operand,
        LLVMAtomicRMWBinOpAdd => binary(Opcode::LLVMAdd),
        LLVMAtomicRMWBinOpSub => binary(Opcode::LLVMSub),
        LLVMAtomicRMWBinOpAnd => binary(Opcode::LLVMAnd),
        LLVMAtomicRMWBinOpOr => binary(Opcode::LLVMOr),
        LLVMAtomicRMWBinOpXor => binary(Opcode::LLVMXor),
        LLVMAtomicRMWBinOpFAdd => binary(Opcode::LLVMFAdd),
        LLVMAtomicRMWBinOpFSub => binary(Opcode::LLVMFSub),
        LLVMAtomicRMWBinOpMax => intrinsic("smax"),
        LLVMAtomicRMWBinOpMin => intrinsic("smin"),
        LLVMAtomicRMWBinOpUMax => intrinsic("umax"),
        LLVMAtomicRMWBinOpUMin => intrinsic("umin"),
        _ => return None,
    })
}
