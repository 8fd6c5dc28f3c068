//! Launches that come as quickly as a host can make them, and that nothing observes one by one.

use std::sync::atomic::{AtomicU32, Ordering};

use crate::api::*;
use crate::ok;
use crate::rig::{Buffer, Kernel, Rig};
use crate::waiting::eventually;

const WORDS: usize = 96;

const SOURCE: &str = "
    kernel void scale(global uint* state, uint n, local uint* spare) {
        state[get_global_id(0)] = state[get_global_id(0)] * 3 + n;
    }
    kernel void flip(global uint* state, uint n, local uint* spare) {
        spare[get_local_id(0)] = state[get_global_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        state[get_global_id(0)] = spare[get_local_id(0) ^ 1] ^ n;
    }
    kernel void count(global uint* word) { *word += 1; }";

/// The result changes if a launch is lost, repeated, moved, or given another's code, range or arguments.
pub struct Bursts<'a> {
    rig: &'a Rig,
    kernels: [Kernel; 2],
    pub state: Buffer<u32>,
    pub model: [u32; WORDS],
    random: fastrand::Rng,
}

impl<'a> Bursts<'a> {
    pub fn new(rig: &'a Rig) -> Self {
        let (program, state) = (rig.build(SOURCE, ""), rig.zeros(WORDS));
        let kernels = ["scale", "flip"]
            .map(|name| program.kernel(name, &[&state, &0_u32, &crate::rig::Local(128)]));
        Self { rig, kernels, state, model: [0; WORDS], random: fastrand::Rng::with_seed(1) }
    }

    /// Stops at the first launch that is refused, and returns its error.
    pub fn enqueue(&mut self, length: usize) -> Result<(), i32> {
        for _ in 0..length {
            let (flips, n, groups) =
                (self.random.bool(), self.random.u32(..), self.random.usize(1..4));
            let kernel = &self.kernels[usize::from(flips)];
            kernel.set(1, &n);
            match self.rig.try_launch(kernel, &[32 * groups], &[32]) {
                CL_SUCCESS => {}
                code => return Err(code),
            }
            for pair in self.model[..32 * groups].as_chunks_mut::<2>().0 {
                *pair = match flips {
                    true => [pair[1] ^ n, pair[0] ^ n],
                    false => pair.map(|word| word.wrapping_mul(3).wrapping_add(n)),
                };
            }
        }
        Ok(())
    }
}

/// Each burst ends in another way: with a read, a flush, an event for another queue, or a pause.
pub fn keep_their_order(rig: &Rig, longest: usize) {
    let (mut bursts, other) = (Bursts::new(rig), rig.with_queue(rig.device.0, 0));
    for (round, length) in (0..longest).step_by(7).enumerate() {
        assert_eq!(bursts.enqueue(length), Ok(()));
        match round % 4 {
            0 => assert_eq!(rig.read(&bursts.state), bursts.model),
            1 => ok!(clFlush(rig.queue.0)),
            2 => {
                let mut done = std::ptr::null_mut();
                ok!(clEnqueueMarkerWithWaitList(rig.queue.0, 0, std::ptr::null(), &raw mut done));
                ok!(clFlush(rig.queue.0));
                ok!(clEnqueueBarrierWithWaitList(other.queue.0, 1, &done, std::ptr::null_mut()));
                ok!(clReleaseEvent(done));
                assert_eq!(other.read(&bursts.state), bursts.model);
            }
            _ => std::thread::sleep(std::time::Duration::from_micros(300)),
        }
    }
    assert_eq!(rig.read(&bursts.state), bursts.model);
}

/// Also without a flush, which many programs leave out.
pub fn reach_host_memory(rig: &Rig) {
    let flags = CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER;
    // SAFETY: the context is live, and the word is freed last.
    let word = unsafe { AtomicU32::from_ptr(clSVMAlloc(rig.context.0, flags, 4, 0).cast()) };
    let (count, aside) = (rig.build(SOURCE, "").kernel("count", &[]), rig.zeros::<u32>(1));
    for length in (1..200).step_by(13) {
        word.store(0, Ordering::SeqCst);
        ok!(clSetKernelArgSVMPointer(count.handle(), 0, word.as_ptr().cast()));
        (0..length).for_each(|_| rig.launch(&count, &[1], &[]));
        if length % 2 == 0 {
            assert!(eventually(|| word.load(Ordering::SeqCst) == length));
        }
        // The launch whose end the host sees is not the one that wrote.
        count.set(0, &aside);
        rig.launch(&count, &[1], &[]);
        rig.finish();
        assert_eq!(word.load(Ordering::SeqCst), length);
    }
    // SAFETY: the launches are over.
    unsafe { clSVMFree(rig.context.0, word.as_ptr().cast()) };
}
