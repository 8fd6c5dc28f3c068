use std::ffi::{CStr, c_char, c_void};
use std::sync::Mutex;

use ferrule_kmd::nvidia::abi::values::ROBUST_CHANNEL_GR_EXCEPTION;
use ferrule_ult::code;
use ferrule_ult::gpu::Condition;

use crate::*;

unsafe extern "C" fn note(message: *const c_char, _: *const c_void, _: usize, log: *mut c_void) {
    // SAFETY: the message is a string, and `log` comes from `rig_with_log`.
    let (message, log) = unsafe { (CStr::from_ptr(message), &*log.cast::<Mutex<String>>()) };
    log.lock().unwrap().push_str(message.to_str().unwrap());
}

/// The log collects what the context's callback is told.
fn rig_with_log(machine: &Machine) -> (Rig, &'static Mutex<String>) {
    let (device, log) =
        (machine.devices(CL_DEVICE_TYPE_GPU)[0], Box::leak(Box::<Mutex<String>>::default()));
    let context = try_create!(clCreateContext(
        null(),
        1,
        &device,
        Some(note),
        std::ptr::from_mut(log).cast()
    ))
    .unwrap();
    let queue = Owned(
        try_create!(clCreateCommandQueue(context, device, 0)).unwrap(),
        clReleaseCommandQueue,
    );
    (
        Rig {
            queue,
            context: Owned(context, clReleaseContext),
            device: Owned(device, clReleaseDevice),
        },
        log,
    )
}

fn assert_new_context_works(machine: &Machine) {
    let rig = machine.rig();
    let state = rig.buffer(&[4u32]);
    rig.launch(&program(&rig).kernel("advance", &[&state, &2u32, &1u32]), &[1], &[]);
    assert_eq!(rig.read(&state), [9]);
}

#[test]
fn given_a_trap_then_all_events_from_there_fail_and_a_new_context_works() {
    let machine = Machine::new(Model::H100);
    let (rig, log) = rig_with_log(&machine);
    let state = rig.zeros::<u32>(1 << 18);
    let advance = program(&rig).kernel("advance", &[&state, &1u32, &1u32]);
    let before = rig.launch_one(&advance, &[]);
    rig.finish();
    let gate = Gate::close(&rig);
    let after = rig.launch_one(&advance, &[]);
    let (mut host, mut read) = (vec![0u32; 1 << 18], null_mut());
    ok!(clEnqueueReadBuffer(
        rig.queue.0,
        state.handle(),
        CL_FALSE,
        0,
        1 << 20,
        host.as_mut_ptr().cast(),
        0,
        null(),
        &mut read
    ));
    let read = Owned(read, clReleaseEvent);

    machine.os.fault_next_kernel(ROBUST_CHANNEL_GR_EXCEPTION);
    assert_eq!(code!(clWaitForEvents(1, &read.0)), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    assert_eq!([&before, &gate.event, &after, &read].map(status), [CL_COMPLETE, -5, -5, -5]);
    assert!(eventually(|| log.lock().unwrap().contains("a kernel trapped")));
    // The upload's channel is in another group than the four that faulted.
    assert!(machine.os.statistics().stopped_channels >= 5);
    assert_eq!(rig.try_launch(&advance, &[1], &[]), CL_OUT_OF_RESOURCES);
    assert_new_context_works(&machine);
}

#[test]
fn given_a_stray_pointer_then_the_message_names_the_address() {
    let machine = Machine::new(Model::H100);
    let (rig, log) = rig_with_log(&machine);
    let advance = program(&rig).kernel("advance", &[&null::<u8>(), &1u32, &1u32]);
    rig.launch(&advance, &[1], &[]);
    assert_eq!(code!(clFinish(rig.queue.0)), CL_OUT_OF_RESOURCES);
    assert!(eventually(|| log.lock().unwrap().contains("not mapped (Xid 31): FAULT_PDE at 0x0")));
    assert_new_context_works(&machine);
}

#[test]
fn given_a_gpu_that_stops_answering_then_waits_and_polls_end_with_an_error() {
    let cases = [
        (Condition::Lost, true, "is lost"),
        (Condition::Lost, false, "is lost"),
        (Condition::Stalled, true, "no progress"),
    ];
    for (condition, waits, message) in cases {
        let machine = Machine::new(Model::H100);
        let (rig, log) = rig_with_log(&machine);
        let gate = Gate::close(&rig);
        machine.os.set_condition(condition);
        std::thread::scope(|scope| {
            if waits {
                scope
                    .spawn(|| assert_eq!(code!(clFinish(rig.queue.handle())), CL_OUT_OF_RESOURCES));
            }
            assert!(eventually(|| {
                machine.os.clock().advance(Duration::from_secs(1));
                (waits || status(&gate.event) < 0) && log.lock().unwrap().contains(message)
            }));
        });
        assert_eq!(status(&gate.event), CL_OUT_OF_RESOURCES);
    }
}

/// Opens the GPU, uploads, launches with a stack, and downloads. `None` if a call gave an error.
fn whole_run(machine: &Machine) -> Option<Vec<u32>> {
    let succeeded = |code| (code == CL_SUCCESS).then_some(());
    let rig = Rig::new(machine.devices(CL_DEVICE_TYPE_GPU).get(..1)?);
    let rig = rig.with_queue(rig.device.0, CL_QUEUE_PROFILING_ENABLE);
    let mut host = vec![3u32; 1 << 16];
    let (queue, bytes, data) = (rig.queue.0, size_of_val(&host[..]), host.as_mut_ptr().cast());
    let state = Owned(
        try_create!(clCreateBuffer(rig.context.0, 0, bytes, null_mut())).ok()?,
        clReleaseMemObject,
    );
    succeeded(code!(clEnqueueWriteBuffer(
        queue,
        state.0,
        CL_TRUE,
        0,
        bytes,
        data,
        0,
        null(),
        null_mut()
    )))?;
    let (program, mut event) = (program(&rig), null_mut());
    let advance = program.kernel("advance_with_stack", &[&state, &2u32, &1u32]);
    succeeded(code!(clEnqueueNDRangeKernel(
        queue,
        advance.handle(),
        1,
        null(),
        &host.len(),
        null(),
        0,
        null(),
        &mut event
    )))?;
    let _event = Owned(event, clReleaseEvent);
    succeeded(code!(clEnqueueReadBuffer(
        queue,
        state.0,
        CL_TRUE,
        0,
        bytes,
        data,
        0,
        null(),
        null_mut()
    )))?;
    Some(host)
}

#[test]
fn given_each_call_failing_in_turn_then_nothing_is_wrong_leaks_or_hangs() {
    for successes in 0.. {
        let os = MockOs::with_gpu(Model::H100);
        os.fail_call_after(successes);
        let machine = Machine::on(os.clone());
        let result = whole_run(&machine);
        assert!(result.iter().flatten().all(|&word| word == 7), "after {successes} calls");
        if result.is_none() && !machine.devices(CL_DEVICE_TYPE_GPU).is_empty() {
            assert_new_context_works(&machine);
        }
        drop(machine);
        if os.statistics().calls <= successes {
            assert!(result.is_some() && successes > 50);
            break;
        }
    }
}
