//! `add-context-switch`: moves a suspended block to a *slot* in video memory, and back.
//!
//! ```text
//! if (is_due()) suspend();    =>    if (clock >= limit) {
//!                                       save the live values;  wait for the block's other threads;
//!                                       copy private and local memory to a slot;  return;
//!                                   }
//! ```
//!
//! The code that resumes blocks is the same kernel with another entry, which copies a slot back and jumps to
//! where each thread stopped. All of a thread's variables and its [`Frame`] become one piece of private memory,
//! and all `local` variables one piece of dynamic shared memory. Both keep their addresses when the block is
//! resumed.
//!
//! Needs: suspension points and liveness. The code grows by the live values of each point.

use std::mem::offset_of;

use anyhow::{Result, ensure};
use ferrule_binary::abi::LaunchHeader;
use ferrule_binary::code::nvidia::{SlotHeader, Suspendable, Trailer};

use super::prologue::block_id_reads;
use super::thread::Thread;
use super::{copies, shared_memory};
use crate::library::space;
use crate::llvm::{Block, Builder, IntPredicate, Module, Opcode, RmwOp, Type, Value};
use crate::suspend::frame::{self, Frame};
use crate::suspend::points::Cause;
use crate::suspend::reconvergence::STOPPED;
use crate::suspend::{self, IS_DUE, MEET};

/// NVPTX's space of a thread's own memory.
const THREAD_SPACE: u32 = 5;
const WORD: u32 = 8;

/// More than a thread's private memory, or a block's local memory, can have.
const MOST_WORDS: u64 = 1 << 16;

/// Two words before the `local` variables, in which the threads that stop count themselves and learn
/// their slot's number.
const COUNT: usize = 0;
const SLOT: usize = 4;

struct Memory {
    private: Value,
    private_bytes: u32,
    scratch: Value,
    local_bytes: u32,
}

/// Completes a kernel that has suspension points: as the code that starts blocks, or as that which
/// resumes them.
pub fn add(module: &Module, function: Value, trailer: u32, resumes: bool) -> Result<Suspendable> {
    let (scratch, local_bytes) = shared_memory::gather(module)?;
    let (builder, body) = Builder::cut_before(function.entry().first_non_phi());
    let thread = Thread { module, builder, trailer };
    thread.br(body);
    let body = copies::read_parameter_early(&thread, function, body);
    let variables = gather_variables(function);
    // The reads of the block's id are about to be replaced. In the entry block, they stay out of the frame.
    let (entry, id_reads) = (function.entry(), block_id_reads(function));
    thread.move_before(entry.terminator());
    id_reads.iter().for_each(|&(read, _)| thread.take(read));
    let frame = Frame::new(function, module.layout());
    entry.terminator().erase();
    thread.move_to_end(entry);

    let (mut end, mut align, mut places) = (frame.bytes, frame::ALIGN, Vec::new());
    for &variable in &variables {
        let count = variable.operand(0).as_uint();
        ensure!(count.is_some(), "a private array has no fixed size");
        places.push(end.next_multiple_of(variable.align().into()));
        end = places[places.len() - 1]
            + module.layout().size(variable.allocated_type()) * count.unwrap_or(0);
        align = align.max(variable.align());
    }
    let private_bytes = u32::try_from(end.next_multiple_of(WORD.into()))?;
    let slot = resumes.then(|| thread.saved_slot());
    let (private, block) = match slot {
        Some(slot) => thread.read_header(slot),
        None => {
            let private = thread.variable(Type::i8().array(private_bytes.into())).with_align(align);
            thread.exit_if_halted(true);
            thread.exit_unless_admitted();
            (private, thread.block_in_grid())
        }
    };
    for (variable, place) in variables.into_iter().zip(places) {
        variable.replace(thread.field(private, place as usize));
    }
    id_reads.into_iter().for_each(|(read, axis)| read.replace(block[axis]));
    let memory = Memory { private, private_bytes, scratch, local_bytes };

    // Blocks that are resumed late leave again at their first poll, so that a launch stays short.
    let mut slice = thread.trailer(offset_of!(Trailer, slice), Type::i32());
    if let Some(slot) = slot {
        thread.load_block(slot, &memory);
        let is_early = thread
            .barrier_any(thread.value_if(thread.is_first_thread(), || thread.is_window_open()));
        slice = thread.select(is_early, slice, Value::i32(0));
    }
    let limit = thread.add(thread.register("globaltimer.lo"), slice);
    for poll in module.calls_to(IS_DUE) {
        let thread = Thread { builder: Builder::before(poll), ..thread };
        let over = thread.sub(thread.register("globaltimer.lo"), limit);
        poll.replace(thread.icmp(IntPredicate::LLVMIntSGE, over, Value::i32(0)));
    }

    let ways_out = Cause::ALL.map(|_| thread.new_block());
    let resumed = frame.save(private, |builder, cause| _ = builder.br(ways_out[cause as usize]));
    if resumes {
        let ended = thread.new_block();
        Builder::at_end(ended).ret_void();
        frame.restore(&thread, private, &resumed, ended);
    } else {
        thread.br(body);
    }
    thread.stop_all_threads(ways_out);
    thread.store_block(block, &memory);
    Ok(Suspendable { private_bytes, local_bytes, ir: Vec::new() })
}

/// Moves all variables to the entry block. Their content must outlast every point.
fn gather_variables(function: Value) -> Vec<Value> {
    let (builder, mut variables) = (Builder::at_start(function.entry()), Vec::new());
    let first = function.entry().instructions().next();
    for instruction in function.instructions() {
        if instruction.is(Opcode::LLVMAlloca) {
            if Some(instruction) != first {
                builder.take(instruction);
            }
            variables.push(instruction);
        } else if instruction.intrinsic().is_some_and(|name| name.starts_with("lifetime.")) {
            instruction.erase();
        }
    }
    variables
}

