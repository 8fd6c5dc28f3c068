//! Reads, writes, copies and fills, for buffers, rectangles and images alike.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::Arc;

use super::Command;
use crate::cl::*;
use crate::device::{CopyOp, Extent, FillOp, NativeCall, Op, Rows, Space};
use crate::memory::{Access, Layout, Memory};
use crate::queue::Queue;
use crate::{Result, ensure, error};

/// One side of a transfer, within bounds.
#[derive(Clone, Copy)]
pub struct Window<'a> {
    /// `None` for the application's memory, where the layout's offset is an address.
    memory: Option<&'a Arc<Memory>>,
    layout: Layout,
}

impl<'a> Window<'a> {
    pub fn buffer(buffer: &'a Arc<Memory>, offset: usize, size: usize) -> Result<Self> {
        Self::buffer_rect(buffer, Layout::linear(offset, size))
    }

    pub fn buffer_rect(buffer: &'a Arc<Memory>, layout: Layout) -> Result<Self> {
        buffer.check_buffer()?;
        let size = buffer.size;
        let inside = layout.checked_span().is_some_and(|span| span.end <= size);
        ensure!(inside, CL_INVALID_VALUE, "{layout} is outside a buffer of {size} bytes");
        Ok(Self { memory: Some(buffer), layout })
    }

    pub fn image(
        image: &'a Arc<Memory>,
        level: usize,
        origin: [usize; 3],
        region: [usize; 3],
    ) -> Result<Self> {
        let (level, offset) = image.check_image()?.level(level)?;
        Ok(Self { memory: Some(image), layout: level.region(origin, region)?.shifted(offset) })
    }

    /// `layout` is relative to `pointer`.
    ///
    /// # Safety
    /// `pointer` is null, or its memory stays valid until each command on the window has ended.
    pub unsafe fn host(pointer: *const c_void, layout: Layout) -> Result<Self> {
        ensure!(!pointer.is_null(), CL_INVALID_VALUE, "the host pointer is null");
        let layout = Layout { offset: layout.offset.saturating_add(pointer as usize), ..layout };
        ensure!(layout.checked_span().is_some(), CL_INVALID_VALUE, "the host region wraps around");
        Ok(Self { memory: None, layout })
    }

    pub fn extent(&self) -> Extent {
        self.layout.extent
    }

    pub(super) fn parts(&self) -> (&'a Arc<Memory>, Layout) {
        (self.memory.expect("the window is in a memory object"), self.layout)
    }

    fn check_context(&self, queue: &Queue) -> Result<()> {
        self.memory.map_or(Ok(()), |memory| queue.check_context(&memory.context, "memory object"))
    }
}

impl Command {
    /// Both windows have one extent. With the host on one side, this is a read or a write.
    pub fn copy(queue: &Queue, kind: u32, from: Window<'_>, to: Window<'_>) -> Result<Self> {
        from.check_context(queue)?;
        to.check_context(queue)?;
        match (from.memory, to.memory) {
            (Some(source), None) => source.check_host_access(CL_MAP_READ)?,
            (None, Some(target)) => target.check_host_access(CL_MAP_WRITE)?,
            (Some(source), Some(target)) => {
                target.check_mutable()?;
                let overlap = source.overlaps(from.layout, target, to.layout);
                ensure!(!overlap, CL_MEM_COPY_OVERLAP, "the source and the target overlap");
            }
            (None, None) => {}
        }
        let mut command = Self::new(kind);
        if from.extent()[0] > 0 {
            let source = command.reads(queue, from)?;
            let target = command.writes(queue, to)?;
            // Where the two spaces are one, a buffer and its host pointer are the same memory.
            let space = if queue.device().uses_host_memory() { target.space } else { source.space };
            command.push_copy(Rows { space, ..source }, target, from.extent());
        }
        Ok(command)
    }

    pub fn fill(queue: &Queue, kind: u32, to: Window<'_>, pattern: &[u8]) -> Result<Self> {
        to.check_context(queue)?;
        to.memory.map_or(Ok(()), |memory| memory.check_mutable())?;
        let (offset, size, unit) = (to.layout.offset, to.extent()[0], pattern.len());
        let fits = unit.is_power_of_two() && unit <= 128;
        ensure!(fits, CL_INVALID_VALUE, "a pattern of {unit} bytes is no OpenCL type");
        let whole = offset.is_multiple_of(unit) && size.is_multiple_of(unit);
        ensure!(whole, CL_INVALID_VALUE, "the offset and size are not multiples of the pattern");
        let mut command = Self::new(kind);
        if size > 0 {
            let mut rows = [command.writes(queue, to)?];
            let reachable = rows[0].space == Space::Device || queue.device().uses_host_memory();
            ensure!(reachable, CL_INVALID_VALUE, "the device cannot reach this memory");
            let extent = merge_rows(&mut rows, to.extent());
            command.ops.push(Op::Fill(FillOp { to: rows[0], extent, pattern: pattern.into() }));
        }
        Ok(command)
    }

    /// `clEnqueueMigrateMemObjects`. Data goes to the host when a map asks for it, not before.
    pub fn migrate(queue: &Queue, objects: &[Arc<Memory>], flags: u64) -> Result<Self> {
        let access = migration_access(flags)?;
        let mut command = Self::new(CL_COMMAND_MIGRATE_MEM_OBJECTS);
        for memory in objects {
            queue.check_context(&memory.context, "memory object")?;
            if flags & CL_MIGRATE_MEM_OBJECT_HOST == 0 {
                command.address_of(queue, memory, 0..memory.size, access)?;
            }
        }
        Ok(command)
    }

