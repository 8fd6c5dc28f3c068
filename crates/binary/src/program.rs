//! A program after the front end: portable IR and what the API reports about it.

use serde::{Deserialize, Serialize};

use crate::abi::{ImageDescriptor, LaunchHeader};

/// The most bytes in a launch block.
pub const MAX_BLOCK_SIZE: u32 = 32 << 10;

/// The most bytes that a program's variables take together.
pub const MAX_GLOBALS_SIZE: u64 = 1 << 30;

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum ModuleKind {
    Object,
    Library,
    Executable,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Module {
    pub kind: ModuleKind,
    /// LLVM bitcode for `spir64`. Built-ins are declared, not defined.
    #[serde(with = "serde_bytes")]
    pub ir: Vec<u8>,
    /// The IR as it was before printf, blocks and program-scope variables were tied to this release's ABI,
    /// if that changed it.
    #[serde(with = "serde_bytes")]
    pub original_ir: Option<Vec<u8>>,
    /// Empty unless the module is an executable; likewise `globals` and `printf_strings`.
    pub kernels: Vec<KernelInfo>,
    pub globals: Globals,
    /// Formats and string arguments, which printf records name by index.
    pub printf_strings: Vec<Vec<u8>>,
}

impl Module {
    /// An object or a library.
    pub fn unlinked(kind: ModuleKind, ir: Vec<u8>) -> Self {
        let (kernels, globals, printf_strings) = Default::default();
        Self { kind, ir, original_ir: None, kernels, globals, printf_strings }
    }

    /// IR that any later release can link.
    pub fn portable_ir(&self) -> &[u8] {
        self.original_ir.as_ref().unwrap_or(&self.ir)
    }

    pub(crate) fn portable_ir_mut(&mut self) -> &mut Vec<u8> {
        self.original_ir.as_mut().unwrap_or(&mut self.ir)
    }

    /// The kernels that the application can name.
    pub fn named_kernels(&self) -> impl Iterator<Item = &KernelInfo> {
        self.kernels.iter().filter(|kernel| !kernel.is_block)
    }

    /// Whether every offset lies inside what it points into.
    pub fn is_consistent(&self) -> bool {
        let Globals { size, initial, relocations, .. } = &self.globals;
        let initial = initial.len() as u64;
        initial <= *size
            && *size <= MAX_GLOBALS_SIZE
            && relocations.iter().all(|offset| offset.saturating_add(8) <= initial)
            && self.kernels.iter().all(KernelInfo::is_consistent)
    }
}

/// The program-scope variables, which all kernels of a program share on one device.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Globals {
    pub size: u64,
    /// The greatest alignment that a variable asks for.
    pub align: u32,
    /// The first bytes of the block; the rest start as zero.
    #[serde(with = "serde_bytes")]
    pub initial: Vec<u8>,
    /// Offsets of the 64-bit words to which the block's address is added.
    pub relocations: Vec<u64>,
    /// By ascending offset. There is a gap after each, so that the address of its end is no other's.
    pub variables: Vec<Variable>,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Variable {
    pub name: String,
    pub offset: u64,
    pub size: u64,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct KernelInfo {
    pub name: String,
    /// `CL_KERNEL_ATTRIBUTES`.
    pub attributes: String,
    pub args: Vec<ArgInfo>,
    /// Size of the launch block, header included: a multiple of 8.
    pub block_size: u32,
    pub required_local_size: Option<[u32; 3]>,
    pub required_sub_group_size: Option<u32>,
    pub required_sub_group_count: Option<u32>,
    /// Whether the local size must divide the global size.
    pub uniform_groups: bool,
    /// Bytes of `local` variables.
    pub static_local_bytes: u64,
    /// An upper estimate of one work-item's private variables.
    pub private_bytes: u64,
    pub uses_printf: bool,
    /// Whether the kernel holds inline assembly, which not every device takes.
    pub uses_assembly: bool,
    /// Whether it uses the queues and events of device-side enqueue, which not every device has.
    pub enqueues: bool,
    /// Whether it was built with `-g`, or from SPIR-V with source lines.
    pub is_debugged: bool,
    /// Whether it is a [block](crate::enqueue), which only other kernels can launch.
    pub is_block: bool,
}

impl KernelInfo {
    fn is_consistent(&self) -> bool {
        let header = size_of::<LaunchHeader>() as u32;
        let fits = |arg: &ArgInfo| {
            arg.offset >= header
                && arg.offset.saturating_add(arg.size) <= self.block_size
                && arg.kind.fixed_size().is_none_or(|size| size == arg.size)
        };
        (header..=MAX_BLOCK_SIZE).contains(&self.block_size)
            && self.block_size.is_multiple_of(8)
            && self.args.iter().all(fits)
            && self.required_local_size.is_none_or(|size| !size.contains(&0))
    }
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct ArgInfo {
    pub kind: ArgKind,
    /// Where the argument lies in the launch block: aligned as its type is, and to at least 4.
    pub offset: u32,
    /// Its size there.
    pub size: u32,
    pub name: String,
    pub type_name: String,
    pub is_const: bool,
    pub is_restrict: bool,
    pub is_volatile: bool,
}

/// What an argument is, and so what the launch block holds for it.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum ArgKind {
    /// The value's bytes.
    Value,
    /// A 64-bit device address.
    Global,
    /// A 64-bit device address.
    Constant,
    /// A 32-bit offset into the memory that all `local` arguments share.
    Local,
    /// An [`ImageDescriptor`](crate::abi::ImageDescriptor).
    Image(ImageType, Access),
    /// 32 [`sampler`](crate::abi::sampler) bits.
    Sampler,
    /// The 64-bit device address of a [`PipeHeader`](crate::abi::PipeHeader).
    Pipe(Access),
    /// 64 bits that stand for a queue on the device.
    Queue,
}

impl ArgKind {
    /// The bytes in the launch block, for every kind but a value.
    pub fn fixed_size(self) -> Option<u32> {
        match self {
            Self::Value => None,
            Self::Global | Self::Constant | Self::Pipe(_) | Self::Queue => Some(8),
            Self::Local | Self::Sampler => Some(4),
            Self::Image(..) => Some(size_of::<ImageDescriptor>() as u32),
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum ImageType {
    D1,
    D1Array,
    D1Buffer,
    D2,
    D2Array,
    D2Depth,
    D2ArrayDepth,
    D3,
}

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum Access {
    ReadOnly,
    WriteOnly,
    ReadWrite,
}
