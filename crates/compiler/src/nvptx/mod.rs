//! The back end for NVIDIA GPUs: from the lowered kernel to PTX, and through NVIDIA's assembler to
//! machine code. One thread runs one work-item, and a warp is a sub-group.
//!
//! `pipeline` lists the passes, `target` says what the GPU can do, and `tuning` holds the thresholds.

mod assemble;
mod legalise;
mod optimise;
mod pipeline;
mod target;
#[cfg(test)]
mod tests;
mod tuning;

use anyhow::{Context as _, Result, ensure};
use ferrule_binary::code::nvidia::NvidiaCode;
use ferrule_binary::code::{Body, Code, Suspension, Variant};
use ferrule_binary::explain::{PassInfo, PassOptions};
use ferrule_binary::program;
use ferrule_binary::protocol::Listing;
use ferrule_hw::Generation;

use self::assemble::{assembler, cubin};
use self::legalise::entry;
use self::pipeline::{BODY, EMIT, Kernel, SURROUND};
use crate::llvm::Module;
use crate::lower::{self, Assumptions, Lowered};
use crate::pipeline::{Runner, list};

/// The entries of the pipeline that follow those of `lower`, in order.
pub fn passes() -> Vec<PassInfo> {
    [BODY, SURROUND, EMIT].into_iter().flat_map(|table| list("nvptx", table)).collect()
}

pub fn generate(
    program: &program::Module,
    index: usize,
    sm: u32,
    variant: &Variant,
) -> Result<Code> {
    assembler::load_meanwhile();
    let runner = Runner::default();
    let mut kernel = prepare(program, index, sm, variant, &runner)?;
    runner.run(EMIT, &mut kernel)?;
    Ok(Code { body: Body::Nvidia(assemble(&kernel, sm)?), assumes: kernel.assumptions.taken() })
}

pub fn explain(
    program: &program::Module,
    index: usize,
    sm: u32,
    variant: &Variant,
    listing: Listing,
    runner: &Runner,
) -> Result<String> {
    let mut kernel = prepare(program, index, sm, variant, runner)?;
    // The code generator changes the module, and may refuse what a reader still wants to see.
    let ir = (listing == Listing::Ir).then(|| kernel.module.to_string());
    if ir.is_none() || *runner.options() != PassOptions::default() {
        runner.run(EMIT, &mut kernel)?;
    }
    Ok(match listing {
        Listing::Report => match runner.time("nvidia-assembler", || assemble(&kernel, sm)) {
            Ok(code) => report(&code),
            Err(error) => format!("PTX was made, but not assembled: {error:#}\n"),
        },
        Listing::Ir | Listing::Assembly => ir.unwrap_or(kernel.ptx),
    })
}

/// Makes a kernel ready for LLVM's code generator.
fn prepare<'a>(
    program: &'a program::Module,
    index: usize,
    sm: u32,
    variant: &'a Variant,
    runner: &Runner,
) -> Result<Kernel<'a>> {
    ensure!(!variant.checked && !variant.debug, "only the CPU runs checked or debugged code");
    let generation = Generation::with_sm(sm);
    let generation =
        generation.with_context(|| format!("sm_{sm} is not a known generation of GPU"))?;
    let machine = target::machine(sm)?;
    let info = program.kernels.get(index).context("the program has no such kernel")?;
    let mut kernel;
    if variant.suspension == Suspension::Resuming {
        let module = Module::from_bitcode(&program.ir)?;
        let function = pipeline::kernel_function(&module)?;
        kernel =
            Kernel::new(info, generation, machine, module, function, Assumptions::new(variant));
    } else {
        let Lowered { module, function, assumptions, .. } =
            lower::kernel(program, index, &target::TRAITS, variant, runner)?;
        kernel = Kernel::new(info, generation, machine, module, function, assumptions);
        runner.run(BODY, &mut kernel)?;
    }
    runner.run(SURROUND, &mut kernel)?;
    Ok(kernel)
}

fn assemble(kernel: &Kernel, sm: u32) -> Result<NvidiaCode> {
    let cubin = assembler::assemble(&kernel.ptx, sm)?;
    Ok(kernel.describe(cubin::read(&cubin, entry::NAME, kernel.generation)?))
}

fn report(code: &NvidiaCode) -> String {
    format!(
        "{} registers, {} bytes of stack, {} bytes of shared memory, {} bytes of code, \
         up to {} groups a block, {}\n",
        code.registers,
        code.stack_bytes,
        code.shared_bytes,
        code.instruction_bytes,
        code.coarse_groups,
        if code.suspendable.is_some() { "polls in long loops" } else { "no long loops" }
    )
}
