//! The function that reads a kernel's arguments from the launch block.

use ferrule_binary::abi::{LaunchHeader, MAX_ALIGN};
use ferrule_binary::program::{ArgKind, KernelInfo};

use super::{Assumptions, DYNAMIC_LOCAL, primitive, space};
use crate::llvm::{Builder, Layout, Module, Opcode, Type, Value};

/// All that the runtime promises of the launch block's address.
const BLOCK_ALIGN: u32 = 8;

/// Loads from the launch block.
pub fn read_block(builder: &Builder, block: Value, offset: u32, ty: Type) -> Value {
    let place = builder.gep_in_bounds(Type::i8(), block, &[Value::i64(offset.into())]);
    let load = builder.load(ty, place).with_align(align_at(offset));
    load.set_metadata("invariant.load", Some(Value::node(&[])));
    load
}

/// If a value is an argument as [`read_block`] loads it, its place in the launch block.
pub fn argument_offset(layout: Layout, value: Value) -> Option<u32> {
    let place = Some(value).filter(|load| load.is(Opcode::LLVMLoad))?.operand(0);
    if !place.is(Opcode::LLVMGetElementPtr) || !place.operand(0).is_param() {
        return None;
    }
    let (offset, terms) = place.gep_terms(layout);
    u32::try_from(offset)
        .ok()
        .filter(|&offset| terms.is_empty() && offset >= size_of::<LaunchHeader>() as u32)
}

fn align_at(offset: u32) -> u32 {
    1 << (offset | BLOCK_ALIGN).trailing_zeros()
}

pub fn build(module: &Module, body: Value, info: &KernelInfo) -> Value {
    let signature = Type::function(Type::void(), &[Type::ptr(space::PRIVATE)]);
    let function = module.add_function("__ferrule_kernel", signature);
    function.add_attribute("nounwind");
    function.add_attribute("convergent");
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
                let copy = builder.variable(contents).with_align(MAX_ALIGN);
                builder.memcpy(copy, place(), Value::i64(arg.size.into()), align_at(arg.offset));
                body.remove_param_attribute(index, "byval");
                copy
            }
            (ArgKind::Local, _) => {
                builder.gep_in_bounds(Type::i8(), dynamic_local(module), &[word()])
            }
            (ArgKind::Image(..), _) => builder.pointer_cast(place(), param.ty()),
            (ArgKind::Sampler, _) => builder.cast(Opcode::LLVMIntToPtr, word(), param.ty()),
            _ => read_block(&builder, block, arg.offset, param.ty()),
        });
    }
    builder.call(body, &args);
    builder.ret_void();
    function
}

fn dynamic_local(module: &Module) -> Value {
    module.variables().find(|variable| variable.name() == DYNAMIC_LOCAL).unwrap_or_else(|| {
        module.add_variable(DYNAMIC_LOCAL, Type::i8().array(0), space::LOCAL).with_align(MAX_ALIGN)
    })
}

/// To LLVM, `noalias` also means that no other work-item touches the memory, even across a barrier.
/// So `restrict` is dropped where work-items communicate, and otherwise added to disjoint buffers.
pub fn settle_aliasing(
    module: &Module,
    body: Value,
    info: &KernelInfo,
    assumptions: &mut Assumptions,
) {
    use primitive::*;
    let ordering = [BARRIER, SUB_GROUP_BARRIER, FENCE_GROUP, FENCE_DEVICE, FENCE_SYSTEM];
    if any_called(module, &ordering) {
        for function in module.functions().filter(|function| !function.is_declaration()) {
            if function.name() != "__ferrule_kernel" {
                (0..)
                    .zip(function.params())
                    .for_each(|(index, _)| function.remove_param_attribute(index, "noalias"));
            }
        }
        return;
    }
    // Older programs build locks from atomics alone, and count on the order of the accesses around them.
    let has_atomics = module.functions().flat_map(Value::instructions).any(Value::is_atomic);
    let buffers: Vec<u32> = (0..)
        .zip(&info.args)
        .filter(|(_, arg)| matches!(arg.kind, ArgKind::Global | ArgKind::Constant))
        .map(|(index, _)| index)
        .collect();
    if buffers.len() > 1 && !has_atomics && !may_keep_pointers(module) && assumptions.disjoint() {
        buffers.into_iter().for_each(|index| body.add_param_attribute(index, "noalias", 0));
    }
}

/// Whether a pointer to a buffer may come from an earlier launch, by way of memory or an integer.
pub fn may_keep_pointers(module: &Module) -> bool {
    module.functions().flat_map(Value::instructions).any(|instruction| {
        let shared =
            |ty: Type| ty.is_ptr() && !matches!(ty.address_space(), space::PRIVATE | space::LOCAL);
        match instruction.opcode() {
            Some(Opcode::LLVMIntToPtr) => shared(instruction.ty()),
            Some(Opcode::LLVMLoad) => {
                instruction.ty().is_ptr() && shared(instruction.operand(0).ty())
            }
            _ => false,
        }
    })
}
