//! Moving data. Host memory is ordinary: neither pinned nor specially aligned.

use std::cell::RefCell;
use std::ptr::{null, null_mut};
use std::rc::Rc;

use anyhow::Result;
use ferrule_client::call;
use ferrule_client::sys::CL_TRUE;

use super::{Cases, add};
use crate::bench::*;

/// A rectangle is the inside of a grid with a border, in words.
const WIDTH: usize = 4096;
const BORDER: usize = 16;
const PITCH: usize = WIDTH + 2 * BORDER;
const INSIDE: [usize; 3] = [4 * BORDER, BORDER, 0];
const CORNER: [usize; 3] = [0; 3];

pub fn register(cases: &mut Cases) {
    add!(cases, "transfer": write read copy fill read_rect write_rect copy_rect);
}

pub fn words(b: &Bench) -> usize {
    b.pick(1, 256, 256) << 18
}

/// Times `read`, which fills host memory, and checks that memory.
pub fn time_read(
    b: &Bench,
    count: usize,
    read: impl Fn(&mut [u32]) -> Result<()>,
    expected: impl Fn(usize) -> u32,
) -> Result<()> {
    let host = Rc::new(RefCell::new(poison::<u32>(count)));
    let shared = host.clone();
    b.poison_with(move |_| {
        shared.borrow_mut().fill(poison(1)[0]);
        Ok(())
    });
    b.time(|| read(&mut host.borrow_mut()))?;
    host.borrow().iter().enumerate().try_for_each(|(i, got)| expect_equal(i, *got, expected(i)))
}

fn write(b: &Bench) -> Result<()> {
    let (data, target) = (bits::<u32>(words(b)), b.output(words(b))?);
    b.time(|| b.queue.write(&target, 0, &data))?;
    b.check_equal(&target, |i| data[i])
}

fn read(b: &Bench) -> Result<()> {
    let data = bits::<u32>(words(b));
    let source = b.input(&data)?;
    time_read(b, data.len(), |host| b.queue.read_into(&source, 0, host), |i| data[i])
}

fn copy(b: &Bench) -> Result<()> {
    let data = bits::<u32>(words(b));
    let (source, target) = (b.input(&data)?, b.output(data.len())?);
    b.time(|| b.queue.copy(&source, &target))?;
    b.check_equal(&target, |i| data[i])
}

fn fill(b: &Bench) -> Result<()> {
    let (pattern, target) = (fastrand::u32(..), b.output(words(b))?);
    b.time(|| b.queue.fill(&target, pattern))?;
    b.check_equal(&target, |_| pattern)
}

/// A grid, and the region of its inside.
fn grid(b: &Bench) -> (Vec<u32>, [usize; 3]) {
    let height = words(b) / WIDTH;
    (bits(PITCH * (height + 2 * BORDER)), [4 * WIDTH, height, 1])
}

/// Where word `i` of the inside lies in the grid.
fn in_grid(i: usize) -> usize {
    (i / WIDTH + BORDER) * PITCH + i % WIDTH + BORDER
}

fn read_rect(b: &Bench) -> Result<()> {
    let (data, region) = grid(b);
    let source = b.input(&data)?;
    // SAFETY: the call blocks, and `host` holds the packed region.
    let read = |host: &mut [u32]| unsafe {
        call!(clEnqueueReadBufferRect(
            b.queue.raw(),
            source.raw(),
            CL_TRUE,
            INSIDE.as_ptr(),
            CORNER.as_ptr(),
            region.as_ptr(),
            4 * PITCH,
            0,
            0,
            0,
            host.as_mut_ptr().cast(),
            0,
            null(),
            null_mut()
        ))
    };
    time_read(b, words(b), read, |i| data[in_grid(i)])
}

fn write_rect(b: &Bench) -> Result<()> {
    let ((data, region), target) = (grid(b), b.output::<u32>(words(b))?);
    // SAFETY: the call blocks, and `data` holds the region at that origin and pitch.
    b.time(|| unsafe {
        call!(clEnqueueWriteBufferRect(
            b.queue.raw(),
            target.raw(),
            CL_TRUE,
            CORNER.as_ptr(),
            INSIDE.as_ptr(),
            region.as_ptr(),
            0,
            0,
            4 * PITCH,
            0,
            data.as_ptr().cast(),
            0,
            null(),
            null_mut()
        ))
    })?;
    b.check_equal(&target, |i| data[in_grid(i)])
}

fn copy_rect(b: &Bench) -> Result<()> {
    let (data, region) = grid(b);
    let (source, target) = (b.input(&data)?, b.output::<u32>(words(b))?);
    // SAFETY: the handles are live, and each array has three elements.
    b.time(|| unsafe {
        call!(clEnqueueCopyBufferRect(
            b.queue.raw(),
            source.raw(),
            target.raw(),
            INSIDE.as_ptr(),
            CORNER.as_ptr(),
            region.as_ptr(),
            4 * PITCH,
            0,
            0,
            0,
            0,
            null(),
            null_mut()
        ))
    })?;
    b.check_equal(&target, |i| data[in_grid(i)])
}
