//! The conventions of `spir64` IR, which source and SPIR-V programs share.

use ferrule_binary::program::{Access, ImageType};

pub use crate::library::mangling::space::*;
use crate::llvm::{Linkage, Type, Value};

pub const TRIPLE: &str = "spir64";
pub const DATA_LAYOUT: &str =
    "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-G1";

/// The calling convention of everything but kernels.
pub const FUNCTION_CONVENTION: u32 = llvm_sys::LLVMCallConv::LLVMSPIRFUNCCallConv as u32;
pub const KERNEL_CONVENTION: u32 = llvm_sys::LLVMCallConv::LLVMSPIRKERNELCallConv as u32;

/// A kernel's attribute: "true" if the local size must divide the global size.
pub const UNIFORM_GROUPS: &str = "uniform-work-group-size";

/// An attribute of the functions that were built with `-cl-fast-relaxed-math`.
pub const RELAXED_MATH: &str = "relaxed-math";

/// An attribute of the functions that were built with `-g`.
pub const DEBUGGED: &str = "debugged";

/// A function's attribute: the number that `-cl-nv-maxrregcount` gave.
pub const MAX_REGISTERS: &str = "max-registers";

/// The metadata of a kernel that describes its arguments, each node with one string for each.
pub const ARGUMENT_COLUMNS: [&str; 5] = [
    "kernel_arg_name",
    "kernel_arg_type",
    "kernel_arg_base_type",
    "kernel_arg_type_qual",
    "kernel_arg_access_qual",
];

/// The metadata of a kernel that requires a number of sub-groups, which only SPIR-V can.
pub const SUB_GROUP_COUNT: &str = "required_num_sub_groups";

/// Before a kernel's name, the function that holds its body and that other kernels call.
pub const KERNEL_BODY_PREFIX: &str = "__clang_ocl_kern_imp_";

pub fn is_kernel(function: Value) -> bool {
    // C++ constructors of program-scope objects run in an internal function of this convention.
    function.calling_convention() == KERNEL_CONVENTION
        && !function.is_declaration()
        && function.linkage() != Linkage::LLVMInternalLinkage
}

/// Whether a kernel is a [block](ferrule_binary::enqueue). No other takes a generic pointer.
pub fn is_block(kernel: Value) -> bool {
    kernel.params().next().is_some_and(|literal| literal.ty() == Type::ptr(GENERIC))
}

const IMAGE_TYPES: [(&str, ImageType); 8] = [
    ("image1d_t", ImageType::D1),
    ("image1d_array_t", ImageType::D1Array),
    ("image1d_buffer_t", ImageType::D1Buffer),
    ("image2d_t", ImageType::D2),
    ("image2d_array_t", ImageType::D2Array),
    ("image2d_depth_t", ImageType::D2Depth),
    ("image2d_array_depth_t", ImageType::D2ArrayDepth),
    ("image3d_t", ImageType::D3),
];

pub fn image_type_named(name: &str) -> Option<ImageType> {
    IMAGE_TYPES.into_iter().find(|image| image.0 == name).map(|image| image.1)
}

pub fn image_type_name(kind: ImageType) -> &'static str {
    IMAGE_TYPES.into_iter().find(|image| image.1 == kind).map_or("", |image| image.0)
}

pub fn access_name(access: Access) -> &'static str {
    match access {
        Access::ReadOnly => "read_only",
        Access::WriteOnly => "write_only",
        Access::ReadWrite => "read_write",
    }
}

pub fn access_named(name: &str) -> Access {
    let mut others = [Access::WriteOnly, Access::ReadWrite].into_iter();
    others.find(|&access| access_name(access) == name).unwrap_or(Access::ReadOnly)
}

/// The OpenCL C name of a scalar or a vector.
pub fn number_type_name(ty: Type, signed: bool) -> String {
    let scalar = ty.scalar();
    let name = match (scalar.is_float(), scalar.bits()) {
        (true, 16) => "half",
        (true, 32) => "float",
        (true, _) => "double",
        (false, 8) => "char",
        (false, 16) => "short",
        (false, 32) => "int",
        (false, _) => "long",
    };
    let sign = if signed || scalar.is_float() { "" } else { "u" };
    let lanes = if ty.is_vector() { ty.lanes().to_string() } else { String::new() };
    format!("{sign}{name}{lanes}")
}
