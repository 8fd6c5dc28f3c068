//! Ties the blocks that kernels enqueue to their places among the program's kernels.
//!
//! ```text
//! __enqueue_kernel_basic(..., @block_kernel, literal)    =>    __enqueue_kernel_basic(..., 3, literal)
//! ```

use ferrule_binary::enqueue::status;

use crate::llvm::{Builder, IntPredicate, Module, Opcode, Type, Value};
use crate::spir;

/// Whether a built-in needs the host's queues and events.
pub fn needs_host(builtin: &str) -> bool {
    let marks =
        ["__enqueue_", "__get_kernel_", "ocl_clkevent", "get_default_queue", "create_user_event"];
    marks.iter().any(|mark| builtin.contains(mark))
}

/// `kernels` are in the order of the program's list.
pub fn number(module: &Module, kernels: &[Value]) {
    for function in module.functions().filter(|function| !function.is_declaration()) {
        // A literal also names its block's own function, though every call to that is direct.
        let index = kernels.iter().position(|&kernel| kernel == function).unwrap_or(0);
        let is_cast = |user: &Value| user.expression_opcode() == Some(Opcode::LLVMAddrSpaceCast);
        for address in function.users().into_iter().filter(is_cast) {
            let builder = Builder::at_start(function.entry());
            address.replace_uses(builder.cast(
                Opcode::LLVMIntToPtr,
                Value::i64(index as i64),
                address.ty(),
            ));
        }
    }
    let enqueues =
        |name: &String| name.starts_with("__enqueue_") || name.contains("enqueue_marker");
    for name in
        module.functions().filter(|it| it.is_declaration()).map(Value::name).filter(enqueues)
    {
        module.calls_to(&name).into_iter().for_each(hide_reason);
    }
}

/// Only a program that was built with `-g` learns why it could not enqueue.
fn hide_reason(call: Value) {
    let is_debugged = call.block().function().string_attribute(spir::DEBUGGED).is_some();
    let Some(next) = call.next().filter(|_| !is_debugged && call.ty() == Type::i32()) else {
        return;
    };
    let builder = Builder::before(next);
    let reason = builder.copy(call, |operand| operand);
    let has_failed = builder.icmp(IntPredicate::LLVMIntNE, reason, Value::i32(0));
    call.replace(builder.select(has_failed, Value::i32(status::ENQUEUE_FAILURE as u32), reason));
}
