//! Tells which memory a generic pointer names, by its address.

use crate::llvm::{Builder, IntPredicate, Module, Type, Value};
use crate::lower::{primitive, read_block};
use crate::x86::place::Place;

pub struct MemorySizes {
    pub block: u32,
    pub static_local: u64,
    pub slot: u64,
}

pub fn answer_space_queries(module: &Module, function: Value, sizes: &MemorySizes) {
    let within = |builder: &Builder, call: Value, start: Value, size: Value| {
        let [pointer, start] =
            [call.operand(0), start].map(|pointer| builder.pointer_cast(pointer, Type::i64()));
        builder.icmp(IntPredicate::LLVMIntULT, builder.sub(pointer, start), size)
    };
    for call in module.calls_to(primitive::IS_LOCAL) {
        let builder = Builder::before(call);
        let offset =
            std::mem::offset_of!(ferrule_binary::abi::LaunchHeader, dynamic_local_bytes) as u32;
        let dynamic = builder.resize_unsigned(
            read_block(&builder, function.param(0), offset, Type::i32()),
            Type::i64(),
        );
        let size = builder.add(dynamic, Value::i64(sizes.static_local as i64));
        call.replace(within(&builder, call, Place::Local.call(module, &builder), size));
    }
    for call in module.calls_to(primitive::IS_PRIVATE) {
        let builder = Builder::before(call);
        let size = builder.mul(Place::Slots.call(module, &builder), Value::i64(sizes.slot as i64));
        let in_slots = within(&builder, call, Place::Private.call(module, &builder), size);
        // The optimiser reads struct arguments that never change from the launch block.
        let in_block = within(&builder, call, function.param(0), Value::i64(sizes.block.into()));
        call.replace(builder.or(in_slots, in_block));
    }
}
