//! Pointers that host and device share: SVM, Intel's unified shared memory, and device addresses.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use anyhow::{Result, ensure};
use ferrule_client::loader::check;
use ferrule_client::sys::*;
use ferrule_client::{Argument, Buffer, Kernel, call, create, extension, function};

use super::overhead::SOURCE;
use super::transfer::words;
use super::{Cases, add};
use crate::bench::*;

pub fn register(cases: &mut Cases) {
    add!(cases, "svm": coarse_round_trip fine_round_trip lifetime linked_lists copy);
    add!(cases, "svm": usm_round_trip device_address);
}

struct Svm<'a> {
    b: &'a Bench,
    start: *mut c_void,
    count: usize,
}

impl<'a> Svm<'a> {
    fn new(b: &'a Bench, fine: bool, count: usize) -> Result<Self> {
        let offered: u64 = b.context.device.value(CL_DEVICE_SVM_CAPABILITIES).unwrap_or(0);
        let (needed, flags) = match fine {
            true => (CL_DEVICE_SVM_FINE_GRAIN_BUFFER, CL_MEM_SVM_FINE_GRAIN_BUFFER),
            false => (CL_DEVICE_SVM_COARSE_GRAIN_BUFFER, 0),
        };
        b.require(offered & needed != 0, "SVM of that grain")?;
        // SAFETY: the context is live.
        let start = unsafe {
            function!(clSVMAlloc)?(b.context.raw(), CL_MEM_READ_WRITE | flags, 4 * count, 0)
        };
        ensure!(!start.is_null(), "clSVMAlloc failed");
        Ok(Svm { b, start, count })
    }

    fn map<R>(&self, visit: impl FnOnce(&mut [u32]) -> R) -> Result<R> {
        let (queue, flags) = (self.b.queue.raw(), CL_MAP_READ | CL_MAP_WRITE);
        // SAFETY: between the blocking map and the unmap, the words belong to the host.
        unsafe {
            call!(clEnqueueSVMMap(
                queue,
                CL_TRUE,
                flags,
                self.start,
                4 * self.count,
                0,
                null(),
                null_mut()
            ))?;
            let result = visit(std::slice::from_raw_parts_mut(self.start.cast(), self.count));
            call!(clEnqueueSVMUnmap(queue, self.start, 0, null(), null_mut()))?;
            Ok(result)
        }
    }
}

impl Drop for Svm<'_> {
    fn drop(&mut self) {
        if let (Ok(()), Ok(free)) = (self.b.queue.finish(), function!(clSVMFree)) {
            // SAFETY: the memory is ours, and nothing uses it any more.
            unsafe { free(self.b.context.raw(), self.start) };
        }
    }
}

impl Argument for Svm<'_> {
    fn pass(&self, kernel: &Kernel, index: u32) -> Result<()> {
        // SAFETY: the pointer came from `clSVMAlloc`.
        unsafe { call!(clSetKernelArgSVMPointer(kernel.raw(), index, self.start)) }
    }
}

/// A kernel that turns each word `x` of its first argument into `3 x + 1`.
fn triple(b: &Bench) -> Result<Kernel> {
    let kernel = b.kernel(SOURCE, "advance", &[])?;
    kernel.set(1, &3)?;
    kernel.set(2, &1)?;
    Ok(kernel)
}

/// The host writes a word, a kernel changes it, and the host reads it.
fn through_maps(b: &Bench, kernel: &Kernel, memory: &Svm) -> Result<()> {
    let word = fastrand::u32(..1 << 30);
    memory.map(|words| words[0] = word)?;
    kernel.set(0, memory)?;
    b.launch(kernel, &[1], &[])?;
    expect_equal(0, memory.map(|words| words[0])?, 3 * word + 1)
}

/// The same with no maps.
///
/// # Safety
/// The host may use `word`, which is the kernel's first argument, whenever no kernel runs.
unsafe fn directly(b: &Bench, kernel: &Kernel, word: *mut u32) -> Result<()> {
    b.time(|| {
        let value = fastrand::u32(..1 << 30);
        // SAFETY: the last run has finished.
        unsafe { word.write_volatile(value) };
        b.launch(kernel, &[1], &[])?;
        b.queue.finish()?;
        // SAFETY: so has this one.
        expect_equal(0, unsafe { word.read_volatile() }, 3 * value + 1)
    })
}

fn coarse_round_trip(b: &Bench) -> Result<()> {
    let (memory, kernel) = (Svm::new(b, false, 1024)?, triple(b)?);
    b.time(|| through_maps(b, &kernel, &memory))
}

fn fine_round_trip(b: &Bench) -> Result<()> {
    let (memory, kernel) = (Svm::new(b, true, 1024)?, triple(b)?);
    kernel.set(0, &memory)?;
    // SAFETY: fine-grained memory needs no map.
    unsafe { directly(b, &kernel, memory.start.cast()) }
}

