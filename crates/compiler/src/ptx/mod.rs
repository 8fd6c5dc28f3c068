//! The back end for NVIDIA GPUs: from the lowered kernel to PTX, and through NVIDIA's assembler to
//! machine code. One thread runs one work-item, and a warp is a sub-group.

mod arguments;
mod assembler;
mod atomics;
mod coarsen;
mod convergence;
mod conversions;
mod cubin;
mod divisions;
mod entry;
mod inline_ptx;
mod narrow_stores;
mod primitives;
mod shared;
mod spaces;
mod strides;
#[cfg(test)]
mod tests;

use anyhow::Result;
use ferrule_binary::code::nvidia::NvidiaCode;
use ferrule_binary::code::{Body, Code, Variant};
use ferrule_binary::program;
use ferrule_binary::protocol::Listing;

use crate::llvm::{Effort, Machine, Module, Output};
use crate::lower::{self, Lowered, Traits};

/// The PTX version of driver 570, the oldest that Ferrule supports.
const FEATURES: &str = "+ptx87";
const WARP_SIZE: u32 = 32;

/// Outer loops are unrolled first, which may give the inner ones constant bounds. The assembler
/// unrolls further, and schedules.
const OPTIMISE: &str = "function(infer-address-spaces,instcombine<no-verify-fixpoint>,\
    loop-mssa(licm),loop-unroll<O3;no-partial;no-runtime;no-upperbound>,\
    loop-unroll<O3;upperbound>,sroa,correlated-propagation,gvn,\
    instcombine<no-verify-fixpoint>,simplifycfg,infer-alignment),globaldce";

const UNROLL_REQUESTED: &str = "loop-unroll<O1;no-partial;no-peeling;no-runtime;full-unroll-max=0>,\
    instcombine<no-verify-fixpoint>,simplifycfg";

/// A module that is ready for LLVM's code generator.
struct Prepared {
    module: Module,
    machine: Machine,
    assumes: Variant,
    /// Bytes of `local` variables that were moved into dynamic shared memory.
    moved_local_bytes: u32,
    coarse_groups: u32,
}

fn prepare(
    program: &program::Module,
    index: usize,
    sm: u32,
    variant: &Variant,
) -> Result<Prepared> {
    let machine =
        Machine::new("nvptx64-nvidia-cuda", &format!("sm_{sm}"), FEATURES, Effort::Normal)?;
    let traits = Traits {
        is_gpu: true,
        has_fma: true,
        has_fine_estimates: false,
        sub_group_width: WARP_SIZE,
        machine: None,
    };
    let Lowered { module, function, mut assumptions, .. } =
        lower::kernel(program, index, &traits, variant)?;
    let info = &program.kernels[index];

    arguments::mark(&module, function, info, &mut assumptions);
    let moved_local_bytes = shared::fit(&module)?;
    entry::make_kernel(&module, function, info, &mut assumptions);
    convergence::gather_where_safe(function);
    let module = spaces::convert(&module)?;
    machine.adopt(&module);
    primitives::define(&module);
    inline_ptx::restore_constraints(&module);
    atomics::add_fences(&module);
    module.run_passes(OPTIMISE, Some(&machine))?;
    module.functions().for_each(lower::nan::expand);

    let function = module.function(entry::NAME).expect("the kernel was named");
    if strides::request_unrolling(function) {
        function.run_passes(UNROLL_REQUESTED, Some(&machine))?;
    }
    let coarse_groups = if variant.quick {
        1
    } else {
        coarsen::coarsen(function, info.block_size, &mut assumptions)
    };
    if coarse_groups > 1 {
        module.verify()?;
        function
            .run_passes("early-cse,instcombine<no-verify-fixpoint>,simplifycfg", Some(&machine))?;
    }
    conversions::speed_up(function);
    divisions::speed_up(function);
    lower::nan::protect(function);
    Ok(Prepared { module, machine, assumes: assumptions.taken(), moved_local_bytes, coarse_groups })
}

impl Prepared {
    fn ptx(&self) -> Result<String> {
        Ok(narrow_stores::guard(str::from_utf8(
            &self.machine.emit(&self.module, Output::Assembly)?,
        )?))
    }

    fn assemble(&self, sm: u32) -> Result<NvidiaCode> {
        let mut code = cubin::read(&assembler::assemble(&self.ptx()?, sm)?, entry::NAME)?;
        code.shared_bytes += self.moved_local_bytes;
        Ok(NvidiaCode { coarse_groups: self.coarse_groups, ..code })
    }
}

pub fn generate(
    program: &program::Module,
    index: usize,
    sm: u32,
    variant: &Variant,
) -> Result<Code> {
    assembler::load_meanwhile();
    let prepared = prepare(program, index, sm, variant)?;
    Ok(Code { body: Body::Nvidia(prepared.assemble(sm)?), assumes: prepared.assumes })
}

pub fn explain(
    program: &program::Module,
    index: usize,
    sm: u32,
    variant: &Variant,
    listing: Listing,
) -> Result<String> {
    let prepared = prepare(program, index, sm, variant)?;
    match listing {
        Listing::Ir => Ok(prepared.module.to_string()),
        Listing::Assembly => prepared.ptx(),
        Listing::Report => Ok(match prepared.assemble(sm) {
            Ok(code) => format!(
                "{} registers, {} bytes of stack, {} bytes of shared memory, {} bytes of code, \
                 up to {} groups a block\n",
                code.registers,
                code.stack_bytes,
                code.shared_bytes,
                code.instruction_bytes,
                code.coarse_groups
            ),
            Err(error) => format!("PTX was made, but not assembled: {error:#}\n"),
        }),
    }
}
