//! Kernel objects and their arguments.

use std::sync::{Arc, Weak};

use ferrule_binary::abi::MAX_ALIGN;
use ferrule_binary::program::{Access, ArgInfo, ArgKind, KernelInfo};

use crate::cl::*;
use crate::context::{Context, Member};
use crate::device::LaunchBlock;
use crate::executable::Executable;
use crate::memory::Memory;
use crate::object::{Header, Kind};
use crate::platform::LogicalDevice;
use crate::program::{InstalledExecutable, LoadedKernel, Program, not_built};
use crate::queue::Queue;
use crate::sampler::Sampler;
use crate::sync::{Mutex, MutexGuard};
use crate::{Result, bail, ensure, error, object};

#[repr(C)]
pub struct Kernel {
    header: Header,
    attachment: Attachment,
    /// For each member of the context: its executable, and this kernel's index there.
    per_member: Vec<Option<(Arc<InstalledExecutable>, usize)>>,
    /// The first of those, for what does not depend on the device.
    described_by: (Arc<Executable>, usize),
    arguments: Mutex<Arguments>,
}

object!(Kernel, Kernel, _cl_kernel, CL_INVALID_KERNEL);

/// Keeps a program from being built again.
struct Attachment(Arc<Program>);

impl Drop for Attachment {
    fn drop(&mut self) {
        self.0.detach_kernel();
    }
}

impl Kernel {
    pub fn new(program: &Arc<Program>, name: &[u8]) -> Result<Arc<Self>> {
        let executables = program.attach_kernel();
        let attachment = Attachment(program.clone());
        let built = executables.iter().flatten().count();
        ensure!(built > 0, CL_INVALID_PROGRAM_EXECUTABLE, "the program has not been built");

        let find = |installed: Option<Arc<InstalledExecutable>>| {
            let index = installed.as_ref()?.executable.kernel_index(name)?;
            Some((installed?, index))
        };
        let per_member: Vec<_> = executables.into_iter().map(find).collect();
        let Some((first, index)) = per_member.iter().flatten().next() else {
            bail!(CL_INVALID_KERNEL_NAME, "the program has no kernel '{}'", name.escape_ascii())
        };
        let described_by = (first.executable.clone(), *index);
        let info = &first.executable.module().kernels[*index];
        let agrees = |(other, index): &&(Arc<InstalledExecutable>, usize)| {
            other.executable.module().kernels[*index].args == info.args
        };
        ensure!(
            per_member.iter().flatten().filter(agrees).count() == built,
            CL_INVALID_KERNEL_DEFINITION,
            "kernel '{}' differs between the program's devices",
            info.name
        );
        let (header, arguments) = (Header::new(Kind::Kernel), Mutex::new(Arguments::unset(info)));
        Ok(Arc::new(Self { header, attachment, per_member, described_by, arguments }))
    }

    /// One for each kernel that is the same on all devices.
    pub fn all_in(program: &Arc<Program>) -> Result<Vec<Arc<Self>>> {
        let executable = program.executable()?;
        let names = executable.module().kernels.iter().map(|kernel| kernel.name.as_bytes());
        Ok(names.filter_map(|name| Self::new(program, name).ok()).collect())
    }

    /// `clCloneKernel`.
    pub fn duplicate(&self) -> Result<Arc<Self>> {
        let copy = Self::new(self.program(), self.info().name.as_bytes())?;
        *copy.arguments() = self.arguments().clone();
        Ok(copy)
    }

    pub fn program(&self) -> &Arc<Program> {
        &self.attachment.0
    }

    pub fn context(&self) -> &Arc<Context> {
        &self.program().context
    }

    /// Its name and arguments hold for every device. [`LoadedKernel::info`] has the rest.
    pub fn info(&self) -> &KernelInfo {
        &self.described_by.0.module().kernels[self.described_by.1]
    }

    #[inline]
    pub fn argument_info(&self, index: u32) -> Result<&ArgInfo> {
        let KernelInfo { name, args, .. } = self.info();
        let count = args.len();
        (args.get(index as usize))
            .ok_or_else(|| error!(CL_INVALID_ARG_INDEX, "kernel '{name}' has {count} arguments"))
    }

    #[inline]
    pub fn loaded(&self, member: &Member) -> Result<&Arc<LoadedKernel>> {
        let (installed, index) = self.per_member[member.index].as_ref().ok_or_else(not_built)?;
        installed.loaded(*index, member)
    }

    /// The blocks of the kernel's program, which it may enqueue, at their indices among its kernels.
    pub(crate) fn blocks(&self, member: &Member) -> Result<Vec<Option<Arc<LoadedKernel>>>> {
        let (installed, _) = self.per_member[member.index].as_ref().ok_or_else(not_built)?;
        let load = |(index, info): (usize, &KernelInfo)| {
            info.is_block.then(|| installed.loaded(index, member).cloned()).transpose()
        };
        installed.executable.module().kernels.iter().enumerate().map(load).collect()
    }

    pub fn arguments(&self) -> MutexGuard<'_, Arguments> {
        self.arguments.lock()
    }

    /// The member that a query means, which may leave it out where there is no choice.
    pub fn member(&self, device: Option<&LogicalDevice>) -> Result<&Member> {
        let mut members = self.program().members();
        match device {
            Some(device) => self.context().member(device),
            None if members.len() == 1 => members.next().ok_or_else(not_built),
            None => bail!(CL_INVALID_DEVICE, "the kernel has several devices, and none is named"),
        }
    }
}

