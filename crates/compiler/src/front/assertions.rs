//! `cl_intel_devicelib_assert`: the function that SYCL's `assert` calls is a `printf` of a known format.

use ferrule_binary::printf::ASSERTION_FORMAT;

use crate::llvm::{Builder, Linkage, Module, Type, Value};
use crate::spir;

/// Its parameters are the expression, the file, the line, the function, and the global and local ids.
const FUNCTION: &str = "__devicelib_assert_fail";

/// A module may bring a definition of its own, internal or not, which only leaves a note that no runtime
/// reads on a device with this extension.
pub fn define(module: &Module) {
    let is_named = |function: &Value| {
        function.name().trim_start_matches('%').split('.').next() == Some(FUNCTION)
    };
    let functions: Vec<_> = module.functions().filter(is_named).collect();
    functions.into_iter().for_each(|function| replace(module, function));
}

fn replace(module: &Module, given: Value) {
    let signature = Type::variadic(Type::i32(), Type::ptr(spir::CONSTANT));
    let printf = module.declare("printf", signature);
    let is_usual = given.params().count() == 10 && given.value_type().result().is_void();
    if printf.value_type() != signature || !is_usual {
        return;
    }
    let function = module.add_function("", given.value_type());
    function.set_calling_convention(given.calling_convention());
    given.replace(function);
    let params: Vec<_> = function.params().collect();
    let [expression, file, line, caller, ref ids @ ..] = params[..] else { return };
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
