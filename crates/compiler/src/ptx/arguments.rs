//! Marks what is known of the memory that arguments point to.
//!
//! Aligned neighbours are loaded and stored together. Loads from memory that no work-item writes go
//! through the non-coherent cache, and the assembler may move them across stores and barriers.

use ferrule_binary::code::Variant;
use ferrule_binary::program::{Access, ArgKind, KernelInfo};
use rustc_hash::FxHashSet;

use crate::llvm::{Module, Opcode, Value};
use crate::lower::{Assumptions, may_keep_pointers, space};

pub fn mark(module: &Module, function: Value, info: &KernelInfo, assumptions: &mut Assumptions) {
    let is_closed = !may_keep_pointers(module);
    let sources = block_loads(module, function);
    for arg in &info.args {
        let pointers = sources.iter().filter(|(offset, _)| *offset == i64::from(arg.offset));
        let pointers: Vec<_> = pointers.map(|&(_, load)| load).collect();
        if pointers.iter().any(|pointer| !pointer.ty().is_ptr()) {
            continue;
        }
        match arg.kind {
            ArgKind::Image(..) => pointers.iter().for_each(|&pixels| align_pixels(module, pixels)),
            ArgKind::Global | ArgKind::Constant if assumptions.aligned() => {
                let align = Value::node(&[Value::i64(Variant::ALIGN as i64)]);
                pointers.iter().for_each(|pointer| pointer.set_metadata("align", Some(align)));
            }
            _ => {}
        }
        let Some(loads) = only_loads(pointers).filter(|loads| !loads.is_empty()) else { continue };
        let is_fixed = match arg.kind {
            ArgKind::Constant | ArgKind::Image(_, Access::ReadOnly) => true,
            ArgKind::Global => arg.is_restrict || (is_closed && assumptions.disjoint()),
            _ => false,
        };
        loads.into_iter().filter(|_| is_fixed).for_each(mark_invariant);
    }
    for load in module.functions().flat_map(Value::instructions) {
        if is_plain_load(load) && load.operand(0).ty().address_space() == space::CONSTANT {
            mark_invariant(load);
        }
    }
}

/// The library allows for pixels in host memory that are not aligned to their size. A GPU has a copy.
fn align_pixels(module: &Module, pointer: Value) {
    for user in pointer.users() {
        let pixel = match user.opcode() {
            Some(Opcode::LLVMLoad) => user,
            Some(Opcode::LLVMStore) => user.operand(0),
            Some(Opcode::LLVMGetElementPtr) => {
                align_pixels(module, user);
                continue;
            }
            _ => continue,
        };
        user.with_align(module.layout().align(pixel.ty()));
    }
}

fn mark_invariant(load: Value) {
    load.set_metadata("invariant.load", Some(Value::node(&[])));
}

fn is_plain_load(instruction: Value) -> bool {
    instruction.is(Opcode::LLVMLoad) && !instruction.is_volatile() && !instruction.is_atomic()
}

/// The loads from the launch block, with their offsets.
fn block_loads(module: &Module, function: Value) -> Vec<(i64, Value)> {
    let (mut pending, mut loads) = (vec![(0, function.param(0))], Vec::new());
    while let Some((offset, pointer)) = pending.pop() {
        for user in pointer.users() {
            match user.opcode() {
                Some(Opcode::LLVMLoad) => loads.push((offset, user)),
                Some(Opcode::LLVMAddrSpaceCast) => pending.push((offset, user)),
                Some(Opcode::LLVMGetElementPtr) => {
                    let (step, terms) = user.gep_terms(module.layout());
                    pending.extend(terms.is_empty().then_some((offset + step, user)));
                }
                _ => {}
            }
        }
    }
    loads
}

/// The loads through nothing but these pointers, unless the pointers serve for more than loading.
fn only_loads(roots: Vec<Value>) -> Option<Vec<Value>> {
    use Opcode::*;
    let mut derived: FxHashSet<Value> = roots.iter().copied().collect();
    let (mut pending, mut loads) = (roots, Vec::new());
    while let Some(pointer) = pending.pop() {
        for user in pointer.users() {
            match user.opcode()? {
                LLVMGetElementPtr | LLVMAddrSpaceCast | LLVMPHI | LLVMSelect | LLVMFreeze => {
                    pending.extend(derived.insert(user).then_some(user));
                }
                LLVMICmp => {}
                _ if is_plain_load(user) => loads.push(user),
                _ => return None,
            }
        }
    }
    let mut merges = derived.iter().filter(|value| value.is(LLVMPHI) || value.is(LLVMSelect));
    let is_foreign = |operand: Value| operand.ty().is_ptr() && !derived.contains(&operand);
    (!merges.any(|merge| merge.operands().any(is_foreign))).then_some(loads)
}