/// A kernel's arguments as the application last set them.
#[derive(Clone)]
pub struct Arguments {
    /// Holds the [`Binding::Inline`] arguments.
    pub block: LaunchBlock,
    pub bindings: Vec<Binding>,
    /// Whether the kernel may reach memory that no argument names.
    pub indirect: bool,
    /// Addresses in such buffers, which must be brought to the device.
    pub device_pointers: Vec<u64>,
}

#[derive(Clone)]
pub enum Binding {
    Unset,
    /// A value, a sampler or a null pointer.
    Inline,
    /// The size of a `local` argument.
    Local(u64),
    /// A kernel does not keep its arguments alive.
    Memory(Weak<Memory>),
    /// An address in shared or device memory.
    Pointer(u64),
}

impl Arguments {
    fn unset(info: &KernelInfo) -> Self {
        let bindings = vec![Binding::Unset; info.args.len()];
        Self {
            block: LaunchBlock::zeroed(info.block_size),
            bindings,
            indirect: false,
            device_pointers: Vec::new(),
        }
    }

    /// The argument at `index` of `kernel`, whose arguments these are.
    #[inline]
    pub fn slot<'a>(&'a mut self, kernel: &'a Kernel, index: u32) -> Result<Slot<'a>> {
        let info = kernel.argument_info(index)?;
        let (block, binding) = (&mut self.block, &mut self.bindings[index as usize]);
        Ok(Slot { info, context: kernel.context(), block, binding })
    }

    /// The bytes that the `local` arguments take together.
    pub fn local_bytes(&self) -> u64 {
        self.bindings.iter().fold(0, |end: u64, binding| match binding {
            Binding::Local(size) => {
                let start = end.checked_next_multiple_of(MAX_ALIGN.into());
                start.unwrap_or(u64::MAX).saturating_add(*size)
            }
            _ => end,
        })
    }
}

/// One argument that is about to be set, by the method for its kind.
pub struct Slot<'a> {
    pub info: &'a ArgInfo,
    context: &'a Arc<Context>,
    block: &'a mut LaunchBlock,
    binding: &'a mut Binding,
}

impl Slot<'_> {
    /// `bytes` has the argument's size.
    #[inline]
    pub fn set_value(self, bytes: &[u8]) {
        self.block.write(self.info.offset, bytes);
        *self.binding = Binding::Inline;
    }

    pub fn set_local(self, size: u64) -> Result<()> {
        let allows_empty = ferrule_binary::language::OPENCL_VERSION >= 310;
        ensure!(size > 0 || allows_empty, CL_INVALID_ARG_SIZE, "'{}' needs a size", self.info.name);
        *self.binding = Binding::Local(size);
        Ok(())
    }

    pub fn set_sampler(self, sampler: &Sampler) -> Result<()> {
        self.check_context(&sampler.context)?;
        self.set_value(&sampler.bits().to_le_bytes());
        Ok(())
    }

    pub fn set_queue(self, queue: &Queue) -> Result<()> {
        let is_own = queue.size_on_device.is_some() && Arc::ptr_eq(self.context, &queue.context);
        ensure!(
            is_own,
            CL_INVALID_DEVICE_QUEUE,
            "'{}' takes a queue on a device of the context",
            self.info.name
        );
        self.set_value(&queue.number().to_le_bytes());
        Ok(())
    }

    #[inline]
    pub fn set_memory(self, memory: &Arc<Memory>) -> Result<()> {
        if matches!(self.binding, Binding::Memory(bound) if bound.as_ptr() == Arc::as_ptr(memory)) {
            return Ok(());
        }
        self.check_context(&memory.context)?;
        let ArgInfo { name, type_name, kind, .. } = self.info;
        match (*kind, memory.image()) {
            (ArgKind::Global | ArgKind::Constant, _) if memory.kind() == CL_MEM_OBJECT_BUFFER => {
                let may_write = *kind == ArgKind::Global && !self.info.is_const;
                let is_allowed = !may_write || memory.check_mutable().is_ok();
                ensure!(
                    is_allowed,
                    CL_INVALID_ARG_VALUE,
                    "the buffer is immutable, and '{name}' is not const"
                );
            }
            (ArgKind::Pipe(_), _) if memory.kind() == CL_MEM_OBJECT_PIPE => {}
            (ArgKind::Image(wanted, access), Some(image)) if image.matches(wanted) => {
                let forbidden = match access {
                    Access::ReadOnly => CL_MEM_WRITE_ONLY,
                    Access::WriteOnly => CL_MEM_READ_ONLY | CL_MEM_IMMUTABLE_EXT,
                    Access::ReadWrite => CL_MEM_IMMUTABLE_EXT,
                };
                let is_allowed = memory.flags & forbidden == 0;
                ensure!(
                    is_allowed,
                    CL_INVALID_ARG_VALUE,
                    "the image's flags forbid what '{name}' does"
                );
            }
            _ => bail!(CL_INVALID_MEM_OBJECT, "the object does not suit '{type_name} {name}'"),
        }
        *self.binding = Binding::Memory(Arc::downgrade(memory));
        Ok(())
    }

    #[inline]
    pub fn set_pointer(self, address: u64) -> Result<()> {
        let is_pointer = matches!(self.info.kind, ArgKind::Global | ArgKind::Constant);
        ensure!(is_pointer, CL_INVALID_ARG_VALUE, "'{}' takes no such pointer", self.info.name);
        self.block.write(self.info.offset, &address.to_le_bytes());
        *self.binding = if address == 0 { Binding::Inline } else { Binding::Pointer(address) };
        Ok(())
    }

    fn check_context(&self, context: &Arc<Context>) -> Result<()> {
        let is_same = Arc::ptr_eq(self.context, context);
        ensure!(is_same, CL_INVALID_CONTEXT, "the object belongs to another context");
        Ok(())
    }
}