impl Thread<'_> {
    fn threads(&self) -> Value {
        let [x, y, z] = self.registers("ntid");
        self.mul(self.mul(x, y), z)
    }

    /// Each round takes the slots in the opposite order, so that no block is always the late one.
    fn saved_slot(&self) -> Value {
        let last = self.sub(self.register("nctaid.x"), Value::i32(1));
        self.slot(offset_of!(Trailer, saved_slots), self.sub(last, self.register("ctaid.x")))
    }

    fn slot(&self, slots: usize, number: Value) -> Value {
        let bytes = self.trailer(offset_of!(Trailer, slot_bytes), Type::i64());
        self.step(self.trailer_pointer(slots), number, bytes)
    }

    /// The address of private memory, and the block's place in the grid.
    fn read_header(&self, slot: Value) -> (Value, [Value; 3]) {
        let word = |offset| self.load(Type::i32(), self.field(slot, offset));
        let address =
            self.resize_unsigned(word(offset_of!(SlotHeader, private_address)), Type::i64());
        let private = self.cast(Opcode::LLVMIntToPtr, address, Type::ptr(THREAD_SPACE));
        let block = [0, 4, 8].map(|axis| word(offset_of!(SlotHeader, block) + axis));
        (self.pointer_cast(private, Type::ptr(space::PRIVATE)), block)
    }

    /// A word of the slot's rows of private memory, which its local memory follows.
    fn slot_word(&self, slot: Value, row: Value, column: Value) -> Value {
        let index = self.add(self.mul(row, self.threads()), column);
        self.step(self.field(slot, SlotHeader::ROOM as usize), index, Value::i32(WORD))
    }

    /// Calls `copy` with a word of the block and its place in the slot: for all of this thread's
    /// private memory, and for the share of local memory of thread `rank` of `count`.
    fn each_word(
        &self,
        slot: Value,
        memory: &Memory,
        [rank, count]: [Value; 2],
        copy: impl Fn(Value, Value),
    ) {
        let (rows, word) = (Value::i32(memory.private_bytes / WORD), Value::i32(WORD));
        self.counted_loop([Value::i32(0), Value::i32(1), rows], MOST_WORDS, |row| {
            copy(
                self.step(memory.private, row, word),
                self.slot_word(slot, row, self.linear("tid")),
            );
        });
        let dynamic = self.parameter(offset_of!(LaunchHeader, dynamic_local_bytes), Type::i32());
        let words = self.udiv(self.add(dynamic, Value::i32(memory.local_bytes + WORD - 1)), word);
        let local = self.field(memory.scratch, shared_memory::SCRATCH_BYTES as usize);
        self.counted_loop([rank, count, words], MOST_WORDS, |index| {
            copy(self.step(local, index, word), self.slot_word(slot, rows, index));
        });
    }

    /// A barrier must follow.
    fn load_block(&self, slot: Value, memory: &Memory) {
        self.each_word(slot, memory, [self.linear("tid"), self.threads()], |own, saved| {
            self.store(self.load(Type::i64(), saved), own);
        });
    }

    /// Leaves the builder where each thread of the block has either arrived or ended.
    fn stop_all_threads(&self, [poll, meeting, barrier]: [Block; 3]) {
        self.move_to_end(poll);
        if !self.module.calls_to(MEET).is_empty() {
            suspend::call(self.module, self, MEET, Type::i32(), &[Value::i32(STOPPED)]);
        }
        self.br(meeting);
        self.move_to_end(meeting);
        // When the lanes of a warp wait at different barriers, the GPU runs the code of one for all of
        // them. So this one must fetch its result as the others do, although that is always true.
        let always = self.is_set(self.trailer(offset_of!(Trailer, serial), Type::i64()));
        self.exit_if(self.not(self.barrier_any(always)));
        self.br(barrier);
        self.move_to_end(barrier);
    }

    /// Any threads may have ended, so those that are left first count themselves.
    fn store_block(&self, block: [Value; 3], memory: &Memory) {
        let [count, number] = [COUNT, SLOT].map(|at| self.field(memory.scratch, at));
        self.volatile_store(Value::i32(0), count);
        self.barrier();
        let rank = self.atomic(RmwOp::LLVMAtomicRMWBinOpAdd, count, Value::i32(1));
        let is_leader = self.equals(rank, Value::i32(0));
        self.when(is_leader, || self.volatile_store(self.take_slot(), number));
        self.barrier();
        let [count, number] = [count, number].map(|place| self.volatile_load(Type::i32(), place));
        // The host sees that too many were taken, and fails the command.
        let room = self.trailer(offset_of!(Trailer, slot_count), Type::i64());
        self.exit_if(self.not(self.is_below(self.resize_unsigned(number, Type::i64()), room)));

        let slot = self.slot(offset_of!(Trailer, slots), number);
        self.when(is_leader, || {
            let address = self.pointer_cast(memory.private, Type::ptr(THREAD_SPACE));
            let address =
                self.resize_unsigned(self.pointer_cast(address, Type::i64()), Type::i32());
            self.store(address, self.field(slot, offset_of!(SlotHeader, private_address)));
            for (axis, id) in block.into_iter().enumerate() {
                self.store(id, self.field(slot, offset_of!(SlotHeader, block) + 4 * axis));
            }
        });
        // A frame that names no point is that of a thread that has ended.
        self.counted_loop([rank, count, self.threads()], MOST_WORDS, |column| {
            self.store(Value::i64(0), self.slot_word(slot, Value::i32(0), column));
        });
        self.barrier();
        self.each_word(slot, memory, [rank, count], |own, saved| {
            self.store(self.load(Type::i64(), own), saved);
        });
        self.ret_void();
    }
}
