//! Kernel launches: the arguments' addresses, and what they let a kernel reach.

use std::ops::Range;
use std::sync::Arc;

use ferrule_binary::check::Bounds;
use ferrule_binary::code::Variant;
use ferrule_binary::program::{Access as ImageAccess, ArgInfo, ArgKind, KernelInfo};
use smallvec::SmallVec;
use zerocopy::IntoBytes;

use super::{Command, NdRange};
use crate::cl::*;
use crate::device::{Launch, LaunchBlock, LocalBytes, Op};
use crate::device_enqueue::Blocks;
use crate::kernel::{Arguments, Binding, Kernel};
use crate::memory::{Access, Memory};
use crate::queue::Queue;
use crate::trace::{self, TracedLaunch};
use crate::{Result, bail, check, ensure, error};

impl Arguments {
    pub(super) fn check_all_set(&self, info: &KernelInfo) -> Result<()> {
        match self.bindings.iter().position(|binding| matches!(binding, Binding::Unset)) {
            Some(index) => {
                bail!(CL_INVALID_KERNEL_ARGS, "argument {index} of {} is not set", info.name)
            }
            None => Ok(()),
        }
    }
}

/// What the arguments let a kernel reach.
#[derive(Default)]
struct Footprint {
    ranges: SmallVec<[Range<u64>; 8]>,
    unknown: bool,
    /// The bits that are set in any pointer.
    address_bits: u64,
    local_bytes: LocalBytes,
}

impl Footprint {
    fn is_narrow(&self) -> bool {
        !self.unknown
            && self.ranges.iter().all(|range| range.end - range.start < Variant::NARROW_LIMIT)
    }

    fn is_disjoint(&mut self) -> bool {
        self.ranges.sort_unstable_by_key(|range| range.start);
        !self.unknown && self.ranges.windows(2).all(|pair| pair[0].end <= pair[1].start)
    }
}

impl Command {
    /// # Safety
    /// The arguments are `kernel`'s. With them and this range, it touches only memory that stays valid
    /// until the command has ended, and has no other undefined behaviour.
    pub unsafe fn launch(
        queue: &Queue,
        kind: u32,
        kernel: &Kernel,
        arguments: &Arguments,
        range: &NdRange,
    ) -> Result<Self> {
        queue.check_context(kernel.context(), "kernel")?;
        let loaded = kernel.loaded(queue.member())?;
        let (info, device) = (loaded.info(), queue.device().info());
        arguments.check_all_set(info)?;
        let mut command = Self::new(kind);
        if range.is_empty() {
            return Ok(command);
        }
        let local = range.check(device, info, &*loaded.kernel)?;

        let mut block = arguments.block.clone();
        let mut footprint = Footprint::default();
        for (arg, binding) in info.args.iter().zip(&arguments.bindings) {
            let bounds = command.bind(queue, arg, binding, &mut block, &mut footprint)?;
            if device.checks_kernels {
                block.append_bounds(bounds);
            }
        }
        for &address in &arguments.device_pointers {
            command.reaches(queue, address);
        }
        let (needed, most) = (
            footprint.local_bytes.needed.saturating_add(info.static_local_bytes),
            device.local_memory,
        );
        ensure!(
            needed <= most,
            CL_OUT_OF_RESOURCES,
            "the kernel needs {needed} of {most} local bytes"
        );
        command.keeps(loaded.clone());

        *block.header_mut() = range.header(loaded, local, footprint.local_bytes.taken);
        let blocks = info.enqueues.then(|| Blocks::new(kernel, queue.member())).transpose()?;
        let traced =
            trace::is_on().then(|| Arc::new(TracedLaunch::new(&info.name, block.header())));
        traced.iter().for_each(|traced| command.keeps(traced.clone()));
        let launch = Launch {
            kernel: loaded.kernel.clone(),
            block,
            groups: [1; 3],
            narrow: range.is_narrow()
                && footprint.is_narrow()
                && queue.context.blocks.are_all_narrow(),
            disjoint: !arguments.indirect && footprint.is_disjoint(),
            aligned: footprint.address_bits.is_multiple_of(Variant::ALIGN),
            blocks,
            traced,
        };
        launch.split(device.max_groups, |piece| command.ops.push(Op::Launch(piece)))?;
        if info.uses_printf && !device.prints_directly {
            command.prints_on_host(&loaded.executable);
        }
        Ok(command)
    }

    fn bind(
        &mut self,
        queue: &Queue,
        arg: &ArgInfo,
        binding: &Binding,
        block: &mut LaunchBlock,
        footprint: &mut Footprint,
    ) -> Result<Bounds> {
        Ok(match binding {
            Binding::Unset | Binding::Inline => Bounds::default(),
            Binding::Local(size) => {
                block.place_local(arg, *size, queue.device().info(), &mut footprint.local_bytes);
                Bounds { offset: 0, size: *size }
            }
            Binding::Memory(memory) => {
                let memory = memory.upgrade().ok_or_else(|| {
                    error!(CL_INVALID_KERNEL_ARGS, "the argument {} has been released", arg.name)
                })?;
                let address = memory.address(queue.member())?;
                match memory.image() {
                    Some(image) => {
                        image.check_format(queue.device())?;
                        block.write(arg.offset, image.descriptor(address).as_bytes());
                    }
                    None => block.write(arg.offset, address.as_bytes()),
                }
                footprint.address_bits |= address;
                footprint.ranges.push(address..address + memory.size as u64);
                let (size, access) = (memory.size, kernel_access(arg, &memory));
                self.uses(memory, 0..size, access);
                Bounds { offset: 0, size: size as u64 }
            }
            Binding::Pointer(address) => {
                block.write(arg.offset, address.as_bytes());
                let range = self.reaches(queue, *address);
                footprint.address_bits |= address;
                footprint.unknown |= range.is_none();
                footprint.ranges.extend(range.clone());
                match range {
                    Some(Range { start, end }) => {
                        Bounds { offset: address - start, size: end - start }
                    }
                    None if check::is_on() => check::allocations::bounds_at(*address),
                    None => Bounds::UNKNOWN,
                }
            }
        })
    }

    /// Keeps the allocation that a pointer lies in, if it is one of the context's.
    fn reaches(&mut self, queue: &Queue, address: u64) -> Option<Range<u64>> {
        if let Some(block) = queue.context.blocks.find(address) {
            let range = block.range();
            self.keeps(block);
            return Some(range);
        }
        let buffer = queue.context.addressed.find(queue.member(), address)?;
        let (start, size) = (buffer.address(queue.member()).ok()?, buffer.size);
        self.uses(buffer, 0..size, Access::Write);
        Some(start..start + size as u64)
    }
}

/// `const` can be cast away, so only what the specification forbids to write counts as read-only.
fn kernel_access(arg: &ArgInfo, memory: &Arc<Memory>) -> Access {
    let read_only = memory.flags & (CL_MEM_READ_ONLY | CL_MEM_IMMUTABLE_EXT) != 0
        || matches!(arg.kind, ArgKind::Constant | ArgKind::Image(_, ImageAccess::ReadOnly));
    if read_only { Access::Read } else { Access::Write }
}
