//! Mapping. The application gets the host's copy of the memory, which a GPU fills and reads back.

use std::sync::Arc;

use super::{Command, Window};
use crate::cl::*;
use crate::device::Space;
use crate::event::Event;
use crate::memory::{Access, Mapping, Memory};
use crate::queue::{Queue, Request};
use crate::{Result, ensure};

pub struct Mapped {
    pub address: u64,
    pub event: Option<Arc<Event>>,
}

pub(super) fn check_map_flags(flags: u64) -> Result<()> {
    let valid =
        flags & !(CL_MAP_READ | CL_MAP_WRITE) == 0 || flags == CL_MAP_WRITE_INVALIDATE_REGION;
    ensure!(valid, CL_INVALID_VALUE, "{flags:#x} are not valid map flags");
    Ok(())
}

impl Queue {
    pub fn map(
        self: &Arc<Self>,
        kind: u32,
        window: Window<'_>,
        flags: u64,
        request: Request<'_>,
    ) -> Result<Mapped> {
        let (memory, layout) = window.parts();
        self.check_context(&memory.context, "memory object")?;
        ensure!(layout.extent[0] > 0, CL_INVALID_VALUE, "the region is empty");
        check_map_flags(flags)?;
        memory.check_host_access(flags)?;

        let host = layout.rows(Space::Host, memory.host_address()?);
        let mut command = Command::new(kind);
        if flags != CL_MAP_WRITE_INVALIDATE_REGION {
            let device = command.reads(self, window)?;
            if !memory.is_mapped_in_place(self.member()) {
                command.push_copy(device, host, layout.extent);
            }
        } else {
            memory.note_write();
        }
        let (mappings, writable) = (&memory.mappings, flags != CL_MAP_READ);
        if writable {
            mappings.claim(layout)?;
        }
        let event = self.enqueue(command, request);
        if writable && event.is_err() {
            mappings.unclaim(layout);
        }
        let event = event?;
        mappings.add(host.address, Mapping { layout, writable });
        Ok(Mapped { address: host.address, event })
    }

    pub fn unmap(
        self: &Arc<Self>,
        memory: &Arc<Memory>,
        address: u64,
        request: Request<'_>,
    ) -> Result<Option<Arc<Event>>> {
        self.check_context(&memory.context, "memory object")?;
        memory.mappings.end(address, |mapping| {
            let event = self.enqueue(self.write_back(memory, mapping)?, request)?;
            if mapping.writable {
                memory.mappings.unclaim(mapping.layout);
            }
            Ok(event)
        })
    }

    fn write_back(&self, memory: &Arc<Memory>, mapping: Mapping) -> Result<Command> {
        let (mut command, layout) = (Command::new(CL_COMMAND_UNMAP_MEM_OBJECT), mapping.layout);
        if !mapping.writable {
            return Ok(command);
        }
        let host = layout.rows(Space::Host, memory.host_address()?);
        let device = layout.rows(Space::Device, memory.address(self.member())?);
        if !memory.is_mapped_in_place(self.member()) {
            let access = if layout.has_gaps() { Access::Write } else { Access::Overwrite };
            command.uses(memory.clone(), layout.span(), access);
            command.push_copy(host, device, layout.extent);
        } else if self.context.has_separate_memories() {
            // Fetching the gaps between the rows would also overwrite the rows.
            layout.row_spans().for_each(|row| command.uses(memory.clone(), row, Access::Overwrite));
        }
        Ok(command)
    }
}
