//! `build-entry`: makes the function that reads a kernel's arguments from the launch block.
//!
//! ```text
//! kernel void k(global int* p, int n)    =>    void entry(char* block) { k(block[144], block[152]); }
//! ```
//!
//! A struct is copied to private memory, a `local` argument is an offset into dynamic local memory, and an
//! image is the address of its descriptor in the block.
//!
//! Needs: the layout of the launch block. Linear in the number of arguments.

use ferrule_binary::abi::MAX_ALIGN;
use ferrule_binary::program::{ArgKind, KernelInfo};

use crate::library::{primitive::DYNAMIC_LOCAL, primitive::LAUNCH, space};
use crate::llvm::{Builder, Module, Opcode, Type, Value};
use crate::spir::{FUNCTION_CONVENTION, MAX_REGISTERS};

/// All that the runtime promises of the launch block's address.
const BLOCK_ALIGN: u32 = 8;

/// Loads from the launch block.
pub fn read_block(builder: &Builder, block: Value, offset: u32, ty: Type) -> Value {
    let place = builder.gep_in_bounds(Type::i8(), block, &[Value::i64(offset.into())]);
    let load = builder.load(ty, place).with_align(align_at(offset));
    load.set_metadata("invariant.load", Some(Value::node(&[])));
    load
}

fn align_at(offset: u32) -> u32 {
    1 << (offset | BLOCK_ALIGN).trailing_zeros()
}

pub fn build(module: &Module, body: Value, info: &KernelInfo) -> Value {
    body.set_name("");
    body.set_calling_convention(FUNCTION_CONVENTION);
    let signature = Type::function(Type::void(), &[Type::ptr(space::PRIVATE)]);
    let function = module.add_function("__ferrule_kernel", signature);
    function.add_attribute("nounwind");
    function.add_attribute("convergent");
    function.forbid_library_calls();
    let block_facts = [
        ("noalias", 0),
        ("readonly", 0),
        ("align", BLOCK_ALIGN.into()),
        ("dereferenceable", info.block_size.into()),
    ];
    for (name, value) in block_facts {
        function.add_param_attribute(0, name, value);
    }

    let (builder, block) = (Builder::at_end(function.append_block()), function.param(0));
    let mut args = Vec::new();
    for ((index, arg), param) in (0..).zip(&info.args).zip(body.params()) {
        let place = || builder.gep_in_bounds(Type::i8(), block, &[Value::i64(arg.offset.into())]);
        let word = || {
            builder
                .resize_unsigned(read_block(&builder, block, arg.offset, Type::i32()), Type::i64())
        };
        args.push(match (arg.kind, body.param_pointee(index, "byval")) {
            (ArgKind::Value, Some(contents)) => {
                // Each work-item may change its copy, which has the type's full alignment.
                let copy =
                    builder.variable(contents).with_align(body.param_align(index).max(MAX_ALIGN));
                builder.memcpy(copy, place(), Value::i64(arg.size.into()), align_at(arg.offset));
                body.remove_param_attribute(index, "byval");
                copy
            }
            (ArgKind::Local, _) => {
                builder.gep_in_bounds(Type::i8(), dynamic_local(module), &[word()])
            }
            (ArgKind::Image(..), _) => builder.pointer_cast(place(), param.ty()),
            (ArgKind::Sampler, _) => builder.cast(Opcode::LLVMIntToPtr, word(), param.ty()),
            (ArgKind::Pipe(_) | ArgKind::Queue, _) => {
                let number = read_block(&builder, block, arg.offset, Type::i64());
                builder.cast(Opcode::LLVMIntToPtr, number, param.ty())
            }
            _ => read_block(&builder, block, arg.offset, param.ty()),
        });
    }
    builder.call(body, &args);
    builder.ret_void();
    if let Some(registers) = body.string_attribute(MAX_REGISTERS) {
        function.set_string_attribute(MAX_REGISTERS, &registers);
    }
    function
}

/// Gives the library the launch block, once that is all inlined into `entry`.
pub fn resolve_block(module: &Module, entry: Value) {
    module.calls_to(LAUNCH).into_iter().for_each(|call| call.replace(entry.param(0)));
}

fn dynamic_local(module: &Module) -> Value {
    module.variables().find(|variable| variable.name() == DYNAMIC_LOCAL).unwrap_or_else(|| {
        module.add_variable(DYNAMIC_LOCAL, Type::i8().array(0), space::LOCAL).with_align(MAX_ALIGN)
    })
}
