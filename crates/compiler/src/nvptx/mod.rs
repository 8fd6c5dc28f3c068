//! The back end for NVIDIA GPUs: from the lowered kernel to PTX, and for the direct path through
//! NVIDIA's assembler to machine code. One thread runs one work-item, and a warp is a sub-group.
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

use self::assemble::{assembler, cubin};
use self::pipeline::{BODY, EMIT, Kernel, SURROUND};
pub use self::target::Gpu;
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
    gpu: Gpu,
    variant: &Variant,
) -> Result<Code> {
    if gpu.direct.is_some() {
        assembler::load_meanwhile();
    }
    let runner = Runner::default();
    let mut kernel = prepare(program, index, gpu, variant, &runner)?;
    runner.run(EMIT, &mut kernel)?;
    let body = match gpu.direct {
        Some(_) => Body::Nvidia(assemble(&kernel)?),
        None => Body::Ptx(kernel.ptx_code()),
    };
    Ok(Code { body, assumes: kernel.assumptions.taken() })
}

pub fn explain(
    program: &program::Module,
    index: usize,
    gpu: Gpu,
    variant: &Variant,
    listing: Listing,
    runner: &Runner,
) -> Result<String> {
    let mut kernel = prepare(program, index, gpu, variant, runner)?;
    // The code generator changes the module, and may refuse what a reader still wants to see.
    let ir = (listing == Listing::Ir).then(|| kernel.module.to_string());
    if ir.is_none() || *runner.options() != PassOptions::default() {
        runner.run(EMIT, &mut kernel)?;
    }
    Ok(match listing {
        Listing::Report => match runner.time("nvidia-assembler", || assemble(&kernel)) {
            Ok(code) => report(&code, gpu),
            Err(error) => format!("PTX was made, but not assembled: {error:#}\n"),
        },
        Listing::Ir | Listing::Assembly => ir.unwrap_or(kernel.ptx),
    })
}

/// Makes a kernel ready for LLVM's code generator.
fn prepare<'a>(
    program: &'a program::Module,
    index: usize,
    gpu: Gpu,
    variant: &'a Variant,
    runner: &Runner,
) -> Result<Kernel<'a>> {
    ensure!(!variant.checked && !variant.debug, "only the CPU runs checked or debugged code");
    let machine = target::machine(gpu.ptx)?;
    let info = program.kernels.get(index).context("the program has no such kernel")?;
    let mut kernel;
    if variant.suspension == Suspension::Resuming {
        let module = Module::from_bitcode(&program.ir)?;
        let function = pipeline::kernel_function(&module)?;
        kernel = Kernel::new(info, gpu, machine, module, function, Assumptions::new(variant));
    } else {
        let Lowered { module, function, assumptions, .. } =
            lower::kernel(program, index, &target::TRAITS, variant, runner)?;
        kernel = Kernel::new(info, gpu, machine, module, function, assumptions);
        runner.run(BODY, &mut kernel)?;
    }
    runner.run(SURROUND, &mut kernel)?;
    Ok(kernel)
}

/// For libcuda, the result serves only to tell what the code needs.
fn assemble(kernel: &Kernel) -> Result<NvidiaCode> {
    let cubin = assembler::assemble(&kernel.ptx)?;
    Ok(kernel.describe(cubin::read(&cubin, kernel.gpu.direct)?))
}

fn report(code: &NvidiaCode, gpu: Gpu) -> String {
    let loops = match (gpu.direct, &code.suspendable) {
        (None, _) => "no polls",
        (_, Some(_)) => "polls in long loops",
        (_, None) => "no long loops",
    };
    format!(
        "{} registers, {} bytes of stack, {} bytes of shared memory, {} bytes of code, \
         up to {} groups a block, {loops}\n",
        code.registers,
        code.stack_bytes,
        code.shared_bytes,
        code.instruction_bytes,
        code.grouping.coarseness.groups,
    )
}
