//! Kernel launches: the range's rules, the arguments' addresses, and the pieces that devices run.

use std::ops::Range;
use std::sync::Arc;

use ferrule_binary::abi::{Bounds, LaunchHeader, MAX_ALIGN};
use ferrule_binary::code::Variant;
use ferrule_binary::program::{Access as ImageAccess, ArgInfo, ArgKind, KernelInfo};
use smallvec::SmallVec;
use zerocopy::IntoBytes;

use super::Command;
use crate::cl::*;
use crate::device::{DeviceInfo, DeviceKernel, KernelLimits, Launch, LaunchBlock, Op};
use crate::kernel::{Arguments, Binding, Kernel};
use crate::memory::{Access, Memory};
use crate::queue::Queue;
use crate::{Result, bail, ensure, error};

/// A range that needs more pieces than this would take years.
const MOST_PIECES: u64 = 1 << 14;

/// Unused dimensions have the size 1 and the offset 0.
#[derive(Clone, Copy, Debug)]
pub struct NdRange {
    pub dimensions: u32,
    pub offset: [u64; 3],
    pub global: [u64; 3],
    pub local: Option<[u64; 3]>,
}

impl NdRange {
    pub fn is_empty(&self) -> bool {
        self.global.contains(&0)
    }

    /// The local size that a launch would have.
    pub fn local_size(&self, queue: &Queue, kernel: &Kernel) -> Result<[u32; 3]> {
        queue.check_context(kernel.context(), "kernel")?;
        let loaded = kernel.loaded(queue.member())?;
        kernel.arguments().check_all_set(kernel.info())?;
        ensure!(!self.is_empty(), CL_INVALID_GLOBAL_WORK_SIZE, "the range is empty");
        self.check(queue.device().info(), loaded.info(), &*loaded.kernel)
    }

    /// Returns the local size.
    fn check(
        &self,
        device: &DeviceInfo,
        info: &KernelInfo,
        kernel: &dyn DeviceKernel,
    ) -> Result<[u32; 3]> {
        let Self { offset, global, .. } = *self;
        let ends_fit = (0..3).all(|axis| offset[axis].checked_add(global[axis]).is_some());
        ensure!(ends_fit, CL_INVALID_GLOBAL_OFFSET, "the offset plus the size overflows");
        let items = global.iter().try_fold(1_u64, |items, &size| items.checked_mul(size));
        ensure!(items.is_some(), CL_INVALID_GLOBAL_WORK_SIZE, "{global:?} has too many work-items");

        let required = info.required_local_size.map(|size| size.map(u64::from));
        let Some(local) = self.local.or(required) else {
            return kernel.suggest_local_size(global, info.uniform_groups);
        };
        if let Some(required) = required.filter(|required| *required != local) {
            bail!(CL_INVALID_WORK_GROUP_SIZE, "the kernel requires {required:?}, not {local:?}");
        }
        ensure!(!local.contains(&0), CL_INVALID_WORK_GROUP_SIZE, "the local size has a zero");
        let most = device.max_item_sizes;
        let sides_fit = (0..3).all(|axis| local[axis] <= most[axis].into());
        ensure!(sides_fit, CL_INVALID_WORK_ITEM_SIZE, "the local size {local:?} exceeds {most:?}");
        let KernelLimits { max_group_size: most, sub_group_size, .. } = kernel.limits()?;
        let items = local.iter().product::<u64>();
        if let Some(count) = info.required_sub_group_count {
            let matches = items.div_ceil(sub_group_size.into()) == count.into();
            ensure!(matches, CL_INVALID_WORK_GROUP_SIZE, "the kernel requires {count} sub-groups");
        }
        let fits = items <= most.into();
        ensure!(
            fits,
            CL_INVALID_WORK_GROUP_SIZE,
            "a group of {local:?} has over {most} work-items"
        );
        ensure!(
            !info.uniform_groups || (0..3).all(|axis| global[axis].is_multiple_of(local[axis])),
            CL_INVALID_WORK_GROUP_SIZE,
            "the local size {local:?} does not divide the global size {global:?}"
        );
        Ok(local.map(|size| size as u32))
    }
}

