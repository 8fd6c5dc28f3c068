//! A hardware channel and its memory: the ring of entries, and the commands that they name.
//!
//! Command memory is handed out in order. Each batch ends with a fence, which frees its entry and
//! its memory.

use std::collections::VecDeque;
use std::sync::Arc;

use ferrule_cpu::streaming;
use ferrule_hw::ring::{ENTRY_BYTES, Entry, USERD_PUT, USERMODE_DOORBELL};
use ferrule_hw::{Layout, Shifted, qmd};
use ferrule_kmd::nvidia::{self, ChannelGroup, HUGE_PAGE, PAGE, RingLayout};
use ferrule_runtime::{Result, error};
use zerocopy::IntoBytes;

use crate::common::heap::Pooled;
use crate::direct::connection::Connection;
use crate::direct::connection::health::HardwareChannel;
use crate::direct::connection::timeline::Fence;
use crate::direct::error::from_module;

const LAYOUT: RingLayout = RingLayout { userd_offset: 0, ring_offset: PAGE, entries: 2048 };
const COMMANDS_OFFSET: usize = LAYOUT.ring_offset + LAYOUT.entries as usize * ENTRY_BYTES;
const COMMAND_BYTES: u64 = (HUGE_PAGE - COMMANDS_OFFSET) as u64;

/// The block's second page is for small constant banks. Each has a slot of this size.
pub const BANK_SLOT_BYTES: usize = 1 << 10;
const BLOCK_BYTES: usize = 2 * HUGE_PAGE;

/// A ring that has room keeps this much free: for one command, the methods so far, and the bytes that are
/// skipped when the memory wraps.
const HEADROOM_BYTES: u64 = 256 << 10;
const HEADROOM_ENTRIES: usize = 8;

pub struct Ring {
    hardware: Arc<HardwareChannel>,
    /// Where the GPU and the host see the memory.
    start: u64,
    host: usize,
    put: u32,
    /// Positions count all bytes ever handed out.
    head: u64,
    submitted: u64,
    tail: u64,
    /// The head when [`Self::has_passed_half`] was last true.
    mark: u64,
    /// Each batch's end and fence.
    running: VecDeque<(u64, Fence)>,
    pub connection: Arc<Connection>,
}

impl Ring {
    pub fn new(connection: &Arc<Connection>, group: &Arc<ChannelGroup>) -> Result<Self> {
        let memory = &connection.memory;
        let block =
            memory.heaps.with_room(|| memory.blocks.video(BLOCK_BYTES)).map_err(from_module)?;
        let start = block.range().start;
        let host = block.host_pointer(start);
        let host = host.ok_or_else(|| error!(CL_OUT_OF_RESOURCES, "the GPU's BAR1 is full"))?;
        // SAFETY: a `HardwareChannel` drops the channel before its memory.
        let channel =
            memory.heaps.with_room(|| unsafe { group.add_channel(&block.binding, LAYOUT) });
        let hardware = Arc::new(HardwareChannel {
            channel: channel.map_err(from_module)?,
            _ring_memory: block,
        });
        connection.health.watch(&hardware);
        Ok(Self {
            hardware,
            start,
            host: host as usize,
            put: 0,
            head: 0,
            submitted: 0,
            tail: 0,
            mark: 0,
            running: VecDeque::new(),
            connection: connection.clone(),
        })
    }

    pub fn channel(&self) -> &nvidia::Channel {
        &self.hardware.channel
    }

    /// The fence to wait for before another command fits.
    #[inline]
    pub fn blocking_fence(&mut self) -> Option<Fence> {
        while self.head - self.tail > COMMAND_BYTES - HEADROOM_BYTES
            || self.running.len() > LAYOUT.entries as usize - HEADROOM_ENTRIES
        {
            let &(end, fence) = self.running.front()?;
            if !fence.is_reached() {
                return Some(fence);
            }
            self.tail = end;
            self.running.pop_front();
        }
        None
    }

    /// True once for each half of the memory that is handed out.
    #[inline]
    pub fn has_passed_half(&mut self) -> bool {
        let has = self.head - self.mark >= COMMAND_BYTES / 2;
        self.mark = if has { self.head } else { self.mark };
        has
    }

    pub fn unsubmitted_bytes(&self) -> u64 {
        self.head - self.submitted
    }

    /// The address of memory for the next batch, aligned as a launch descriptor needs.
    #[inline]
    pub fn allocate(&mut self, bytes: usize) -> u64 {
        let bytes = bytes.next_multiple_of(qmd::ALIGN) as u64;
        if self.head % COMMAND_BYTES + bytes > COMMAND_BYTES {
            self.head = self.head.next_multiple_of(COMMAND_BYTES);
        }
        let offset = self.head % COMMAND_BYTES;
        self.head += bytes;
        assert!(self.head - self.tail <= COMMAND_BYTES, "a command overran the ring's headroom");
        self.start + COMMANDS_OFFSET as u64 + offset
    }

    /// A slot in the second page that is free for as long as the [`BANK_SLOT_BYTES`] that were allocated
    /// at `address`. What is never written there stays zero.
    #[inline]
    pub fn bank_slot(&self, address: u64) -> u64 {
        address - address % BANK_SLOT_BYTES as u64 + HUGE_PAGE as u64
    }

    /// Fills memory from [`Self::allocate`].
    #[inline]
    pub fn write(&mut self, address: u64, bytes: &[u8]) {
        let offset = (address - self.start) as usize;
        assert!(offset + bytes.len() <= BLOCK_BYTES);
        // SAFETY: the range lies in the mapped block, and `submit` has the fence.
        unsafe { streaming::write(bytes.as_ptr(), (self.host + offset) as *mut u8, bytes.len()) }
    }

    /// Hands methods to the GPU. They end by reaching `fence`.
    pub fn submit(&mut self, words: &[u32], fence: Fence) {
        let address = self.allocate(size_of_val(words));
        self.write(address, words.as_bytes());
        let entry = Entry { pushbuffer: Shifted(address), words: words.len() as u32 }.encode();
        let slot = self.host + LAYOUT.ring_offset + self.put as usize * ENTRY_BYTES;
        self.put = (self.put + 1) % LAYOUT.entries;
        // SAFETY: all three places are mapped and aligned, and only this ring writes the first two.
        unsafe {
            (slot as *mut u64).write_volatile(zerocopy::transmute!(entry));
            streaming::fence();
            ((self.host + LAYOUT.userd_offset + USERD_PUT) as *mut u32).write_volatile(self.put);
            streaming::fence();
            let doorbell = self.connection.doorbell.registers.as_mut_ptr().add(USERMODE_DOORBELL);
            doorbell.cast::<u32>().write_volatile(self.channel().token());
            streaming::fence();
        }
        self.submitted = self.head;
        self.running.push_back((self.head, fence));
    }
}
