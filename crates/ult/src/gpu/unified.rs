//! The unified-memory driver: address spaces.

use std::collections::BTreeMap;
use std::sync::Arc;

use ferrule_kmd::Fd;
use ferrule_kmd::nvidia::abi::Struct;
use ferrule_kmd::nvidia::abi::calls::{self, Call};
use ferrule_kmd::nvidia::abi::values::{
    ROBUST_CHANNEL_PREEMPTIVE_REMOVAL, UVM_INIT_FLAGS_DISABLE_HMM,
};
use ferrule_kmd::nvidia::{HUGE_PAGE, PAGE};

use super::memory::Memory;
use super::{Machine, edit, uuid};

const NV_ERR_UVM_ADDRESS_IN_USE: u32 = 0x68;

/// Each range's length and memory, by its start.
#[derive(Default)]
pub struct Space(BTreeMap<u64, (u64, Option<Arc<Memory>>)>);

/// An address that is not mapped.
pub struct BadAddress(pub u64);

impl Space {
    pub fn map(&mut self, address: u64, memory: Arc<Memory>) {
        self.0.insert(address, (memory.bytes, Some(memory)));
    }

    pub fn unmap(&mut self, address: u64) {
        self.0.remove(&address);
    }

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

    /// The text before the first zero.
    pub fn text(&self, address: u64) -> Result<String, BadAddress> {
        // SAFETY: code is followed by spare room, and the mock's assembler ends it with a zero.
        Ok(unsafe { std::ffi::CStr::from_ptr(self.resolve(address, 1)?.cast()) }
            .to_string_lossy()
            .into())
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
        let (before_590, growth) = (self.release().branch() < 590, self.models[0].unified_growth);
        let mut is_known = false;
        // These calls carry no size, and always write their status.
        macro_rules! on {
            ($name:ident, |$call:ident| $answer:expr) => {
                if calls::$name.number() == number {
                    answer(calls::$name, &mut bytes[growth..], |$call| {
                        $call.status = 0;
                        if growth == 0 {
                            $answer;
                        }
                    });
                    is_known = true;
                }
            };
        }
        on!(UVM_INITIALIZE, |call| assert_eq!(call.flags, UVM_INIT_FLAGS_DISABLE_HMM.into()));
        on!(UVM_MM_INITIALIZE, |call| assert!(self.ranges(call.fd).is_empty()));
        on!(UVM_REGISTER_GPU, |call| assert_eq!(call.control, -1));
        on!(UVM_REGISTER_GPU_VASPACE, |call| {
            assert_eq!(call.uuid, uuid(self.object(call.client, call.space).gpu))
        });
        on!(UVM_REGISTER_CHANNEL, |call| self.channel(call.client, call.channel).space = Some(fd));
        on!(UVM_CREATE_EXTERNAL_RANGE, |call| {
            let before = self.ranges(fd).range(..call.base + call.length).next_back();
            if before.is_some_and(|(start, (length, _))| start + length > call.base) {
                call.status = NV_ERR_UVM_ADDRESS_IN_USE;
            } else {
                self.ranges(fd).insert(call.base, (call.length, None));
            }
        });
        on!(UVM_MAP_EXTERNAL_ALLOCATION, |call| {
            let memory = self.memory(call.client, call.memory);
            let page = if memory.is_video { HUGE_PAGE } else { PAGE } as u64;
            assert!(call.base.is_multiple_of(page) && call.length == memory.bytes);
            self.ranges(fd).get_mut(&call.base).expect("the range was created").1 = Some(memory);
        });
        let free = |machine: &mut Self, base| assert!(machine.ranges(fd).remove(&base).is_some());
        if before_590 {
            on!(UVM_FREE_BEFORE_590, |call| free(self, call.base));
            on!(UVM_UNREGISTER_CHANNEL_BEFORE_590, |call| self
                .unregister(call.client, call.channel));
        } else {
            on!(UVM_FREE, |call| free(self, call.base));
            on!(UVM_UNREGISTER_CHANNEL, |call| self.unregister(call.client, call.channel));
        }
        assert!(is_known, "unknown call {number:#x}");
    }

    fn unregister(&mut self, client: u32, channel: u32) {
        self.statistics.stopped_channels += 1;
        let channel = self.channel(client, channel);
        channel.space = None;
        channel.stop(ROBUST_CHANNEL_PREEMPTIVE_REMOVAL);
    }
}

fn answer<K, T: Struct>(_: Call<K, T>, bytes: &mut [u8], answer: impl FnOnce(&mut T)) {
    edit(&mut bytes[..size_of::<T>()], answer);
}