impl Arguments {
    fn check_all_set(&self, info: &KernelInfo) -> Result<()> {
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
    local_bytes: u64,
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
                block.append(bounds);
            }
        }
        for &address in &arguments.device_pointers {
            command.reaches(queue, address);
        }
        let (needed, most) =
            (footprint.local_bytes.saturating_add(info.static_local_bytes), device.local_memory);
        ensure!(
            needed <= most,
            CL_OUT_OF_RESOURCES,
            "the kernel needs {needed} of {most} local bytes"
        );
        command.keeps(loaded.clone());

        *block.header_mut() = LaunchHeader {
            global_offset: range.offset,
            global_size: range.global,
            num_groups: [0, 1, 2].map(|axis| range.global[axis].div_ceil(local[axis].into())),
            first_group: [0; 3],
            local_size: local,
            enqueued_local_size: local,
            work_dim: range.dimensions,
            dynamic_local_bytes: footprint.local_bytes as u32,
            globals: loaded.globals,
            printf_buffer: 0,
        };
        let narrow_ids =
            (0..3).all(|axis| range.offset[axis] + range.global[axis] < Variant::NARROW_LIMIT);
        let launch = Launch {
            kernel: loaded.kernel.clone(),
            block,
            groups: [1; 3],
            narrow: narrow_ids && footprint.is_narrow() && queue.context.blocks.are_all_narrow(),
            disjoint: !arguments.indirect && footprint.is_disjoint(),
            aligned: footprint.address_bits.is_multiple_of(Variant::ALIGN),
        };
        command.push_pieces(launch, device.max_groups)?;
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
                let start = footprint.local_bytes.checked_next_multiple_of(MAX_ALIGN.into());
                let start = start.unwrap_or(u64::MAX);
                block.write(arg.offset, (start as u32).as_bytes());
                footprint.local_bytes = start.saturating_add(*size);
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
                range.map_or(Bounds::UNKNOWN, |range| Bounds {
                    offset: address - range.start,
                    size: range.end - range.start,
                })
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

    /// Splits the range in `launch`'s header into boxes of equal groups.
    fn push_pieces(&mut self, mut launch: Launch, max_groups: [u32; 3]) -> Result<()> {
        let header = *launch.block.header();
        let (global, local) = (header.global_size, header.enqueued_local_size);
        let is_whole = |axis: usize| {
            let groups = header.num_groups[axis];
            groups <= max_groups[axis].into()
                && groups.wrapping_mul(local[axis].into()) == global[axis]
        };
        if (0..3).all(is_whole) {
            launch.groups = header.num_groups.map(|groups| groups as u32);
            self.ops.push(Op::Launch(launch));
            return Ok(());
        }
        let pieces = |axis: usize| header.num_groups[axis].div_ceil(max_groups[axis].into());
        let count = (0..3).fold(1_u64, |count, axis| count.saturating_mul(pieces(axis)));
        ensure!(
            count <= MOST_PIECES,
            CL_INVALID_GLOBAL_WORK_SIZE,
            "{global:?} has too many groups"
        );
        let [xs, ys, zs] = [0, 1, 2].map(|axis| runs(global[axis], local[axis], max_groups[axis]));
        for z in &zs {
            for y in &ys {
                for x in &xs {
                    let mut piece = launch.clone();
                    piece.groups = [x, y, z].map(|run| run.groups);
                    piece.block.header_mut().first_group = [x, y, z].map(|run| run.first);
                    piece.block.header_mut().local_size = [x, y, z].map(|run| run.size);
                    self.ops.push(Op::Launch(piece));
                }
            }
        }
        Ok(())
    }
}

/// `const` can be cast away, so only what the specification forbids to write counts as read-only.
fn kernel_access(arg: &ArgInfo, memory: &Arc<Memory>) -> Access {
    let read_only = memory.flags & CL_MEM_READ_ONLY != 0
        || matches!(arg.kind, ArgKind::Constant | ArgKind::Image(_, ImageAccess::ReadOnly));
    if read_only { Access::Read } else { Access::Write }
}

/// Consecutive groups of one size along an axis.
#[derive(Debug, PartialEq)]
struct Run {
    first: u64,
    groups: u32,
    size: u32,
}

fn runs(global: u64, local: u32, most: u32) -> SmallVec<[Run; 2]> {
    let (full, rest) = (global / u64::from(local), (global % u64::from(local)) as u32);
    let run = |first| Run { first, groups: (full - first).min(most.into()) as u32, size: local };
    let partial = (rest > 0).then_some(Run { first: full, groups: 1, size: rest });
    (0..full).step_by(most as usize).map(run).chain(partial).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_cover_an_axis_with_the_partial_group_last() {
        let run = |first, groups, size| Run { first, groups, size };
        assert_eq!(runs(260, 128, 100)[..], [run(0, 2, 128), run(2, 1, 4)]);
        assert_eq!(runs(3, 8, 100)[..], [run(0, 1, 3)]);
        assert_eq!(runs(10, 2, 2)[..], [run(0, 2, 2), run(2, 2, 2), run(4, 1, 2)]);
    }
}
