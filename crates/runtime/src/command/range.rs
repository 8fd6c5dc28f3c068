//! The range of a launch: its rules, and the pieces that devices run.

use ferrule_binary::abi::LaunchHeader;
use ferrule_binary::code::Variant;
use ferrule_binary::program::KernelInfo;
use smallvec::SmallVec;

use crate::device::{DeviceInfo, DeviceKernel, KernelLimits, Launch};
use crate::kernel::Kernel;
use crate::program::LoadedKernel;
use crate::queue::Queue;
use crate::{Result, bail, ensure};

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

    /// Whether every id is below [`Variant::NARROW_LIMIT`]. The range has been checked.
    pub(crate) fn is_narrow(&self) -> bool {
        (0..3).all(|axis| self.offset[axis] + self.global[axis] < Variant::NARROW_LIMIT)
    }

    pub(crate) fn header(
        &self,
        kernel: &LoadedKernel,
        local: [u32; 3],
        local_bytes: u64,
    ) -> LaunchHeader {
        LaunchHeader {
            global_offset: self.offset,
            global_size: self.global,
            num_groups: [0, 1, 2].map(|axis| self.global[axis].div_ceil(local[axis].into())),
            first_group: [0; 3],
            local_size: local,
            enqueued_local_size: local,
            work_dim: self.dimensions,
            dynamic_local_bytes: local_bytes as u32,
            globals: kernel.globals,
            printf_buffer: 0,
        }
    }

    /// Returns the local size.
    pub(crate) fn check(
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

impl Launch {
    /// Splits the range in the header into boxes of equal groups.
    pub(crate) fn split(mut self, max_groups: [u32; 3], mut take: impl FnMut(Self)) -> Result<()> {
        let header = *self.block.header();
        let (global, local) = (header.global_size, header.enqueued_local_size);
        let is_whole = |axis: usize| {
            let groups = header.num_groups[axis];
            groups <= max_groups[axis].into()
                && groups.wrapping_mul(local[axis].into()) == global[axis]
        };
        if (0..3).all(is_whole) {
            self.groups = header.num_groups.map(|groups| groups as u32);
            take(self);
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
                    let mut piece = self.clone();
                    piece.groups = [x, y, z].map(|run| run.groups);
                    piece.block.header_mut().first_group = [x, y, z].map(|run| run.first);
                    piece.block.header_mut().local_size = [x, y, z].map(|run| run.size);
                    take(piece);
                }
            }
        }
        Ok(())
    }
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
