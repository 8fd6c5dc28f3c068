//! The unified-memory driver: address spaces.

use std::collections::BTreeMap;
use std::sync::Arc;

use ferrule_kmd::Fd;
use ferrule_kmd::nvidia::abi::calls;
use ferrule_kmd::nvidia::abi::values::UVM_INIT_FLAGS_DISABLE_HMM;
use ferrule_kmd::nvidia::{HUGE_PAGE, PAGE};

use super::memory::Memory;
use super::resources::Request;
use super::{Machine, uuid};

const NV_ERR_UVM_ADDRESS_IN_USE: u32 = 0x68;

/// Each range's length and memory, by its start.
#[derive(Default)]
pub struct Space(BTreeMap<u64, (u64, Option<Arc<Memory>>)>);

/// An address that is not mapped.
pub struct BadAddress(pub u64);

impl Space {
    /// Where the mock sees `bytes` at a GPU address.
    pub fn resolve(&self, address: u64, bytes: usize) -> Result<*mut u8, BadAddress> {
        match self.0.range(..=address).next_back() {
            Some((start, (length, Some(memory)))) if address + bytes as u64 <= start + length => {
                Ok(memory.pointer(address - start))
            }
            _ => Err(BadAddress(address)),
        }
    }

    pub fn read<T: zerocopy::FromBytes + Clone>(
        &self,
        address: u64,
        count: usize,
    ) -> Result<Vec<T>, BadAddress> {
        let start = self.resolve(address, count * size_of::<T>())?.cast::<T>();
        assert!(start.is_aligned());
        // SAFETY: the range is mapped and aligned, and any bytes make a `T`.
        Ok(unsafe { std::slice::from_raw_parts(start, count) }.to_vec())
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> Result<(), BadAddress> {
        // SAFETY: the range is mapped, and is not the source.
        unsafe {
            self.resolve(address, bytes.len())?
                .copy_from_nonoverlapping(bytes.as_ptr(), bytes.len())
        };
        Ok(())
    }
}

impl Machine {
    fn ranges(&mut self, fd: Fd) -> &mut BTreeMap<u64, (u64, Option<Arc<Memory>>)> {
        &mut self.node(fd).space.as_mut().expect("a unified-memory node").0
    }

    pub(super) fn unified_call(&mut self, fd: Fd, number: u32, bytes: &mut [u8]) {
        let mut request = Request { number, bytes, release: None, is_known: false };
        request.on(calls::UVM_INITIALIZE, |call| {
            assert_eq!(call.flags, UVM_INIT_FLAGS_DISABLE_HMM.into())
        });
        request.on(calls::UVM_MM_INITIALIZE, |call| assert!(self.ranges(call.fd).is_empty()));
        request.on(calls::UVM_REGISTER_GPU, |_| ());
        request.on(calls::UVM_REGISTER_GPU_VASPACE, |call| {
            assert_eq!(call.uuid, uuid(self.object(call.client, call.space).gpu));
        });
        request.on(calls::UVM_REGISTER_CHANNEL, |call| {
            self.channel(call.client, call.channel).space = Some(fd)
        });
        request.on(calls::UVM_CREATE_EXTERNAL_RANGE, |call| {
            let before = self.ranges(fd).range(..call.base + call.length).next_back();
            if before.is_some_and(|(start, (length, _))| start + length > call.base) {
                call.status = NV_ERR_UVM_ADDRESS_IN_USE;
            } else {
                self.ranges(fd).insert(call.base, (call.length, None));
            }
        });
        request.on(calls::UVM_MAP_EXTERNAL_ALLOCATION, |call| {
            let memory = self.memory(call.client, call.memory);
            let page = if memory.is_video { HUGE_PAGE } else { PAGE } as u64;
            assert!(call.base.is_multiple_of(page) && call.length == memory.bytes);
            self.ranges(fd).get_mut(&call.base).expect("the range was created").1 = Some(memory);
        });
        let free = |machine: &mut Self, base| assert!(machine.ranges(fd).remove(&base).is_some());
        let stop =
            |machine: &mut Self, client, channel| machine.channel(client, channel).space = None;
        if self.release().branch() < 590 {
            request.on(calls::UVM_FREE_BEFORE_590, |call| free(self, call.base));
            request.on(calls::UVM_UNREGISTER_CHANNEL_BEFORE_590, |call| {
                stop(self, call.client, call.channel)
            });
        } else {
            request.on(calls::UVM_FREE, |call| free(self, call.base));
            request.on(calls::UVM_UNREGISTER_CHANNEL, |call| stop(self, call.client, call.channel));
        }
    }
}
