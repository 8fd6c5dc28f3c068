use std::sync::atomic::{AtomicU32, Ordering};

use ferrule_ult::replay;

use crate::*;

#[test]
fn transfers_and_launches_on_three_queues_agree_with_a_model() {
    let machine = Machine::new(Card::T4);
    let rig = machine.rig();
    let kinds = [0, CL_QUEUE_PROFILING_ENABLE, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE];
    let rigs = kinds.map(|properties| rig.with_queue(rig.device.0, properties));
    traffic::run(&rigs, &advance(&rig), 8 << 10, 1000, 1);
    traffic::run(&rigs, &advance(&rig), 1 << 20, 60, 2);
}

#[test]
fn buffers_follow_their_use_between_two_gpus() {
    let machine = Machine::with(NEW_CUDA, &[Card::T4, Card { bus: 0x11, ..Card::H100 }]);
    let rig = machine.rig();
    let gpus = machine.devices(CL_DEVICE_TYPE_GPU).into_iter();
    let rigs: Vec<_> = gpus.map(|device| rig.with_queue(device, 0)).collect();
    traffic::run(&rigs, &advance(&rig), 8 << 10, 300, 3);
}

#[test]
fn large_transfers_pass_through_several_threads() {
    let machine = Machine::new(Card::T4);
    let (rig, words): (_, Vec<u32>) = (machine.rig(), (0..3_000_001).collect());
    assert!(rig.read(&rig.buffer(&words)) == words);
}

#[test]
fn a_command_buffer_becomes_a_graph() {
    let machine = Machine::new(Card::T4);
    let rig = machine.rig();
    replay::run(&rig, &advance(&rig), 10, 4);
    assert!(machine.cuda.statistics().graph_launches > 0);
}

#[test]
fn no_call_waits_for_a_running_kernel_and_its_times_cover_the_wait() {
    let machine = Machine::new(Card::T4);
    let rig = machine.rig();
    let [rig, other] = [(); 2].map(|()| rig.with_queue(rig.device.0, CL_QUEUE_PROFILING_ENABLE));
    let source = "kernel void k(volatile global uint* flag) { flag[1] = 1; while (*flag == 0) {} }";
    let gate = rig.build(source, "").kernel("k", &[]);
    let flags = CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER;
    // SAFETY: the context is live, and the words are freed last.
    let flag = unsafe { &*clSVMAlloc(rig.context.0, flags, 8, 0).cast::<[AtomicU32; 2]>() };
    flag.iter().for_each(|word| word.store(0, Ordering::SeqCst));
    ok!(clSetKernelArgSVMPointer(gate.handle(), 0, flag.as_ptr().cast()));
    let (state, aside) = (rig.zeros::<u32>(1), rig.zeros::<u32>(1));
    let closed = rig.launch_one(&gate, &[]);
    assert!(eventually(|| flag[1].load(Ordering::SeqCst) == 1));

    let (queue, buffer, mut word) = (rig.queue.0, state.handle(), 5_u32);
    let (host, advance) = ((&raw mut word).cast(), advance(&rig));
    ok!(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, 4, host, 0, null(), null_mut()));
    (1..).zip([3_u32, 1]).for_each(|(index, value)| advance.set(index, &value));
    advance.set(0, &state);
    let behind = rig.launch_one(&advance, &[]);
    ok!(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, 4, host, 0, null(), null_mut()));
    advance.set(0, &aside);
    let beside = other.launch_one(&advance, &[]);
    assert_eq!(other.read(&aside), [1]);
    assert!(status(&closed) > CL_COMPLETE && status(&behind) > CL_COMPLETE);

    flag[0].store(1, Ordering::SeqCst);
    rig.finish();
    assert_eq!(word, 16);
    let time =
        |event: &Owned<cl_event>, name| query!(clGetEventProfilingInfo(event.0, name) as u64);
    let [start, end] = [CL_PROFILING_COMMAND_START, CL_PROFILING_COMMAND_END];
    assert!(time(&closed, start) < time(&beside, end) && time(&beside, start) < time(&closed, end));
    assert!(
        time(&closed, end) <= time(&behind, start) && time(&behind, start) < time(&behind, end)
    );
    // SAFETY: the kernel is over.
    unsafe { clSVMFree(rig.context.0, flag.as_ptr().cast_mut().cast()) };
}