    /// `buffers` pairs each buffer with the offset in `arguments` that receives its address.
    ///
    /// # Safety
    /// Any thread may call `function` with a copy of the arguments.
    pub unsafe fn native(
        queue: &Queue,
        function: unsafe extern "C" fn(*mut c_void),
        arguments: &[u8],
        buffers: &[(Arc<Memory>, usize)],
    ) -> Result<Self> {
        let able = queue.device().info().native_kernels;
        ensure!(able, CL_INVALID_OPERATION, "the device runs no native kernels");
        let mut command = Self::new(CL_COMMAND_NATIVE_KERNEL);
        let mut words = vec![0_u128; arguments.len().div_ceil(size_of::<u128>())];
        let copy = &mut zerocopy::IntoBytes::as_mut_bytes(&mut words[..])[..arguments.len()];
        copy.copy_from_slice(arguments);
        for (buffer, offset) in buffers {
            buffer.check_buffer()?;
            queue.check_context(&buffer.context, "buffer")?;
            let address = command.address_of(queue, buffer, 0..buffer.size, Access::Write)?;
            let slot = copy.get_mut(*offset..).and_then(|rest| rest.first_chunk_mut());
            *slot
                .ok_or_else(|| error!(CL_INVALID_VALUE, "a location is outside the arguments"))? =
                address.to_ne_bytes();
        }
        command.ops.push(Op::Native(NativeCall { function, arguments: words }));
        Ok(command)
    }

    pub(super) fn push_copy(&mut self, from: Rows, to: Rows, extent: Extent) {
        if let Some(copy) = CopyOp::merged(from, to, extent) {
            self.ops.push(Op::Copy(copy));
        }
    }

    pub(super) fn reads(&mut self, queue: &Queue, window: Window<'_>) -> Result<Rows> {
        self.rows_of(queue, window, Access::Read)
    }

    pub(super) fn writes(&mut self, queue: &Queue, window: Window<'_>) -> Result<Rows> {
        let access = if window.layout.has_gaps() { Access::Write } else { Access::Overwrite };
        self.rows_of(queue, window, access)
    }

    fn rows_of(&mut self, queue: &Queue, window: Window<'_>, access: Access) -> Result<Rows> {
        let (layout, span) = (window.layout, window.layout.span());
        Ok(match window.memory {
            Some(memory) => {
                layout.rows(Space::Device, self.address_of(queue, memory, span, access)?)
            }
            None => layout.rows(self.space_of(queue, span)?, 0),
        })
    }

    /// Notes the use of some bytes, and returns the address of the object's first.
    fn address_of(
        &mut self,
        queue: &Queue,
        memory: &Arc<Memory>,
        bytes: Range<usize>,
        access: Access,
    ) -> Result<u64> {
        self.uses(memory.clone(), bytes, access);
        memory.address(queue.member())
    }
}

pub(super) fn migration_access(flags: u64) -> Result<Access> {
    let known = flags & !(CL_MIGRATE_MEM_OBJECT_HOST | CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED);
    ensure!(known == 0, CL_INVALID_VALUE, "{flags:#x} are not migration flags");
    let undefined = flags & CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED != 0;
    Ok(if undefined { Access::Overwrite } else { Access::Read })
}

impl CopyOp {
    /// `None` if the two sides are the same memory, as when a buffer is read into its host pointer.
    pub(crate) fn merged(from: Rows, to: Rows, extent: Extent) -> Option<Self> {
        let mut sides = [from, to];
        let extent = merge_rows(&mut sides, extent);
        let [from, to] = sides;
        (from != to).then_some(Self { from, to, extent })
    }
}

/// Joins the slices, then the rows, that touch on every side, and zeroes the pitches that mean
/// nothing.
fn merge_rows(sides: &mut [Rows], [mut bytes, mut rows, mut slices]: Extent) -> Extent {
    if rows == 1 {
        sides.iter_mut().for_each(|side| side.row_pitch = side.slice_pitch);
    }
    if rows == 1 || sides.iter().all(|side| side.slice_pitch == rows * side.row_pitch) {
        (rows, slices) = (rows * slices, 1);
    }
    if sides.iter().all(|side| side.row_pitch == bytes) {
        (bytes, rows, slices) = (bytes * rows, slices, 1);
        sides.iter_mut().for_each(|side| side.row_pitch = side.slice_pitch);
    }
    for side in sides {
        side.row_pitch *= usize::from(rows > 1);
        side.slice_pitch *= usize::from(slices > 1);
    }
    [bytes, rows, slices]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn addresses(rows: Rows, [bytes, height, depth]: Extent) -> Vec<u64> {
        let starts = (0..depth).flat_map(|z| (0..height).map(move |y| rows.row_address(y, z)));
        starts.flat_map(|start| start..start + bytes as u64).collect()
    }

    #[test]
    fn merging_rows_keeps_every_byte_in_order() {
        for shape in 0..3 * 3 * 3 * 4 {
            let extent = [1 + shape % 3, 1 + shape / 3 % 3, 1 + shape / 9 % 3];
            let row_pitch = extent[0] + shape / 27 % 2;
            let slice_pitch = row_pitch * (extent[1] + shape / 54);
            let rows = Rows { space: Space::Host, address: 8, row_pitch, slice_pitch };
            let mut merged = [rows];
            let merged_extent = merge_rows(&mut merged, extent);
            assert_eq!(addresses(merged[0], merged_extent), addresses(rows, extent));
            if shape < 27 {
                assert_eq!(merged_extent, [extent.iter().product(), 1, 1]);
            }
        }
    }
}
