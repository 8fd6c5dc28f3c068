//! Recording, replaying and updating.

use std::ptr::{null, null_mut};

use ferrule_ult::api::*;
use ferrule_ult::rig::{Owned, Rig};
use ferrule_ult::{code, ok, query, try_create};

use crate::support::{Event, Machine};

fn command_buffer(rig: &Rig, flags: u64) -> Owned<cl_command_buffer_khr> {
    let properties = [CL_COMMAND_BUFFER_FLAGS_KHR, flags, 0];
    Owned(
        try_create!(clCreateCommandBufferKHR(1, &rig.queue.0, properties.as_ptr())).unwrap(),
        clReleaseCommandBufferKHR,
    )
}

fn replay(commands: &Owned<cl_command_buffer_khr>) -> i32 {
    code!(clEnqueueCommandBufferKHR(0, null_mut(), commands.0, 0, null(), null_mut()))
}

#[test]
fn transfers_replay_in_the_order_of_recording() {
    Machine::each(|rig| {
        let (commands, words, mut point) = (command_buffer(rig, 0), rig.buffer(&[1_u32, 2, 3]), 0);
        let (buffer, none) = (words.handle(), null_mut());
        for from in [4, 0] {
            ok!(clCommandCopyBufferKHR(
                commands.0,
                none,
                null(),
                buffer,
                buffer,
                from,
                from + 4,
                4,
                0,
                null(),
                &mut point,
                null_mut()
            ));
        }
        let wait = |point| {
            code!(clCommandBarrierWithWaitListKHR(
                commands.0,
                none,
                null(),
                1,
                &point,
                null_mut(),
                null_mut()
            ))
        };
        assert_eq!(
            [wait(point + 1), wait(point)],
            [CL_INVALID_SYNC_POINT_WAIT_LIST_KHR, CL_SUCCESS]
        );
        assert_eq!(replay(&commands), CL_INVALID_OPERATION);
        ok!(clFinalizeCommandBufferKHR(commands.0));
        for expected in [[1, 1, 2], [1, 1, 1]] {
            assert_eq!((replay(&commands), rig.read(&words)), (CL_SUCCESS, expected.to_vec()));
        }
    });
}

#[test]
fn an_update_is_all_or_nothing_and_spares_replays_in_flight() {
    let rig = Rig::cpu();
    let (commands, words) =
        (command_buffer(&rig, CL_COMMAND_BUFFER_MUTABLE_KHR), rig.zeros::<u32>(3));
    let source = "kernel void k(global uint* w, uint digit) { w[get_global_id(0)] = w[get_global_id(0)] * 10 + digit; }";
    let (kernel, mut command) = (rig.build(source, "").kernel("k", &[&words]), null_mut());
    ok!(clCommandNDRangeKernelKHR(
        commands.0,
        null_mut(),
        null(),
        kernel.handle(),
        1,
        null(),
        &3,
        null(),
        0,
        null(),
        null_mut(),
        &mut command
    ));
    ok!(clFinalizeCommandBufferKHR(commands.0));
    let state =
        || query!(clGetCommandBufferInfoKHR(commands.0, CL_COMMAND_BUFFER_STATE_KHR) as u32);
    assert_eq!(
        (state(), replay(&commands)),
        (CL_COMMAND_BUFFER_STATE_FINALIZED_KHR, CL_INVALID_OPERATION)
    );

    let update = |digit: u32, global: usize, local: usize| {
        let argument = cl_mutable_dispatch_arg_khr {
            arg_index: 1,
            arg_size: 4,
            arg_value: (&raw const digit).cast(),
        };
        let config = cl_mutable_dispatch_config_khr {
            command,
            num_args: 1,
            arg_list: &argument,
            global_work_size: &global,
            local_work_size: &local,
            ..Default::default()
        };
        code!(clUpdateMutableCommandsKHR(
            commands.0,
            1,
            &CL_STRUCTURE_TYPE_MUTABLE_DISPATCH_CONFIG_KHR,
            &(&raw const config)
        ))
    };
    let gate = Event::user(&rig);
    Event::marker(&rig, &[&gate]);
    assert_eq!(
        [update(1, 3, 1), replay(&commands), update(2, 2, 1), replay(&commands)],
        [CL_SUCCESS; 4]
    );
    assert_eq!([update(3, 3, 2), replay(&commands)], [CL_INVALID_WORK_GROUP_SIZE, CL_SUCCESS]);
    gate.set(CL_COMPLETE);
    assert_eq!(rig.read(&words), [122, 122, 1]);
}
