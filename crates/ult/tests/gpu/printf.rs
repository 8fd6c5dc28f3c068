//! When a GPU's output is printed, and what it costs meanwhile.

use ferrule_ult::process::{alone_with, marked_lines, mebibytes};

use crate::*;

fn assert_counts_up(printed: Option<String>, count: u32) {
    if let Some(printed) = printed {
        assert_eq!(marked_lines(&printed), (0..count).map(|n| n.to_string()).collect::<Vec<_>>());
    }
}

#[test]
fn given_a_chain_over_several_queues_then_output_follows_its_events() {
    let printed = alone_with(&[], || {
        let machine = Machine::new(Model::H100);
        let rig = machine.rig();
        let kinds = [0, 0, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE];
        let rigs = kinds.map(|kind| rig.with_queue(rig.device.0, kind));
        let (gate, speak) = (Gate::close(&rig), program(&rig).kernel("speak", &[]));
        let mut last = rig.launch_one(&program(&rig).kernel("speak", &[&0_u64]), &[]);
        for number in 1..30_u64 {
            speak.set(0, &number);
            last = rigs[number as usize / 2 % 3].launch_one(&speak, &[last.0]);
        }
        gate.open();
        ok!(clWaitForEvents(1, &last.0));
        println!(">30");
    });
    assert_counts_up(printed, 31);
}

#[test]
fn given_many_launches_that_wait_then_few_have_a_buffer_and_all_print_without_a_wait() {
    let printed = alone_with(&[], || {
        let machine = Machine::new(Model::H100);
        let rig = machine.rig();
        let (gate, speak) = (Gate::close(&rig), program(&rig).kernel("speak", &[]));
        let before = mebibytes()[0];
        for number in 0..200_u64 {
            speak.set(0, &number);
            rig.launch(&speak, &[1], &[]);
        }
        assert!(mebibytes()[0] - before < 800, "the buffers of all would take 1600 MiB");
        gate.open();
        assert!(eventually(|| machine.os.statistics().launches == 201));
        rig.finish();
    });
    assert_counts_up(printed, 200);
}
