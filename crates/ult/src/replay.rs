//! A command buffer of launches and copies, replayed on two queues and checked on the host.

use std::ptr::{null, null_mut};

use crate::api::*;
use crate::rig::{Kernel, Owned, Rig};
use crate::{ok, try_create};

const ITEMS: usize = 64;

/// `advance` is the kernel of [`crate::traffic::SOURCE`].
pub fn run(rig: &Rig, advance: &Kernel, launches: u32, replays: usize) {
    let flags = [CL_COMMAND_BUFFER_FLAGS_KHR, CL_COMMAND_BUFFER_SIMULTANEOUS_USE_KHR, 0];
    let commands = try_create!(clCreateCommandBufferKHR(1, &rig.queue.0, flags.as_ptr()));
    let commands = Owned(commands.unwrap(), clReleaseCommandBufferKHR);
    let (state, halfway) = (rig.zeros::<u32>(ITEMS), rig.zeros::<u32>(ITEMS));
    let (buffer, none, kernel) = (commands.0, null_mut(), advance.handle());
    advance.set(0, &state);
    advance.set(1, &3u32);
    for term in 0..launches {
        if term == launches / 2 {
            let (from, to, bytes) = (state.handle(), halfway.handle(), 4 * ITEMS);
            #[rustfmt::skip]
            ok!(clCommandCopyBufferKHR(
                buffer, none, null(), from, to, 0, 0, bytes, 0, null(), null_mut(), null_mut()
            ));
        }
        advance.set(2, &term);
        #[rustfmt::skip]
        ok!(clCommandNDRangeKernelKHR(
            buffer, none, null(), kernel, 1, null(), &ITEMS, null(), 0, null(), null_mut(), null_mut()
        ));
    }
    ok!(clFinalizeCommandBufferKHR(buffer));

    let (other, mut last) = (rig.with_queue(rig.device.0, 0), None::<Owned<cl_event>>);
    let after =
        |start: u32, count| (0..count).fold(start, |x, n| x.wrapping_mul(3).wrapping_add(n));
    let mut expected = [0; 2];
    for replay in 0..replays {
        let (mut queue, mut done) = ([rig, &other][replay / 2 % 2].queue.0, null_mut());
        let waits = last.as_ref().map_or(null(), |event| &raw const event.0);
        ok!(clEnqueueCommandBufferKHR(
            1,
            &mut queue,
            buffer,
            last.is_some().into(),
            waits,
            &mut done
        ));
        last = Some(Owned(done, clReleaseEvent));
        expected = [launches, launches / 2].map(|count| after(expected[0], count));
    }
    // The replays outlive their command buffer.
    drop(commands);
    other.finish();
    assert_eq!([rig.read(&state), rig.read(&halfway)], expected.map(|word| vec![word; ITEMS]));
}
