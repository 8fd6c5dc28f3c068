//! Replaying 100 recorded launches, each of which depends on the one before.

use std::ptr::{null, null_mut};

use anyhow::Result;
use ferrule_client::extension;
use ferrule_client::loader::check;
use ferrule_client::sys::*;

use super::Cases;
use super::overhead::SOURCE;
use crate::bench::*;

const COMMANDS: u32 = 100;
const ITEMS: usize = 64;

pub fn register(cases: &mut Cases) {
    cases.add("command_buffers/replay", |b| replay(b, false));
    cases.add("command_buffers/update_and_replay", |b| replay(b, true));
}

/// With `mutable`, an argument of the last launch changes before each replay.
fn replay(b: &Bench, mutable: bool) -> Result<()> {
    b.require_extension(&[if mutable {
        "cl_khr_command_buffer_mutable_dispatch"
    } else {
        "cl_khr_command_buffer"
    }])?;
    let (device, state) = (b.context.device, b.input(&[0u32; ITEMS])?);
    let kernel = b.kernel(SOURCE, "advance", &[&state, &3])?;
    let flags =
        [CL_COMMAND_BUFFER_FLAGS_KHR, if mutable { CL_COMMAND_BUFFER_MUTABLE_KHR } else { 0 }, 0];
    let (mut status, mut command, mut last_term, mut replays) = (0, null_mut(), COMMANDS, 0);

    // SAFETY: each function has the type of its name, the handles are live, and each list is
    // terminated or as long as its count.
    unsafe {
        let create = extension!(device, clCreateCommandBufferKHR: clCreateCommandBufferKHR_t);
        let record = extension!(device, clCommandNDRangeKernelKHR: clCommandNDRangeKernelKHR_t);
        let finalize = extension!(device, clFinalizeCommandBufferKHR: clFinalizeCommandBufferKHR_t);
        let enqueue = extension!(device, clEnqueueCommandBufferKHR: clEnqueueCommandBufferKHR_t);
        let release = extension!(device, clReleaseCommandBufferKHR: clReleaseCommandBufferKHR_t);
        let update = match mutable {
            true => {
                Some(extension!(device, clUpdateMutableCommandsKHR: clUpdateMutableCommandsKHR_t))
            }
            false => None,
        };

        let buffer = create(1, &b.queue.raw(), flags.as_ptr(), &mut status);
        check("clCreateCommandBufferKHR", status)?;
        for term in 1..=COMMANDS {
            kernel.set(2, &term)?;
            let handle = if mutable { &raw mut command } else { null_mut() };
            status = record(
                buffer,
                null_mut(),
                null(),
                kernel.raw(),
                1,
                null(),
                &ITEMS,
                null(),
                0,
                null(),
                null_mut(),
                handle,
            );
            check("clCommandNDRangeKernelKHR", status)?;
        }
        check("clFinalizeCommandBufferKHR", finalize(buffer))?;

        b.time(|| {
            replays += 1;
            if let Some(update) = update {
                last_term += 1;
                let argument = cl_mutable_dispatch_arg_khr {
                    arg_index: 2,
                    arg_size: 4,
                    arg_value: (&raw const last_term).cast(),
                };
                let change = cl_mutable_dispatch_config_khr {
                    command,
                    num_args: 1,
                    arg_list: &argument,
                    ..std::mem::zeroed()
                };
                let kind = CL_STRUCTURE_TYPE_MUTABLE_DISPATCH_CONFIG_KHR;
                check(
                    "clUpdateMutableCommandsKHR",
                    update(buffer, 1, &kind, &mut (&raw const change).cast()),
                )?;
            }
            check(
                "clEnqueueCommandBufferKHR",
                enqueue(0, null_mut(), buffer, 0, null(), null_mut()),
            )
        })?;
        check("clReleaseCommandBufferKHR", release(buffer))?;
    }

    let terms = (1..=replays)
        .flat_map(|replay| (1..COMMANDS).chain([COMMANDS + if mutable { replay } else { 0 }]));
    let expected = terms.fold(0u32, |x, term| x.wrapping_mul(3).wrapping_add(term));
    b.check_equal(&state, |_| expected)
}
