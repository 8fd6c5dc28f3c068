//! From source to a program: clang, linking, and what the API reports about the result.

mod assertions;
mod blocks;
mod clang;
mod files;
mod globals;
mod link;
mod options;
mod reflect;
#[cfg(test)]
mod tests;
mod usage;

use std::path::Path;

use anyhow::{Result, anyhow};
use ferrule_binary::include::{Header, MAX_SOURCE_BYTES};
use ferrule_binary::language::Language;
use ferrule_binary::program::{self, ModuleKind};
use ferrule_binary::protocol::{Build, Input, Job, Refusal};

use crate::llvm::{Context, Linkage, Module};
use crate::spir;
use files::{Files, SOURCE};
use options::{CompileOptions, InvalidOptions, LinkOptions};

/// Does a job for a device that has `language`, in a context of its own. Relative paths start at `folder`.
pub fn build(job: &Job, language: &Language, folder: &Path) -> Build {
    let _context = Context::enter();
    let outcome = match job {
        Job::Compile { input, options, link } => CompileOptions::parse(options, language)
            .map(|options| compile(input, &options, *link, folder)),
        Job::Link { modules, options } => LinkOptions::parse(options).map(|options| {
            let joined = join(modules.iter().map(|ir| &ir[..]));
            let kind =
                if options.create_library { ModuleKind::Library } else { ModuleKind::Executable };
            conclude(joined.and_then(|module| finish(&module, kind)), String::new())
        }),
    };
    outcome.unwrap_or_else(|InvalidOptions(why)| Build::refused(Refusal::InvalidOptions, &why))
}

/// Builds an executable from OpenCL C. An error holds the log.
pub fn build_source(source: &str, options: &str) -> Result<program::Module> {
    let input = Input::Source { text: source.as_bytes(), headers: Vec::new().into() };
    let built =
        build(&Job::Compile { input, options, link: true }, &Language::portable(), Path::new(""));
    built.module.map_err(|_| anyhow!(built.log))
}

/// Compiles OpenCL C to unoptimised spir64 IR in the current context. An error holds the log.
pub fn compile_source(source: &str, options: &str) -> Result<Module> {
    let language = Language::portable();
    let options =
        CompileOptions::parse(options, &language).map_err(|invalid| anyhow!(invalid.0))?;
    let (mut files, mut log) =
        (Files::new(SOURCE, source.as_bytes(), &[], Path::new("")), String::new());
    clang::compile(&mut files, &options, &mut log).ok_or_else(|| anyhow!(log))
}

fn compile(input: &Input, options: &CompileOptions, link: bool, folder: &Path) -> Build {
    let kind = if link { ModuleKind::Executable } else { ModuleKind::Object };
    let complete = |module: Module| {
        prepare_object(&module, options);
        finish(&module, kind)
    };
    match input {
        Input::Source { text, headers } => {
            from_source((SOURCE, text), headers, options, folder, complete)
        }
        Input::File { path, text } => from_source((path, text), &[], options, folder, complete),
        Input::Spirv { bytes, constants } => conclude(
            crate::spirv::read(bytes, constants, options.language).and_then(complete),
            String::new(),
        ),
    }
}

fn from_source(
    (name, text): (&str, &[u8]),
    headers: &[Header],
    options: &CompileOptions,
    folder: &Path,
    complete: impl FnOnce(Module) -> Result<program::Module>,
) -> Build {
    if text.len() as u64 > MAX_SOURCE_BYTES {
        let reason = format!("the source is larger than {} MiB", MAX_SOURCE_BYTES >> 20);
        return Build::refused(Refusal::Failed, &reason);
    }
    let (mut files, mut log) = (Files::new(name, text, headers, folder), String::new());
    let built = match clang::compile(&mut files, options, &mut log) {
        Some(module) => conclude(complete(module), log),
        None => Build { module: Err(Refusal::Failed), log, dependencies: Vec::new() },
    };
    Build { dependencies: files.dependencies, ..built }
}

fn prepare_object(module: &Module, options: &CompileOptions) {
    for function in module.functions() {
        // By C99's rules a plain `inline` function needs another definition, which kernels never have.
        if function.linkage() == Linkage::LLVMAvailableExternallyLinkage {
            function.set_linkage(Linkage::LLVMLinkOnceODRLinkage);
        }
        if options.relaxed_math && !function.is_declaration() {
            function.set_string_attribute(spir::RELAXED_MATH, "true");
        }
        if options.is_debugged && !function.is_declaration() {
            function.set_string_attribute(spir::DEBUGGED, "true");
        }
        if let Some(uniform) = options.uniform_groups.filter(|_| spir::is_kernel(function)) {
            function.set_string_attribute(spir::UNIFORM_GROUPS, &uniform.to_string());
        }
        if let Some(registers) = options.max_registers.filter(|_| !function.is_declaration()) {
            function.set_string_attribute(spir::MAX_REGISTERS, &registers.to_string());
        }
    }
}

fn join<'a>(modules: impl Iterator<Item = &'a [u8]>) -> Result<Module> {
    let mut modules = modules.map(Module::from_bitcode);
    let joined = modules.next().unwrap_or_else(|| Err(anyhow!("there is nothing to link")))?;
    for module in modules {
        joined.link(module?)?;
    }
    joined.verify()?;
    Ok(joined)
}

fn finish(module: &Module, kind: ModuleKind) -> Result<program::Module> {
    match kind {
        ModuleKind::Executable => link::executable(module),
        _ => Ok(program::Module::unlinked(kind, module.to_bitcode())),
    }
}

/// Puts an error after the warnings that `log` holds.
fn conclude(module: Result<program::Module>, log: String) -> Build {
    match module {
        Ok(module) => Build { module: Ok(module), log, dependencies: Vec::new() },
        Err(error) => {
            let refused = Build::refused(Refusal::Failed, &format!("{error:#}"));
            Build { log: log + &refused.log, ..refused }
        }
    }
}
