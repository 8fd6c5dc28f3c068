//! The front end turns every register constraint into `r`. Here each gets its operand's class back.

use llvm_sys::core::*;

use crate::llvm::{Module, Opcode, Type, Value, ffi};

pub fn restore_constraints(module: &Module) {
    let instructions = module.functions().flat_map(Value::instructions);
    for call in instructions.filter(|instruction| instruction.is(Opcode::LLVMCall)) {
        let Some(text) = call.assembly() else { continue };
        let (assembly, mut length) = (ffi!(LLVMGetCalledValue(call.0)), 0);
        let start = ffi!(LLVMGetInlineAsmConstraintString(assembly, &mut length));
        let constraints =
            String::from_utf8_lossy(ffi!(std::slice::from_raw_parts(start.cast(), length)));

        let outputs = if call.ty().is_struct() { call.ty().fields() } else { vec![call.ty()] };
        let (mut outputs, mut inputs) = (outputs.into_iter(), call.args().map(Value::ty));
        let restore = |constraint: &str| {
            let is_result = constraint.starts_with('=') && !constraint.contains('*');
            let ty = if is_result { outputs.next() } else { inputs.next() };
            match (constraint.strip_suffix('r'), ty) {
                (Some(prefix), Some(ty)) => format!("{prefix}{}", register_class(module, ty)),
                _ => constraint.into(),
            }
        };
        let constraints = constraints.split(',').map(restore).collect::<Vec<_>>().join(",");
        let restored = ffi!(LLVMGetInlineAsm(
            LLVMGetInlineAsmFunctionType(assembly),
            text.as_ptr().cast(),
            text.len(),
            constraints.as_ptr().cast(),
            constraints.len(),
            LLVMGetInlineAsmHasSideEffects(assembly),
            LLVMGetInlineAsmNeedsAlignedStack(assembly),
            LLVMGetInlineAsmDialect(assembly),
            LLVMGetInlineAsmCanUnwind(assembly),
        ));
        call.set_operand(call.operand_count() - 1, Value(restored));
    }
}

/// Registers differ only in their size.
fn register_class(module: &Module, ty: Type) -> char {
    match module.layout().size(ty) {
        1 | 2 => 'h',
        8 => 'l',
        _ => 'r',
    }
}
