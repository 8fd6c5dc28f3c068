//! A seeded mix of transfers and launches over several queues, checked against a model on the host.

use std::ptr::{null, null_mut};

use crate::api::*;
use crate::rig::{Buffer, Kernel, Owned, Rig};
use crate::{ok, try_create};

/// The kernel that [`run`] launches.
pub const SOURCE: &str = "
    kernel void advance(global uint* state, uint factor, uint term) {
        state[get_global_id(0)] = state[get_global_id(0)] * factor + term;
    }";

struct Random(u64);

impl Random {
    fn below(&mut self, end: usize) -> usize {
        self.0 = self.0.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
        (self.0 >> 24) as usize % end
    }

    /// From 1 to `most`, with each magnitude as likely as the next.
    fn size(&mut self, most: usize) -> usize {
        let limit = most >> self.below(most.ilog2() as usize + 1);
        limit - self.below(limit.div_ceil(2))
    }

    fn bytes(&mut self, count: usize) -> Vec<u8> {
        let start = self.below(1 << 30) as u32;
        (start..).take(count).map(|index| (index.wrapping_mul(0x9e37_79b1) >> 24) as u8).collect()
    }

    /// Where a region lies in `room` bytes, which hold it twice over.
    fn rect(&mut self, [width, height, depth]: [usize; 3], room: usize) -> Rect {
        let row = width + self.below(width.div_ceil(3));
        let slice = row * (height + self.below(height.div_ceil(3)));
        Rect { origin: [self.below(room - slice * depth + 1), 0, 0], row, slice }
    }
}

struct Rect {
    origin: [usize; 3],
    row: usize,
    slice: usize,
}

fn copy_rect(
    from: &[u8],
    source: &Rect,
    to: &mut [u8],
    target: &Rect,
    [width, height, depth]: [usize; 3],
) {
    for (y, z) in (0..depth).flat_map(|z| (0..height).map(move |y| (y, z))) {
        let start = |rect: &Rect| rect.origin[0] + y * rect.row + z * rect.slice;
        to[start(target)..][..width].copy_from_slice(&from[start(source)..][..width]);
    }
}

struct Tracked {
    buffer: Buffer<u8>,
    model: Vec<u8>,
    last_use: Owned<cl_event>,
}

/// Runs `steps` commands on the rigs' queues, which share a context, over buffers of `bytes` bytes.
pub fn run(rigs: &[Rig], advance: &Kernel, bytes: usize, steps: usize, seed: u64) {
    let mut random = Random(seed);
    let mut tracked: Vec<_> = (0..3)
        .map(|_| {
            let model = random.bytes(bytes);
            let ready = try_create!(clCreateUserEvent(rigs[0].context.0)).unwrap();
            ok!(clSetUserEventStatus(ready, CL_COMPLETE));
            Tracked {
                buffer: rigs[0].buffer(&model),
                model,
                last_use: Owned(ready, clReleaseEvent),
            }
        })
        .collect();
    // Host memory that commands use, and what it must hold in the end.
    let mut lent: Vec<(Vec<u8>, Vec<u8>)> = Vec::new();
    for step in 1..=steps {
        tracked.swap(0, random.below(3));
        let [first, second, _] = &mut tracked[..] else { unreachable!("there are three") };
        let queue = rigs[random.below(rigs.len())].queue.0;
        lent.extend(enqueue(queue, advance, first, second, &mut random));
        if step % 50 == 0 || step == steps {
            rigs.iter().for_each(Rig::finish);
            assert!(
                lent.drain(..).all(|(got, expected)| got == expected),
                "a read before step {step}"
            );
        }
    }
    for Tracked { buffer, model, .. } in &tracked {
        assert!(rigs[0].read(buffer) == *model, "a buffer's content in the end");
    }
}

fn enqueue(
    queue: cl_command_queue,
    advance: &Kernel,
    own: &mut Tracked,
    other: &mut Tracked,
    random: &mut Random,
) -> Option<(Vec<u8>, Vec<u8>)> {
    let (room, memory, blocking) =
        (own.model.len(), own.buffer.handle(), u32::from(random.below(4) == 0));
    let (waits, mut event, mut lent) = ([own.last_use.0, other.last_use.0], null_mut(), None);
    let (waits, done) = (waits.as_ptr(), &raw mut event);

    let width = random.size(room / 2);
    let height = if random.below(2) == 0 { 1 } else { random.size(room / 2 / width) };
    let region = [width, height, random.size((room / 2 / width / height).min(5))];
    let host_room = 2 * region.iter().product::<usize>();
    let (here, there, host) =
        (random.rect(region, room), random.rect(region, room), random.rect(region, host_room));
    let (at, size) = (here.origin.as_ptr(), region.as_ptr());
    match random.below(7) {
        0 => {
            let data = random.bytes(host_room);
            copy_rect(&data, &host, &mut own.model, &here, region);
            ok!(clEnqueueWriteBufferRect(
                queue,
                memory,
                blocking,
                at,
                host.origin.as_ptr(),
                size,
                here.row,
                here.slice,
                host.row,
                host.slice,
                data.as_ptr().cast(),
                1,
                waits,
                done
            ));
            let expected = data.clone();
            lent = Some((data, expected));
        }
        1 => {
            let (mut got, mut expected) = (vec![0xee; host_room], vec![0xee; host_room]);
            copy_rect(&own.model, &here, &mut expected, &host, region);
            ok!(clEnqueueReadBufferRect(
                queue,
                memory,
                blocking,
                at,
                host.origin.as_ptr(),
                size,
                here.row,
                here.slice,
                host.row,
                host.slice,
                got.as_mut_ptr().cast(),
                1,
                waits,
                done
            ));
            lent = Some((got, expected));
        }
        2 => {
            copy_rect(&other.model, &there, &mut own.model, &here, region);
            ok!(clEnqueueCopyBufferRect(
                queue,
                other.buffer.handle(),
                memory,
                there.origin.as_ptr(),
                at,
                size,
                there.row,
                there.slice,
                here.row,
                here.slice,
                2,
                waits,
                done
            ));
            ok!(clRetainEvent(event));
            other.last_use = Owned(event, clReleaseEvent);
        }
        3 => {
            let period = 1 << random.below(8);
            let (pattern, count) = (random.bytes(period), random.size(room / period));
            let start = period * random.below(room / period - count + 1);
            own.model[start..][..count * period].copy_from_slice(&pattern.repeat(count));
            let pattern = pattern.as_ptr().cast();
            ok!(clEnqueueFillBuffer(
                queue,
                memory,
                pattern,
                period,
                start,
                count * period,
                1,
                waits,
                done
            ));
        }
        4 => ok!(clEnqueueMarkerWithWaitList(queue, 1, waits, done)),
        _ => {
            let (items, factor, term) =
                (64 * random.size(room / 256), random.below(1000) as u32 | 1, 7u32);
            for word in own.model.as_chunks_mut().0.iter_mut().take(items) {
                *word =
                    u32::from_le_bytes(*word).wrapping_mul(factor).wrapping_add(term).to_le_bytes();
            }
            advance.set(0, &own.buffer);
            advance.set(1, &factor);
            advance.set(2, &term);
            ok!(clEnqueueNDRangeKernel(
                queue,
                advance.handle(),
                1,
                null(),
                &items,
                &64,
                1,
                waits,
                done
            ));
        }
    }
    own.last_use = Owned(event, clReleaseEvent);
    lent
}
