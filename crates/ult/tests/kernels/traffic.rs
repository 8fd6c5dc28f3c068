use ferrule_ult::api::*;
use ferrule_ult::rig::Rig;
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
