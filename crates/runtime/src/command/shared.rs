//! Commands on memory that the application names by pointer.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::Arc;

use super::map::check_map_flags;
use super::transfer::migration_access;
use super::{Command, Window};
use crate::callback::Callback;
use crate::cl::*;
use crate::device::{Rows, Space};
use crate::event::Event;
use crate::memory::{Layout, Mapping};
use crate::queue::{Queue, Request};
use crate::{Result, ensure};

impl Command {
    /// # Safety
    /// As for [`Window::host`], of both pointers.
    pub unsafe fn copy_pointers(
        queue: &Queue,
        kind: u32,
        from: *const c_void,
        to: *const c_void,
        size: usize,
    ) -> Result<Self> {
        let layout = Layout::linear(0, size);
        // SAFETY: the caller's promise.
        let (source, target) = unsafe { (Window::host(from, layout)?, Window::host(to, layout)?) };
        let apart = (from as usize).abs_diff(to as usize) >= size;
        ensure!(apart, CL_MEM_COPY_OVERLAP, "the source and the target overlap");
        Self::copy(queue, kind, source, target)
    }

    /// Shared memory stays where it is. `regions` are pointers and sizes, where 0 means "all".
    pub fn migrate_pointers(
        queue: &Queue,
        kind: u32,
        regions: impl Iterator<Item = (u64, usize)>,
        flags: u64,
    ) -> Result<Self> {
        migration_access(flags)?;
        for (address, size) in regions {
            ensure!(address != 0, CL_INVALID_VALUE, "a pointer is null");
            let inside = match queue.context.blocks.find(address) {
                Some(block) => size as u64 <= block.range().end - address,
                None => queue.device().uses_host_memory(),
            };
            ensure!(inside, CL_INVALID_VALUE, "a region is not within one allocation");
        }
        Ok(Self::new(kind))
    }

    /// How the queue's device sees memory that the application points to.
    pub(super) fn space_of(&mut self, queue: &Queue, bytes: Range<usize>) -> Result<Space> {
        let Some(block) = queue.context.blocks.find(bytes.start as u64) else {
            return Ok(Space::Host);
        };
        let inside = bytes.end as u64 <= block.range().end;
        ensure!(inside, CL_INVALID_VALUE, "the region runs past the end of its allocation");
        let space = block.space_for(queue.member(), bytes.start as u64)?;
        self.keeps(block);
        Ok(space)
    }
}

impl Queue {
    /// Only a mirrored block has anything to copy; other shared memory is coherent.
    pub fn map_pointer(
        self: &Arc<Self>,
        address: u64,
        size: usize,
        flags: u64,
        request: Request<'_>,
    ) -> Result<Option<Arc<Event>>> {
        ensure!(address != 0 && size > 0, CL_INVALID_VALUE, "the region is null or empty");
        check_map_flags(flags)?;
        let (mut command, block) =
            (Command::new(CL_COMMAND_SVM_MAP), self.context.blocks.find(address));
        let Some((block, Some(mappings))) = block.as_ref().map(|block| (block, &block.mappings))
        else {
            return self.enqueue(command, request);
        };
        let size = size.min((block.range().end - address) as usize);
        if flags != CL_MAP_WRITE_INVALIDATE_REGION {
            command.push_copy(
                Rows::linear(Space::Device, address),
                Rows::linear(Space::Host, address),
                [size, 1, 1],
            );
            command.keeps(block.clone());
        }
        let event = self.enqueue(command, request)?;
        mappings.add(
            address,
            Mapping { layout: Layout::linear(0, size), writable: flags != CL_MAP_READ },
        );
        Ok(event)
    }

    pub fn unmap_pointer(
        self: &Arc<Self>,
        address: u64,
        request: Request<'_>,
    ) -> Result<Option<Arc<Event>>> {
        ensure!(address != 0, CL_INVALID_VALUE, "the pointer is null");
        let (mut command, block) =
            (Command::new(CL_COMMAND_SVM_UNMAP), self.context.blocks.find(address));
        let Some((block, Some(mappings))) = block.as_ref().map(|block| (block, &block.mappings))
        else {
            return self.enqueue(command, request);
        };
        mappings.end(address, |Mapping { layout, writable }| {
            if writable {
                command.push_copy(
                    Rows::linear(Space::Host, address),
                    Rows::linear(Space::Device, address),
                    layout.extent,
                );
                command.keeps(block.clone());
            }
            self.enqueue(command, request)
        })
    }

    /// Runs `action` on the host as a command of this queue.
    pub fn enqueue_on_host(
        self: &Arc<Self>,
        kind: u32,
        action: Callback,
        request: Request<'_>,
    ) -> Result<Option<Arc<Event>>> {
        let turn = self.enqueue(Command::new(kind), Request { wants_event: true, ..request })?;
        let turn = turn.expect("an event was wanted");
        let done = Event::user(self.context.clone());
        let event = self.enqueue(Command::new(kind), Request { waits: &[&done], ..request })?;
        let act = move |status| {
            if status == CL_COMPLETE {
                action();
            }
            done.set_user_status(status).expect("nobody else knows this event");
        };
        turn.then(Box::new(act));
        Ok(event)
    }
}
