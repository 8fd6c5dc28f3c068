//! `cl_intel_devicelib_assert`: the function that SYCL's `assert` calls is a `printf` of a known format.

use ferrule_binary::printf::ASSERTION_FORMAT;

use crate::llvm::{Builder, Linkage, Module, Type, Value};
use crate::spir;

/// Its parameters are the expression, the file, the line, the function, and the global and local ids.
const FUNCTION: &str = "__devicelib_assert_fail";

/// Does nothing if the program has no need of the function, or its own.
pub fn define(module: &Module) {
    let signature = Type::variadic(Type::i32(), Type::ptr(spir::CONSTANT));
    let Some(function) = module.function(FUNCTION).filter(|it| it.is_declaration()) else { return };
    let params: Vec<_> = function.params().collect();
    let [expression, file, line, caller, ref ids @ ..] = params[..] else { return };
    let printf = module.declare("printf", signature);
    if printf.value_type() != signature || !function.value_type().result().is_void() {
        return;
    }
    printf.set_calling_convention(spir::FUNCTION_CONVENTION);

    let text = Value::c_string(ASSERTION_FORMAT);
    let format = module.add_variable("", text.ty(), spir::CONSTANT);
    format.set_initializer(text);
    format.set_read_only(true);
    format.set_linkage(Linkage::LLVMPrivateLinkage);
    let builder = Builder::at_end(function.append_block());
    builder.call(printf, &[&[format, file, line, caller], ids, &[expression]].concat());
    builder.ret_void();
}
