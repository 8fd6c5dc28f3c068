//! Keeps the code generator from making loops of its own, which would have neither a poll nor a bound.
//!
//! It does so for a long value that is loaded only to be stored, and to copy a parameter whose address
//! is needed. `expand-long-copies` turns the copy of a struct or an array into calls that `expose-loops` makes
//! visible loops of, and `hide-long-copies` keeps any other long value in registers:
//!
//! ```text
//! store (load [40 x i64] a), b    =>    memcpy(variable, a);  memcpy(b, variable)
//! store (load <16 x i64> a), b    =>    store (freeze (load <16 x i64> a)), b
//! ```
//!
//! Needs: the first pass to run before polls are planned, and the second after all others. Linear in the
//! module.

use rustc_hash::FxHashMap;

use super::thread::Thread;
use crate::analysis::{derivation, launch_block};
use crate::llvm::{Block, Builder, Module, Opcode, Type, Value};
use crate::nvptx::target::LONG_COPY_BYTES;

const WORD: u32 = 8;

fn long_loads(module: &Module) -> Vec<Value> {
    let loads =
        module.functions().flat_map(Value::instructions).filter(|it| it.is(Opcode::LLVMLoad));
    loads.filter(|load| module.layout().size(load.ty()) >= LONG_COPY_BYTES).collect()
}

/// The variable keeps the value, since the source may change between the load and the store.
pub fn expand(module: &Module) {
    for load in long_loads(module).into_iter().filter(|load| !load.ty().is_vector()) {
        let store = match load.users()[..] {
            [store] if store.is(Opcode::LLVMStore) => store,
            _ => continue,
        };
        let (builder, bytes) = (Builder::before(load), module.layout().size(load.ty()));
        let (align, bytes) = (load.align().min(store.align()), Value::i64(bytes as i64));
        let variable = builder.variable(load.ty()).with_align(align);
        builder.memcpy(variable, load.operand(0), bytes, align);
        Builder::before(store).memcpy(store.operand(1), variable, bytes, align);
        [store, load].into_iter().for_each(Value::erase);
    }
}

/// Covers every store of the value, since the code generator may drop all but one.
pub fn hide(module: &Module) {
    for load in long_loads(module) {
        load.set_metadata("noundef", None);
        for store in load.users().into_iter().filter(|user| user.is(Opcode::LLVMStore)) {
            store.set_operand(0, Builder::before(store).freeze(load));
        }
    }
}

/// Whether more is done with a pointer than to load from places behind it.
pub fn needs_address(pointer: Value) -> bool {
    pointer.users().into_iter().any(|user| match user.opcode() {
        Some(Opcode::LLVMGetElementPtr) => needs_address(user),
        opcode => opcode != Some(Opcode::LLVMLoad),
    })
}

/// A kernel's parameter has no address that a thread could keep. So this moves the loads at fixed offsets
/// to the entry block, and gives any other use a private copy. Returns the block that follows the entry.
pub fn read_parameter_early(thread: &Thread, function: Value, body: Block) -> Block {
    let (entry, parameter) = (function.entry(), function.param(0));
    let early = Builder::before(entry.terminator());
    let mut pointers = launch_block::fixed_pointers(function, thread.module.layout());
    pointers.retain(|&(pointer, _)| !derivation(pointer).any(Value::is_cast));
    // The order of uses is not that of the instructions, and differs in a module that was read back.
    let mut moved: FxHashMap<_, _> =
        pointers.iter().map(|&(pointer, _)| (pointer, derivation(pointer).count())).collect();
    let mut others = Vec::new();
    for (pointer, offset) in pointers {
        for user in pointer.users() {
            if user.is(Opcode::LLVMLoad) {
                moved.insert(user, usize::MAX);
            } else if !moved.contains_key(&user) {
                others.push((user, pointer, offset));
            }
        }
    }
    let mut moving: Vec<_> =
        function.instructions().into_iter().filter(|it| moved.contains_key(it)).collect();
    moving.sort_by_key(|it| moved[it]);
    moving.into_iter().for_each(|instruction| early.take(instruction));
    if others.is_empty() {
        return body;
    }

    let start = thread.new_block();
    entry.set_successor(0, start);
    thread.move_to_end(start);
    let copy = thread.variable(Type::i8().array(thread.trailer.into())).with_align(WORD);
    let words = [0, 1, thread.trailer / WORD].map(Value::i32);
    thread.counted_loop(words, (thread.trailer / WORD).into(), |word| {
        let [from, to] = [parameter, copy].map(|base| thread.step(base, word, Value::i32(WORD)));
        thread.store(thread.load(Type::i64(), from), to);
    });
    thread.br(body);
    let order: FxHashMap<_, _> = function.instructions().into_iter().zip(0..).collect();
    others.sort_by_key(|&(user, _, offset)| (order[&user], offset));
    let late = Builder::before(thread.block().terminator());
    for (user, pointer, offset) in others {
        let place = late.offset(copy, Value::i64(offset));
        let operands = (0..).zip(user.operands().collect::<Vec<_>>());
        operands.filter(|it| it.1 == pointer).for_each(|(index, _)| user.set_operand(index, place));
    }
    start
}
