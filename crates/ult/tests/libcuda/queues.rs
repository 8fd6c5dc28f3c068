use std::sync::atomic::{AtomicU32, Ordering};

use ferrule_ult::{bursts, replay, small_reads};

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

#[test]
fn a_mapping_is_downloaded_unless_nothing_has_written_since_its_unmapping() {
    let machine = Machine::new(Card::T4);
    let rig = machine.rig();
    let (words, kernel) = (rig.buffer(&[1_u32; 64]), advance(&rig));
    let (queue, memory) = (rig.queue.0, words.handle());
    // Adds to the first word of a range. Returns what it was, and whether libcuda had a part in the mapping.
    let bump = |first: usize, count: usize| {
        rig.finish();
        let before = machine.cuda.statistics().calls;
        #[rustfmt::skip]
        let mapped = try_create!(clEnqueueMapBuffer(queue, memory, 1, CL_MAP_WRITE, 4 * first, 4 * count, 0, null(), null_mut()));
        let (mapped, was_downloaded) = (mapped.unwrap(), machine.cuda.statistics().calls > before);
        // SAFETY: the word is mapped.
        let old = unsafe { mapped.cast::<u32>().replace(mapped.cast::<u32>().read() + 10) };
        ok!(clEnqueueUnmapMemObject(queue, memory, mapped, 0, null(), null_mut()));
        (old, was_downloaded)
    };
    assert_eq!([bump(0, 8), bump(0, 8), bump(2, 2)], [(1, true), (11, false), (1, false)]);
    assert_eq!(bump(0, 64), (21, true));
    kernel.set(0, &words);
    (1..3).for_each(|index| kernel.set(index, &2_u32));
    rig.launch(&kernel, &[64], &[]);
    assert_eq!(bump(0, 64), (64, true));
    let seven = std::ptr::from_ref(&7_u32).cast();
    ok!(clEnqueueFillBuffer(queue, memory, seven, 4, 0, 4, 0, null(), null_mut()));
    assert_eq!(bump(0, 64), (7, true));
    assert_eq!(rig.read(&words)[..3], [17, 4, 24]);
}

#[test]
fn only_launches_that_can_be_seen_to_end_get_an_event() {
    let machine = Machine::new(Card::T4);
    let rig = machine.rig();
    let (word, kernel) = (rig.zeros::<u32>(1), advance(&rig));
    kernel.set(0, &word);
    (1..3).for_each(|index| kernel.set(index, &1_u32));
    let first = rig.launch_one(&kernel, &[]);
    let before = machine.cuda.statistics().calls;
    (0..40).for_each(|_| drop(rig.launch_one(&kernel, &[])));
    // The first one's event is made and recorded.
    assert!(machine.cuda.statistics().calls - before <= 42);
    ok!(clWaitForEvents(1, &first.0));
    assert_eq!(rig.read(&word), [41]);
}

#[test]
fn bursts_of_launches_become_graphs() {
    let machine = Machine::new(Card::T4);
    let rig = machine.rig();
    bursts::keep_their_order(&rig, 150);
    bursts::reach_host_memory(&rig);
    assert!(machine.cuda.statistics().graph_launches > 0);
}

#[test]
fn neighbouring_elements_are_read_together() {
    let machine = Machine::new(Card::T4);
    let rig = machine.rig();
    small_reads::see_every_write(&rig, &advance(&rig), 2000);
    let buffer = rig.buffer(&(0..256).collect::<Vec<u32>>());
    let read = |index| assert_eq!(small_reads::element(&rig, &buffer, index), index as u32);
    (0..2).for_each(read);
    let before = machine.cuda.statistics().calls;
    (2..128).for_each(read);
    assert_eq!(machine.cuda.statistics().calls, before);
    // A line that could not be fetched is not used.
    read(128);
    machine.cuda.fail_call_after(0);
    let (queue, mut word) = (rig.queue.0, 0_u32);
    #[rustfmt::skip]
    let refused = code!(clEnqueueReadBuffer(queue, buffer.handle(), 1, 516, 4, (&raw mut word).cast(), 0, null(), null_mut()));
    assert_eq!(refused, CL_OUT_OF_RESOURCES);
    (129..256).for_each(read);
}
