use std::ptr::null_mut;

use ferrule_ult::api::*;
use ferrule_ult::rig::{Rig, devices};
use ferrule_ult::{replay, traffic};

#[test]
fn transfers_and_launches_on_three_queues_agree_with_a_model() {
    Rig::each(|rig| {
        let advance = rig.build(traffic::SOURCE, "").kernel("advance", &[]);
        let kinds = [0, CL_QUEUE_PROFILING_ENABLE, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE];
        let rigs = kinds.map(|properties| rig.with_queue(rig.device.0, properties));
        traffic::run(&rigs, &advance, 64 << 10, 3000, 1);
        traffic::run(&rigs, &advance, 24 << 20, 200, 2);
    });
}

#[test]
fn a_command_buffer_replays_in_order_on_two_queues() {
    Rig::each(|rig| {
        replay::run(rig, &rig.build(traffic::SOURCE, "").kernel("advance", &[]), 500, 20)
    });
}

#[test]
fn buffers_follow_their_use_between_each_device_and_the_cpu() {
    Rig::each(|rig| {
        let mut members = devices(null_mut(), CL_DEVICE_TYPE_CPU);
        members.extend((!rig.is_cpu()).then_some(rig.device.0));
        let shared = Rig::new(&members);
        let advance = shared.build(traffic::SOURCE, "").kernel("advance", &[]);
        let rigs: Vec<_> = members.iter().map(|&device| shared.with_queue(device, 0)).collect();
        traffic::run(&rigs, &advance, 4 << 20, 200, 3);
    });
}
