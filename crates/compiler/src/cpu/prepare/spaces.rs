//! Tells which memory a generic pointer names: by the type that it was cast from where that shows,
//! and else by its address. That may be any thread's, since groups can share pointers.
//!
//! ```text
//! to_local(c ? (int*)local_p : (int*)global_p) != 0    =>    c
//! to_local(*loaded) != 0                               =>    memory_at(*loaded) == Local
//! ```
//!
//! Needs no analysis. Linear in the kernel.

use ferrule_binary::code::cpu::{MEMORY_FUNCTION, Memory};
use rustc_hash::FxHashMap;

use crate::analysis::source_of;
use crate::library::{primitive, space};
use crate::llvm::{Builder, IntPredicate, Module, Opcode, Type, Value};

pub fn answer_space_queries(module: &Module, function: Value, block_size: u32) {
    let mut tracer = Tracer { module, function, block_size, known: FxHashMap::default() };
    for (name, memory) in
        [(primitive::IS_LOCAL, Memory::Local), (primitive::IS_PRIVATE, Memory::Private)]
    {
        for call in module.calls_to(name) {
            let found = tracer.memory_of(call.operand(0), call);
            call.replace(Builder::before(call).icmp(IntPredicate::LLVMIntEQ, found, code(memory)));
        }
    }
}

fn code(memory: Memory) -> Value {
    Value::i32(memory as u32)
}

struct Tracer<'a> {
    module: &'a Module,
    function: Value,
    block_size: u32,
    /// The answers for phis and selects, which lie beside them.
    known: FxHashMap<Value, Value>,
}

impl Tracer<'_> {
    /// The [`Memory`] of a pointer, as a value that `user` may use.
    fn memory_of(&mut self, mut pointer: Value, user: Value) -> Value {
        use Opcode::*;
        while pointer.ty().address_space() == space::GENERIC
            && let Some(source) = source_of(pointer)
        {
            pointer = source;
        }
        if let Some(&answer) = self.known.get(&pointer) {
            return answer;
        }
        match (pointer.ty().address_space(), pointer.opcode()) {
            (space::LOCAL, _) => code(Memory::Local),
            (space::PRIVATE, _) => code(Memory::Private),
            (space::GENERIC, Some(LLVMPHI)) => {
                let answer = Builder::before(pointer).phi(Type::i32());
                self.known.insert(pointer, answer);
                // A switch's edges from one block must bring one value.
                let mut by_block = FxHashMap::default();
                for (value, from) in pointer.incoming() {
                    let memory = by_block
                        .entry(from)
                        .or_insert_with(|| self.memory_of(value, from.terminator()));
                    answer.add_incoming(*memory, from);
                }
                answer
            }
            (space::GENERIC, Some(LLVMSelect)) => {
                let [yes, no] = [1, 2].map(|arm| self.memory_of(pointer.operand(arm), pointer));
                let answer = Builder::before(pointer).select(pointer.operand(0), yes, no);
                self.known.insert(pointer, answer);
                answer
            }
            (space::GENERIC, _) => self.look_up(pointer, &Builder::before(user)),
            _ => code(Memory::Global),
        }
    }

    fn look_up(&self, pointer: Value, builder: &Builder) -> Value {
        let [address, block] =
            [pointer, self.function.param(0)].map(|it| builder.pointer_cast(it, Type::i64()));
        let import =
            self.module.declare(MEMORY_FUNCTION, Type::function(Type::i32(), &[Type::i64()]));
        // The optimiser reads struct arguments that never change from the launch block.
        let size = Value::i64(self.block_size.into());
        let in_block = builder.icmp(IntPredicate::LLVMIntULT, builder.sub(address, block), size);
        builder.select(in_block, code(Memory::Private), builder.call(import, &[address]))
    }
}
