//! `add-prologue`: makes each block find out whether it runs in this launch, and which block of the whole
//! grid it is.
//!
//! ```text
//! body(%ctaid)    =>    if (an earlier launch has halted the stream) return;
//!                       body(abs(%ctaid + first_block))
//! ```
//!
//! With a negative `first_block` the grid runs backwards.
//!
//! A kernel that can be suspended gets its prologue from `add-context-switch`. That also asks for
//! *admission*: a block that comes after the launch's deadline sets its bit in a table and ends. The host then
//! repeats the launch, and those blocks start while its *window* of time is open.
//!
//! Needs: the [`Trailer`] and the [`Control`] words, which the device fills. Linear in the kernel.

use std::mem::offset_of;

use ferrule_binary::code::nvidia::{Control, Trailer};
use rustc_hash::FxHashSet;

use super::copies;
use super::thread::Thread;
use crate::analysis::{derivation, effects};
use crate::library::space;
use crate::llvm::{Block, Builder, Module, Opcode, RmwOp, Type, Value};
use crate::nvptx::target::special_register;

impl Thread<'_> {
    fn control(&self, offset: usize) -> Value {
        self.field(self.trailer_pointer(offset_of!(Trailer, control)), offset)
    }

    fn serial(&self) -> Value {
        self.trailer(offset_of!(Trailer, serial), Type::i64())
    }

    pub fn is_first_thread(&self) -> Value {
        let [x, y, z] = self.registers("tid");
        self.equals(self.or(self.or(x, y), z), Value::i32(0))
    }

    /// Ends the thread if an earlier launch of the stream has work left. The host runs this one again.
    /// A launch that `polls` may have halted the stream itself.
    pub fn exit_if_halted(&self, polls: bool) {
        // Most launches have nothing to check, and so take no jump.
        let [check, after] = [(); 2].map(|()| self.new_block());
        self.likely_br(self.not(self.is_set(self.control(0))), after, check);
        self.move_to_end(check);
        // Only this launch may write the word meanwhile, and then either value gives the same.
        let halted = self.load(Type::i64(), self.control(offset_of!(Control, halted)));
        halted.set_metadata("invariant.load", Some(Value::node(&[])));
        let mut must_exit = self.is_set(halted);
        if polls {
            must_exit = self.and(must_exit, self.not(self.equals(halted, self.serial())));
        }
        self.exit_if(must_exit);
        self.br(after);
        self.move_to_end(after);
    }

    /// Tells later launches, and the host, that this one has work left.
    pub fn halt(&self) {
        self.volatile_store(self.serial(), self.control(offset_of!(Control, halted)));
        self.volatile_store(self.serial(), self.trailer_pointer(offset_of!(Trailer, notice)));
    }

    /// Takes a slot's number. No block starts after one has stopped, so few slots are enough.
    pub fn take_slot(&self) -> Value {
        self.halt();
        self.volatile_store(Value::i64(1), self.control(offset_of!(Control, window_end)));
        self.atomic(
            RmwOp::LLVMAtomicRMWBinOpAdd,
            self.control(offset_of!(Control, saved)),
            Value::i32(1),
        )
    }

    /// The first block that asks opens the window, so a launch gets on however late it starts.
    pub fn is_window_open(&self) -> Value {
        let (now, place) =
            (self.register("globaltimer"), self.control(offset_of!(Control, window_end)));
        let seen = self.volatile_load(Type::i64(), place);
        let opened_by_another = self.value_if(self.not(self.is_set(seen)), || {
            let window = self.trailer(offset_of!(Trailer, window), Type::i32());
            let end = self.add(now, self.resize_unsigned(window, Type::i64()));
            self.compare_exchange(place, Value::i64(0), end)
        });
        let end = self.or(seen, opened_by_another);
        self.or(self.not(self.is_set(end)), self.is_below(now, end))
    }

    /// Ends the block unless it may start. One that comes too late is noted as skipped.
    pub fn exit_unless_admitted(&self) {
        let deadline = self.trailer(offset_of!(Trailer, deadline), Type::i64());
        let is_in_time = self.is_below(self.register("globaltimer"), deadline);
        let is_first = self.is_first_thread();
        let is_repeated = self.value_if(self.and(is_first, self.not(is_in_time)), || {
            let (block, is_repeat) = (self.linear("ctaid"), self.not(self.is_set(deadline)));
            let bits = self.control(Control::BITS_OFFSET as usize);
            let word = self.step(bits, self.lshr(block, Value::i32(5)), Value::i32(4));
            let bit = self.shl(Value::i32(1), self.and(block, Value::i32(31)));
            let was_skipped = self.value_if(is_repeat, || {
                self.is_set(self.and(self.volatile_load(Type::i32(), word), bit))
            });
            let starts = self.value_if(was_skipped, || self.is_window_open());
            self.when(self.or(starts, self.not(is_repeat)), || {
                self.atomic(RmwOp::LLVMAtomicRMWBinOpXor, word, bit);
            });
            let stays = self.and(self.or(was_skipped, self.not(is_repeat)), self.not(starts));
            self.when(stays, || {
                let skipped = self.control(offset_of!(Control, skipped));
                self.when(self.not(self.is_set(self.volatile_load(Type::i32(), skipped))), || {
                    self.volatile_store(Value::i32(1), skipped);
                    self.halt();
                });
            });
            starts
        });
        let is_admitted = self.barrier_any(self.or(self.and(is_first, is_in_time), is_repeated));
        self.exit_if(self.not(is_admitted));
    }

    /// The block's place in the whole grid.
    pub fn block_in_grid(&self) -> [Value; 3] {
        let (own, first) = (self.registers("ctaid"), offset_of!(Trailer, first_block));
        [0, 1, 2].map(|axis| self.add(own[axis], self.trailer(first + 4 * axis, Type::i32())))
    }
}

