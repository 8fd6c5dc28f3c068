//! `make-kernel`: turns the lowered function into a PTX kernel whose one parameter is the launch block.
//!
//! ```text
//! void @__ferrule_kernel(ptr %block)    =>    ptx_kernel void @ferrule_kernel(ptr byval([N x i8]) %block)
//!                                             "nvvm.maxntid"="256"
//! ```
//!
//! The parameter also holds the driver's [`Trailer`]. The bound on threads limits the registers, so that
//! any group of that size can run.
//!
//! Needs: the group's size, if the kernel or the variant gives it. Linear in the number of globals.

use ferrule_binary::abi::MAX_GROUP_SIZE;
use ferrule_binary::code::nvidia::{ENTRY, Trailer};
use ferrule_binary::program::KernelInfo;
use llvm_sys::LLVMCallConv::LLVMPTXKernelCallConv;

use crate::llvm::{Module, Type, Value};
use crate::lower::Assumptions;
use crate::nvptx::target::Gpu;
use crate::spir::MAX_REGISTERS;

pub fn make_kernel(
    module: &Module,
    function: Value,
    info: &KernelInfo,
    gpu: Gpu,
    assumptions: &mut Assumptions,
) {
    // PTX allows few characters in names.
    let globals = module.functions().chain(module.variables());
    let defined: Vec<_> = globals.filter(|global| !global.is_declaration()).collect();
    defined.iter().for_each(|global| global.set_name(""));
    for (index, global) in defined.into_iter().enumerate() {
        global.set_name(&format!("global_{index}"));
    }
    function.set_name(ENTRY);
    function.set_calling_convention(LLVMPTXKernelCallConv as u32);

    // A `readonly` parameter would be addressed in place, which needs more of bank 0 than is set.
    for name in ["readonly", "noalias", "dereferenceable"] {
        function.remove_param_attribute(0, name);
    }
    let with_trailer = u64::from(info.block_size) + size_of::<Trailer>() as u64;
    function.set_param_pointee(0, "byval", Type::i8().array(with_trailer));

    let required = info.required_local_size.map(|size| size.iter().product());
    let threads = required.or_else(|| (0..3).map(|axis| assumptions.local_size(axis)).product());
    let threads = threads.unwrap_or(MAX_GROUP_SIZE);
    let wanted = function.string_attribute(MAX_REGISTERS).and_then(|count| count.parse().ok());
    let most = gpu.max_registers(threads);
    match wanted.filter(|&wanted: &u32| wanted < most) {
        Some(wanted) => function.set_string_attribute("nvvm.maxnreg", &wanted.to_string()),
        None => function.set_string_attribute("nvvm.maxntid", &threads.to_string()),
    }
}
