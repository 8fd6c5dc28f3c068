use ferrule_ult::{replay, traffic};

use crate::*;

#[test]
fn given_more_queues_than_channels_then_mixed_traffic_agrees_with_a_model() {
    let machine = Machine::new(Model::H100);
    let rig = machine.rig();
    let advance = program(&rig).kernel("advance", &[]);
    let kinds = [0, CL_QUEUE_PROFILING_ENABLE, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE].repeat(4);
    let rigs: Vec<_> = kinds.iter().map(|&kind| rig.with_queue(rig.device.0, kind)).collect();
    traffic::run(&rigs[..1], &advance, 64 << 10, 1000, 1);
    traffic::run(&rigs, &advance, 64 << 10, 3000, 2);
    traffic::run(&rigs[..3], &advance, 12 << 20, 150, 3);
}

#[test]
fn given_more_launches_than_a_ring_holds_then_they_run_in_order_and_in_chains() {
    let machine = Machine::new(Model::H100);
    let rig = machine.rig();
    let state = rig.zeros::<u32>(1);
    let (advance, mut expected) = (program(&rig).kernel("advance", &[&state, &3u32]), 0u32);
    for term in 0..10_000u32 {
        advance.set(2, &term);
        rig.launch(&advance, &[1], &[]);
        expected = expected.wrapping_mul(3).wrapping_add(term);
        // A batch each, to fill the entries as well.
        if term > 5000 {
            ok!(clFlush(rig.queue.0));
        }
    }
    assert_eq!(rig.read(&state), [expected]);
    assert!(machine.os.statistics().chained_launches > 0);
}

#[test]
fn given_a_command_buffer_longer_than_a_ring_then_its_replays_run_in_order_and_in_chains() {
    let machine = Machine::new(Model::H100);
    let rig = machine.rig();
    replay::run(&rig, &program(&rig).kernel("advance", &[]), 5000, 6);
    assert!(machine.os.statistics().chained_launches > 29_000);
}

#[test]
fn given_a_running_kernel_then_other_queues_launch_and_copy_meanwhile() {
    let machine = Machine::new(Model::H100);
    let rig = machine.rig();
    let other = rig.with_queue(rig.device.0, 0);
    let gate = Gate::close(&rig);
    let state = other.buffer(&vec![2u32; 1 << 20]);
    let advance = program(&rig).kernel("advance", &[&state, &5u32, &1u32]);
    other.launch(&advance, &[1 << 20], &[]);
    assert!(other.read(&state).iter().all(|&word| word == 11));

    let follower = other.launch_one(&advance, &[gate.event.0]);
    assert!(status(&gate.event) > CL_COMPLETE && status(&follower) > CL_COMPLETE);
    gate.open();
    assert_eq!(other.read(&state)[..2], [56, 11]);
}

#[test]
fn given_no_flush_then_held_launches_still_run() {
    let machine = Machine::new(Model::H100);
    let rig = machine.rig();
    let state = rig.zeros::<u32>(1);
    let advance = program(&rig).kernel("advance", &[&state, &1u32, &1u32]);
    let gate = Gate::close(&rig);
    rig.launch(&advance, &[1], &[]);
    gate.open();
    assert!(eventually(|| machine.os.statistics().launches == 2));
}

#[test]
fn given_a_long_kernel_then_the_wait_sleeps_on_an_interrupt() {
    let machine = Machine::new(Model::H100);
    let rig = machine.rig();
    let gate = Gate::close(&rig);
    std::thread::scope(|scope| {
        scope.spawn(|| rig.finish());
        assert!(eventually(|| machine.os.live_objects().contains(&"class 0x79".into())));
        std::thread::sleep(Duration::from_millis(50));
        gate.open();
    });
    assert_eq!(status(&gate.event), CL_COMPLETE);
}

#[test]
fn given_profiling_then_gpu_times_are_on_the_host_clock() {
    let machine = Machine::new(Model::H100);
    let rig = machine.rig();
    let rig = rig.with_queue(rig.device.0, CL_QUEUE_PROFILING_ENABLE);
    let gate = Gate::close(&rig);
    let before = machine.os.clock().tick();
    // Each turn of the running kernel reads the clock.
    assert!(eventually(|| {
        std::thread::sleep(Duration::from_millis(20));
        machine.os.clock().tick() > before + 5000
    }));
    machine.os.clock().advance(Duration::from_secs(3));
    gate.open();
    rig.finish();
    let times = [CL_PROFILING_COMMAND_SUBMIT, CL_PROFILING_COMMAND_START, CL_PROFILING_COMMAND_END];
    let [submit, start, end] =
        times.map(|time| query!(clGetEventProfilingInfo(gate.event.0, time) as u64));
    assert!(submit <= start && (3_000_000_000..4_000_000_000).contains(&(end - start)));
    assert!(end <= machine.os.clock().tick());
}