/// Completes a kernel that never polls. Returns whether its blocks can start from the last one.
pub fn add(module: &Module, function: Value, trailer: u32) -> bool {
    let is_reversible = !module.functions().flat_map(Value::instructions).any(may_communicate);
    let (builder, mut body) = Builder::cut_before(function.entry().first_non_phi());
    let (thread, entry) = (Thread { module, builder, trailer }, function.entry());
    // The code generator expects the variables in the entry block.
    let variables: Vec<_> = body.instructions().filter(|it| it.is(Opcode::LLVMAlloca)).collect();
    variables.into_iter().for_each(|variable| thread.take(variable));
    thread.br(body);
    if copies::needs_address(function.param(0)) {
        body = copies::read_parameter_early(&thread, function, body);
    }
    let id_reads = block_id_reads(function);
    entry.terminator().erase();
    thread.move_to_end(entry);
    let absolute = |id| thread.intrinsic("abs", &[Type::i32()], &[id, Value::bool(true)]);
    let block = thread.block_in_grid().map(|id| if is_reversible { absolute(id) } else { id });
    thread.br(body);
    let (builder, rest) = Builder::cut_before(place_of_check(function, body));
    let thread = Thread { module, builder, trailer };
    thread.exit_if_halted(false);
    thread.br(rest);
    id_reads.into_iter().for_each(|(read, axis)| read.replace(block[axis]));
    is_reversible
}

/// Code that passes data between groups may count on their order, though nothing promises it.
fn may_communicate(instruction: Value) -> bool {
    let is_shared = |pointer: Value| pointer.ty().address_space() != space::LOCAL;
    effects::address(instruction).is_some_and(is_shared) && effects::is_per_item(instruction)
        || instruction.is(Opcode::LLVMCall)
            && instruction.assembly().is_some_and(|text| text.contains(['[', '%']))
}

/// The instruction before which a thread checks for a halted stream. The first loads whose addresses
/// follow from the launch alone go ahead, so that their latency hides the check's.
fn place_of_check(function: Value, body: Block) -> Value {
    // Memory may hold anything while an earlier launch has work left.
    let (mut from_memory, mut place) = (FxHashSet::default(), body.first_non_phi());
    for instruction in body.instructions() {
        let uses_memory = instruction.operands().any(|operand| from_memory.contains(&operand));
        let is_load = instruction.is(Opcode::LLVMLoad);
        let may_go_ahead = match is_load {
            true => !uses_memory && !effects::is_per_item(instruction),
            false => {
                effects::is_computation(instruction) || special_register(instruction).is_some()
            }
        };
        let Some(next) = instruction.next().filter(|_| may_go_ahead) else { break };
        if is_load && derivation(instruction.operand(0)).last() != Some(function.param(0)) {
            place = next;
            from_memory.insert(instruction);
        }
        from_memory.extend(uses_memory.then_some(instruction));
    }
    place
}

/// The instructions that read the block's id, each with its axis.
pub fn block_id_reads(function: Value) -> Vec<(Value, usize)> {
    let read = |call: Value| {
        special_register(call).filter(|read| read.0 == "ctaid").map(|(_, axis)| (call, axis))
    };
    function.instructions().into_iter().filter_map(read).collect()
}
