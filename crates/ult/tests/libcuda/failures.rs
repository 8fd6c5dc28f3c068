use ferrule_ult::bursts::Bursts;
use ferrule_ult::process::alone;
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, fork};

use crate::*;

/// Uploads, fills, launches and downloads. Gives the first error.
fn round(rig: &Rig, advance: &Kernel) -> Result<(), i32> {
    const WORDS: usize = 40_000;
    let check = |code| if code == CL_SUCCESS { Ok(()) } else { Err(code) };
    let buffer =
        try_create!(clCreateBuffer(rig.context.0, CL_MEM_READ_WRITE, 4 * WORDS, null_mut()))?;
    let (buffer, queue, mut words) =
        (Owned(buffer, clReleaseMemObject), rig.queue.0, vec![4_u32; WORDS]);
    let (host, nine) = (words.as_mut_ptr().cast(), std::ptr::from_ref(&9_u32).cast());
    advance.set(0, &buffer);
    (1..).zip([2_u32, 1]).for_each(|(index, value)| advance.set(index, &value));
    check(code!(clEnqueueWriteBuffer(
        queue,
        buffer.0,
        CL_TRUE,
        0,
        4 * WORDS,
        host,
        0,
        null(),
        null_mut()
    )))?;
    check(code!(clEnqueueFillBuffer(queue, buffer.0, nine, 4, 4, 4, 0, null(), null_mut())))?;
    check(rig.try_launch(advance, &[2], &[]))?;
    check(code!(clEnqueueReadBuffer(
        queue,
        buffer.0,
        CL_TRUE,
        0,
        4 * WORDS,
        host,
        0,
        null(),
        null_mut()
    )))?;
    assert_eq!((&words[..3], words[WORDS - 1]), (&[9, 19, 4][..], 4));
    Ok(())
}

fn assert_new_context_works(machine: &Machine) {
    let rig = machine.rig();
    assert_eq!(round(&rig, &advance(&rig)), Ok(()));
}

#[test]
fn given_any_call_that_fails_then_the_result_is_right_or_an_error_and_nothing_is_left() {
    for successes in 0.. {
        let machine = Machine::new(Card::T4);
        let rig = machine.rig();
        let advance = advance(&rig);
        machine.cuda.fail_call_after(successes);
        let outcome = round(&rig, &advance);
        if machine.cuda.statistics().calls <= successes {
            return assert!(outcome.is_ok() && successes > 20);
        }
        assert_new_context_works(&machine);
    }
}

#[test]
fn given_a_call_that_fails_in_a_burst_then_no_launch_is_lost_without_an_error() {
    let machine = Machine::new(Card::T4);
    for successes in (0..200).step_by(3) {
        let rig = machine.rig();
        let mut bursts = Bursts::new(&rig);
        assert_eq!(bursts.enqueue(20), Ok(()));
        machine.cuda.fail_call_after(successes);
        _ = bursts.enqueue(200);
        let finished = code!(clFinish(rig.queue.0));
        machine.cuda.fail_call_after(u64::MAX / 2);
        if finished == CL_SUCCESS {
            assert_eq!(rig.read(&bursts.state), bursts.model, "after {successes} calls");
        }
    }
    assert_new_context_works(&machine);
}

#[test]
fn given_a_fault_then_all_events_from_there_fail_and_a_new_context_works() {
    let machine = Machine::new(Card::T4);
    let rig = machine.rig();
    let program = rig.build("kernel void k(global int* p, long at) { p[at] = 1; }", "");
    let word = rig.zeros::<i32>(1);
    let [sound, wild] = [0, 1_i64 << 44].map(|at| program.kernel("k", &[&word, &at]));
    let before = rig.launch_one(&sound, &[]);
    rig.finish();
    let start = Owned(try_create!(clCreateUserEvent(rig.context.0)).unwrap(), clReleaseEvent);
    let events = [&wild, &sound].map(|kernel| rig.launch_one(kernel, &[start.0]));
    ok!(clSetUserEventStatus(start.0, CL_COMPLETE));
    assert!(eventually(|| events.iter().all(|event| status(event) < 0)));
    assert_eq!((status(&before), status(&events[0])), (CL_COMPLETE, CL_OUT_OF_RESOURCES));
    assert_new_context_works(&machine);
}

#[test]
fn given_full_video_memory_then_the_pools_are_emptied_before_an_allocation_fails() {
    let machine = Machine::new(Card { video_bytes: 512 << 20, ..Card::T4 });
    let rig = machine.rig();
    let allocate = |mebibytes: usize| {
        let buffer = try_create!(clCreateBuffer(rig.context.0, 0, mebibytes << 20, null_mut()))?;
        let buffer = Owned(buffer, clReleaseMemObject);
        match code!(clEnqueueMigrateMemObjects(rig.queue.0, 1, &buffer.0, 0, 0, null(), null_mut()))
        {
            CL_SUCCESS => rig.finish(),
            code => return Err(code),
        }
        Ok(buffer)
    };
    drop(allocate(8).unwrap());
    let _held = [allocate(254).unwrap(), allocate(254).unwrap()];
    assert_eq!(allocate(8).err(), Some(CL_MEM_OBJECT_ALLOCATION_FAILURE));
}

#[test]
fn given_ptx_that_is_refused_then_the_launch_fails_and_the_queue_goes_on() {
    let machine = Machine::new(Card::T4);
    let rig = machine.rig();
    let program = rig.build(r#"kernel void k() { asm volatile("unknown.instruction;"); }"#, "");
    assert_eq!(rig.try_launch(&program.kernel("k", &[]), &[1], &[]), CL_OUT_OF_RESOURCES);
    assert_eq!(round(&rig, &advance(&rig)), Ok(()));
}

#[test]
fn given_a_forked_child_then_it_gets_an_error_and_the_parent_goes_on() {
    alone(|| {
        let machine = Machine::new(Card::T4);
        assert_new_context_works(&machine);
        // SAFETY: the driver's locks are free after a fork, and the child must not reach the mock's.
        match unsafe { fork() }.unwrap() {
            ForkResult::Parent { child } => {
                assert_eq!(waitpid(child, None), Ok(WaitStatus::Exited(child, 0)));
            }
            ForkResult::Child => {
                let rig = machine.rig();
                std::process::exit(
                    (round(&rig, &advance(&rig)) != Err(CL_OUT_OF_RESOURCES)).into(),
                );
            }
        }
        assert_new_context_works(&machine);
    });
}
