//! Turns linked IR into an executable. Whatever could stop a kernel later is reported here.

use anyhow::{Context as _, Result, ensure};
use ferrule_binary::program::{self, ModuleKind};

use super::usage::Survey;
use super::{assertions, blocks, globals, reflect};
use crate::library;
use crate::llvm::{Linkage, Module, Value};
use crate::spir;

pub fn executable(module: &Module) -> Result<program::Module> {
    module.resolve_aliases();
    assertions::define(module);
    let kernels: Vec<_> =
        module.functions().filter(|&function| spir::is_kernel(function)).collect();
    let kernels: Vec<_> = kernels.into_iter().map(|kernel| merge_body(module, kernel)).collect();
    internalise(module);
    run_constructors(module)?;

    let mut survey = Survey::new(module);
    let mut infos = Vec::new();
    for &kernel in &kernels {
        let mut usage = survey.usage(kernel);
        usage.assembly |= module.has_assembly();
        match reflect::describe(kernel, &usage, module.layout()) {
            Ok(info) => infos.push(info),
            Err(error) => survey.errors.push(format!("kernel '{}': {error}", kernel.name())),
        }
    }
    ensure!(survey.errors.is_empty(), "{}", survey.errors.join("\nerror: "));
    let is_dead = |function: Value| !function.is_declaration() && !survey.reached(function);
    if module.functions().any(is_dead) || module.variables().any(|variable| !variable.is_used()) {
        module.run_passes("globaldce", None)?;
    }

    let mut result = program::Module::unlinked(ModuleKind::Executable, module.to_bitcode());
    let prints = infos.iter().any(|info| info.uses_printf);
    let enqueues = infos.iter().any(|info| info.enqueues);
    result.kernels = infos;
    if enqueues {
        blocks::number(module, &kernels);
    }
    if prints {
        result.printf_strings = library::printf::lower(module)?;
    }
    let variables = globals::select(module);
    if !variables.is_empty() {
        result.globals = globals::move_out(module, &variables)?;
    }
    if prints || enqueues || !variables.is_empty() {
        result.original_ir = Some(std::mem::replace(&mut result.ir, module.to_bitcode()));
    }
    Ok(result)
}

/// Clang wraps each kernel around a function that other kernels can call. Where none does, that
/// function becomes the kernel, which spares each later stage one inlining.
fn merge_body(module: &Module, kernel: Value) -> Value {
    let name = kernel.name();
    let Some(body) = module.function(&format!("{}{name}", spir::KERNEL_BODY_PREFIX)) else {
        return kernel;
    };
    let is_twin = body.value_type() == kernel.value_type()
        && !body.function_metadata("kernel_arg_name").is_empty();
    if !is_twin || kernel.is_used() || body.is_declaration() || body.users().len() != 1 {
        return kernel;
    }
    body.set_calling_convention(spir::KERNEL_CONVENTION);
    body.set_linkage(Linkage::LLVMExternalLinkage);
    body.remove_attribute("alwaysinline");
    if let Some(uniform) = kernel.string_attribute(spir::UNIFORM_GROUPS) {
        body.set_string_attribute(spir::UNIFORM_GROUPS, &uniform);
    }
    kernel.erase();
    body.set_name(&name);
    body
}

/// Leaves only the kernels visible.
fn internalise(module: &Module) {
    for name in ["llvm.used", "llvm.compiler.used", "llvm.global.annotations", "llvm.global_dtors"]
    {
        module.variable(name).into_iter().for_each(Value::erase);
    }
    for global in module.functions().chain(module.variables()) {
        if global.is_function() && spir::is_kernel(global) {
            global.set_linkage(Linkage::LLVMExternalLinkage);
        } else if !global.is_declaration() && global.linkage() != Linkage::LLVMAppendingLinkage {
            global.set_linkage(Linkage::LLVMInternalLinkage);
        }
        global.leave_comdat();
    }
}

/// Evaluates the constructors of C++ objects at program scope, which leaves plain initialisers.
fn run_constructors(module: &Module) -> Result<()> {
    const LIST: &str = "llvm.global_ctors";
    if module.variable(LIST).is_none() {
        return Ok(());
    }
    // Nothing can observe a destructor that runs after the last kernel.
    for registration in module.calls_to("__cxa_atexit") {
        registration.replace(registration.ty().zero());
    }
    module.run_passes(
        "cgscc(inline,function(sroa,instsimplify,infer-address-spaces,simplifycfg)),globalopt",
        None,
    )?;
    let Some(list) = module.variable(LIST) else { return Ok(()) };
    (list.value_type().array_length() == 0).then(|| list.erase()).context(
        "the constructor of a program-scope object cannot be evaluated while the program is built",
    )
}
