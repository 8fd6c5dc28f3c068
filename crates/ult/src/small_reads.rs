//! A host that indexes a buffer, one read or mapping for each element, between commands that change it.

use std::ptr::{null, null_mut};

use crate::api::*;
use crate::rig::{Buffer, Kernel, Owned, Rig};
use crate::{ok, try_create};

/// Not a whole number of the lines that the driver reads ahead.
const WORDS: usize = 300;

/// In words, and aligned for every device.
const PART_START: usize = 256;

fn word(rig: &Rig, buffer: cl_mem, index: usize) -> u32 {
    let mut word = 0_u32;
    let to = (&raw mut word).cast();
    ok!(clEnqueueReadBuffer(rig.queue.0, buffer, CL_TRUE, 4 * index, 4, to, 0, null(), null_mut()));
    word
}

pub fn element(rig: &Rig, buffer: &Buffer<u32>, index: usize) -> u32 {
    word(rig, buffer.handle(), index)
}

fn through_mapping<T>(
    rig: &Rig,
    buffer: cl_mem,
    index: usize,
    flags: u64,
    action: impl FnOnce(&mut u32) -> T,
) -> T {
    #[rustfmt::skip]
    let mapped = try_create!(clEnqueueMapBuffer(rig.queue.0, buffer, CL_TRUE, flags, 4 * index, 4, 0, null(), null_mut()));
    let mapped = mapped.expect("the word is in the buffer");
    // SAFETY: the word is mapped.
    let result = action(unsafe { &mut *mapped.cast() });
    ok!(clEnqueueUnmapMemObject(rig.queue.0, buffer, mapped, 0, null(), null_mut()));
    result
}

/// `advance` is that of [`traffic`](crate::traffic). A second queue joins in for the last steps.
pub fn see_every_write(rig: &Rig, advance: &Kernel, steps: usize) {
    let (mut random, other) = (fastrand::Rng::with_seed(1), rig.with_queue(rig.device.0, 0));
    let mut model: Vec<u32> = (0..WORDS as u32).collect();
    let buffer = rig.buffer(&model);
    let (whole, region) = (buffer.handle(), [4 * PART_START, 4 * (WORDS - PART_START)]);
    let part = try_create!(clCreateSubBuffer(
        whole,
        0,
        CL_BUFFER_CREATE_TYPE_REGION,
        region.as_ptr().cast()
    ));
    let part = Owned(part.expect("the region is valid"), clReleaseMemObject);
    for step in 0..steps {
        let is_shared = step >= steps * 3 / 4;
        if is_shared {
            rig.finish();
        }
        let writer = if is_shared && random.bool() { &other } else { rig };
        let (at, value) = (random.usize(PART_START - 2..PART_START + 2), random.u32(..));
        let (memory, index) = match at.checked_sub(PART_START).filter(|_| random.bool()) {
            Some(index) => (part.0, index),
            None => (whole, at),
        };
        let (queue, from) = (writer.queue.0, (&raw const value).cast());
        match random.u32(..24) {
            0 => ok!(clEnqueueWriteBuffer(
                queue,
                memory,
                CL_TRUE,
                4 * index,
                4,
                from,
                0,
                null(),
                null_mut()
            )),
            1 => ok!(clEnqueueFillBuffer(
                queue,
                memory,
                from,
                4,
                4 * index,
                4,
                0,
                null(),
                null_mut()
            )),
            2 => {
                let flags = [CL_MAP_WRITE, CL_MAP_WRITE_INVALIDATE_REGION][random.usize(..2)];
                through_mapping(writer, memory, index, flags, |word| *word = value);
            }
            3 => {
                let term = value.wrapping_sub(model[at]);
                advance.set(0, &buffer);
                (1..).zip([1, term]).for_each(|(index, it)| advance.set(index, &it));
                writer.launch(advance, &[WORDS], &[]);
                model.iter_mut().for_each(|word| *word = word.wrapping_add(term));
            }
            4 => {
                let commands = try_create!(clCreateCommandBufferKHR(1, &queue, null()));
                let commands = Owned(commands.expect("the queue suits"), clReleaseCommandBufferKHR);
                #[rustfmt::skip]
                ok!(clCommandFillBufferKHR(commands.0, null_mut(), null(), memory, from, 4, 4 * index, 4, 0, null(), null_mut(), null_mut()));
                ok!(clFinalizeCommandBufferKHR(commands.0));
                ok!(clEnqueueCommandBufferKHR(0, null_mut(), commands.0, 0, null(), null_mut()));
            }
            5..8 => {
                let old = through_mapping(rig, memory, index, CL_MAP_WRITE, |word| *word);
                assert_eq!(old, model[at], "in step {step}");
                continue;
            }
            _ => {
                assert_eq!(word(rig, memory, index), model[at], "in step {step}");
                continue;
            }
        }
        model[at] = value;
        if is_shared {
            writer.finish();
        }
    }
}