fn lifetime(b: &Bench) -> Result<()> {
    let kernel = triple(b)?;
    b.time(|| through_maps(b, &kernel, &Svm::new(b, false, 1 << 16)?))
}

/// Each work-item sums a list that the host has linked.
fn linked_lists(b: &Bench) -> Result<()> {
    let source = "typedef struct Node { global struct Node* next; uint value, unused; } Node;
    kernel void walk(global Node* heads, global uint* sums) {
        uint sum = 0;
        for (global Node* node = heads + get_global_id(0); node; node = node->next) sum += node->value;
        sums[get_global_id(0)] = sum;
    }";
    let (lists, length) = (b.pick(1024, 65_536, 1 << 21), 16);
    let values = integers(lists * length, 0..1000);
    let (nodes, sums) = (Svm::new(b, false, 4 * values.len())?, b.output::<i32>(lists)?);
    nodes.map(|words| {
        for (i, node) in words.chunks_mut(4).enumerate() {
            let next =
                if i + lists < values.len() { nodes.start as usize + 16 * (i + lists) } else { 0 };
            node.copy_from_slice(&[next as u32, (next >> 32) as u32, values[i] as u32, 0]);
        }
    })?;
    b.time_launch(&b.kernel(source, "walk", &[&nodes, &sums])?, &[lists], &[])?;
    b.check_equal(&sums, |list| values[list..].iter().step_by(lists).sum())
}

fn copy(b: &Bench) -> Result<()> {
    let data = bits::<u32>(words(b) / 4);
    let (from, to) = (Svm::new(b, false, data.len())?, Svm::new(b, false, data.len())?);
    from.map(|words| words.copy_from_slice(&data))?;
    // SAFETY: both blocks have that size, and outlive the queue's work.
    b.time(|| unsafe {
        call!(clEnqueueSVMMemcpy(
            b.queue.raw(),
            CL_FALSE,
            to.start,
            from.start,
            4 * data.len(),
            0,
            null(),
            null_mut()
        ))
    })?;
    expect_equal(0, to.map(|words| *words == data)?, true)
}

fn usm_round_trip(b: &Bench) -> Result<()> {
    b.require_extension(&["cl_intel_unified_shared_memory"])?;
    let (device, kernel, mut status) = (b.context.device, triple(b)?, 0);
    // SAFETY: each function has the type of its name, and shared allocations need no map.
    unsafe {
        let allocate = extension!(device, clSharedMemAllocINTEL: clSharedMemAllocINTEL_t);
        let pass =
            extension!(device, clSetKernelArgMemPointerINTEL: clSetKernelArgMemPointerINTEL_t);
        let free = extension!(device, clMemBlockingFreeINTEL: clMemBlockingFreeINTEL_t);
        let memory = allocate(b.context.raw(), device.raw(), null(), 4096, 0, &mut status);
        check("clSharedMemAllocINTEL", status)?;
        check("clSetKernelArgMemPointerINTEL", pass(kernel.raw(), 0, memory))?;
        directly(b, &kernel, memory.cast())?;
        check("clMemBlockingFreeINTEL", free(b.context.raw(), memory))
    }
}

/// Sets an argument by its device address, launches and waits.
fn device_address(b: &Bench) -> Result<()> {
    b.require_extension(&["cl_ext_buffer_device_address"])?;
    let (kernel, mut address, mut expected) = (triple(b)?, 0u64, 0u32);
    let properties = [CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT, 1, 0];
    // SAFETY: the list is terminated, the query yields 8 bytes, and the function has that type.
    let (buffer, pass) = unsafe {
        let raw = create!(clCreateBufferWithProperties(
            b.context.raw(),
            properties.as_ptr(),
            0,
            4,
            null_mut()
        ))?;
        let buffer = Buffer::<u32>::from_raw(raw, 1);
        call!(clGetMemObjectInfo(
            raw,
            CL_MEM_DEVICE_ADDRESS_EXT,
            8,
            (&raw mut address).cast(),
            null_mut()
        ))?;
        (
            buffer,
            extension!(b.context.device, clSetKernelArgDevicePointerEXT: clSetKernelArgDevicePointerEXT_t),
        )
    };
    b.queue.write(&buffer, 0, &[expected])?;
    b.time(|| {
        expected = expected.wrapping_mul(3).wrapping_add(1);
        // SAFETY: the address is that of a live buffer.
        check("clSetKernelArgDevicePointerEXT", unsafe { pass(kernel.raw(), 0, address) })?;
        b.launch(&kernel, &[1], &[])
    })?;
    b.check_equal(&buffer, |_| expected)
}
