//! What commands do to the copies that the host keeps of a GPU's buffers.

use std::collections::HashSet;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{Ops, Resources, Use};
use crate::cl::*;
use crate::device::{Op, Space};
use crate::memory::{Access, Sequence};
use crate::queue::Queue;

impl Resources {
    /// Notes what a command does to the host's copies, and drops a download that is not needed.
    #[inline]
    pub fn track_host_copies(&mut self, queue: &Queue, kind: u32, ops: &mut Ops) {
        let sequence = match queue.is_out_of_order() {
            true => Sequence::SEVERAL,
            false => Sequence(std::ptr::from_ref(queue).addr()),
        };
        if let (CL_COMMAND_READ_BUFFER, [source], &[Op::Copy(read)]) =
            (kind, &self.uses[..], ops.as_slice())
            && (read.from.space, read.to.space) == (Space::Device, Space::Host)
        {
            if let Some((rerouted, line)) =
                source.memory.reroute_read(sequence, read, source.bytes.clone())
            {
                *ops = Ops::Own(rerouted);
                self.others.push(line);
            }
            return;
        }
        for Use { memory, bytes, access } in &self.uses {
            memory.note_use(sequence);
            match (kind, access) {
                (CL_COMMAND_MAP_BUFFER | CL_COMMAND_MAP_IMAGE, _) => {
                    if memory.take_written_back(bytes.clone()) {
                        *ops = Ops::Own(SmallVec::new());
                    }
                }
                (CL_COMMAND_UNMAP_MEM_OBJECT, Access::Overwrite) => {
                    memory.note_write_back(bytes.clone())
                }
                (_, Access::Read) => {}
                _ => memory.note_write(),
            }
        }
    }

    /// For a command that was tracked, but will not run.
    pub fn forget_host_copies(&self) {
        for Use { memory, .. } in &self.uses {
            memory.note_write();
            memory.note_use(Sequence::SEVERAL);
        }
    }

    /// Each memory object once, as if all of it were written.
    pub(super) fn whole_memories(&self) -> SmallVec<[Use; 3]> {
        let mut seen = HashSet::new();
        let distinct = self.uses.iter().filter(|it| seen.insert(Arc::as_ptr(&it.memory)));
        distinct
            .map(|it| Use {
                memory: it.memory.clone(),
                bytes: 0..it.memory.size,
                access: Access::Write,
            })
            .collect()
    }
}
