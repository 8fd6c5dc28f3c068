//! Buffers that kernels reach by address: `cl_ext_buffer_device_address`.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use super::Memory;
use crate::check::allocations::{Kind, Listed};
use crate::cl::*;
use crate::context::Member;
use crate::sync::Mutex;
use crate::{Result, ensure};

/// The buffers whose addresses the application knows, by [`Member::memory`] and address.
#[derive(Default)]
pub struct Addressed(Mutex<BTreeMap<(usize, u64), Weak<Memory>>>);

impl Addressed {
    pub(crate) fn find(&self, member: &Member, address: u64) -> Option<Arc<Memory>> {
        let (start, buffer) = {
            let table = self.0.lock();
            let (&(_, start), buffer) =
                table.range((member.memory, 0)..=(member.memory, address)).next_back()?;
            (start, buffer.upgrade()?)
        };
        (address - start < buffer.size as u64).then_some(buffer)
    }
}

impl Memory {
    /// `CL_MEM_DEVICE_ADDRESS_EXT`.
    pub fn device_addresses(self: &Arc<Self>) -> Result<Vec<u64>> {
        let (root, context) = (self.parent.as_ref().unwrap_or(self), &self.context);
        let asked =
            root.properties == [CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT, 1, 0] && self.image().is_none();
        ensure!(asked, CL_INVALID_OPERATION, "the buffer was not made with a device address");
        let mut keys = Vec::new();
        for member in context.members() {
            keys.push((member.memory, root.address(member)?));
        }
        context.blocks.note_reachable(root.size);
        let mut table = context.addressed.0.lock();
        if !table.contains_key(&keys[0]) || table[&keys[0]].strong_count() == 0 {
            let context = context.clone();
            let stale = keys.clone();
            let list = |key: &(_, u64)| Listed::new(key.1..key.1 + root.size as u64, Kind::Buffer);
            let listed: Vec<_> = keys.iter().map(list).collect();
            // The store is freed by now, so a new buffer may have taken an address.
            root.destructors.push(Box::new(move || {
                drop(listed);
                let mut table = context.addressed.0.lock();
                for key in stale {
                    table
                        .extract_if(key..=key, |_, buffer| buffer.strong_count() == 0)
                        .for_each(drop);
                }
            }));
            table.extend(keys.iter().map(|&key| (key, Arc::downgrade(root))));
        }
        Ok(keys.into_iter().map(|key| key.1 + self.offset() as u64).collect())
    }
}
