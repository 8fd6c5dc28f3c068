//! Buffers follow their use between the CPU and two GPUs of one context.

use std::ptr::{null, null_mut};

use ferrule_ult::api::*;
use ferrule_ult::ok;
use ferrule_ult::rig::Rig;

use crate::support::{Event, Machine, sub_buffer, with_mapped};

fn on_three_devices(test: impl Fn(&[Rig; 3])) {
    let machine = Machine::with_gpus(2);
    let first = Rig::new(&machine.devices);
    test(&[0, 1, 2].map(|index| first.with_queue(machine.devices[index], 0)));
}

#[test]
fn each_device_sees_what_the_one_before_wrote() {
    on_three_devices(|rigs| {
        let (buffer, mut expected) = (rigs[0].buffer(&[9_u32; 8]), [9; 8]);
        let mut last = Event::marker(&rigs[0], &[]);
        for (step, device) in [0, 1, 2, 0, 2, 1, 0].into_iter().enumerate() {
            last =
                Event::fill(&rigs[device], buffer.handle(), step..step + 1, step as u32, &[&last]);
            expected[step] = step as u32;
        }
        assert_eq!(last.wait(), CL_SUCCESS);
        rigs.iter().for_each(|rig| assert_eq!(rig.read(&buffer), expected));
    });
}

#[test]
fn commands_keep_their_order_while_a_large_buffer_moves() {
    on_three_devices(|rigs| {
        const WORDS: usize = 1 << 19;
        let (buffer, mut expected) = (rigs[0].buffer(&vec![9_u32; WORDS]), vec![9; WORDS]);
        let mut last = Event::marker(&rigs[0], &[]);
        for (step, device) in [0, 1, 2, 0, 2].into_iter().enumerate() {
            let (rig, memory) = (&rigs[device], buffer.handle());
            ok!(clEnqueueMigrateMemObjects(rig.queue.0, 1, &memory, 0, 1, &last.0.0, null_mut()));
            last = Event::fill(rig, memory, step..WORDS - 8 * step, step as u32, &[]);
            expected[step..WORDS - 8 * step].fill(step as u32);
        }
        assert_eq!(last.wait(), CL_SUCCESS);
        rigs.iter().for_each(|rig| assert!(rig.read(&buffer) == expected));
    });
}

#[test]
fn sub_buffers_are_written_on_different_devices_at_once() {
    on_three_devices(|rigs| {
        let buffer = rigs[0].zeros::<u32>(96);
        for (index, rig) in rigs.iter().enumerate() {
            let part = sub_buffer(buffer.handle(), 0, index * 128, 128).unwrap();
            ok!(clEnqueueMigrateMemObjects(rig.queue.0, 1, &part.0, 0, 0, null(), null_mut()));
            Event::fill(rig, part.0, 0..32, 1 + index as u32, &[]);
        }
        rigs.iter().for_each(Rig::finish);
        rigs.iter()
            .for_each(|rig| assert_eq!(rig.read(&buffer), [[1; 32], [2; 32], [3; 32]].concat()));
    });
}

#[test]
fn a_region_is_mapped_on_one_device_and_unmapped_on_any() {
    on_three_devices(|rigs| {
        let buffer = rigs[0].zeros::<u32>(3);
        for turn in 0..27 {
            let [writer, mapper, unmapper] =
                [1, 3, 9].map(|place| &rigs[turn as usize / place % 3]);
            Event::fill(writer, buffer.handle(), 0..3, turn, &[]).wait();
            with_mapped([mapper, unmapper], buffer.handle(), CL_MAP_WRITE, 1..2, |word| {
                word[0] += 100
            });
            assert_eq!(writer.read(&buffer), [turn, turn + 100, turn]);
        }
    });
}

#[test]
fn a_context_takes_no_video_memory_until_a_gpu_is_used() {
    let machine = Machine::with_gpus(1);
    let on_gpu = Rig::new(&machine.devices);
    let on_cpu = on_gpu.with_queue(machine.devices[1], 0);
    let buffer = on_cpu.buffer(&[4_u32; 1024]);
    assert_eq!((on_cpu.read(&buffer)[1023], machine.os.video_bytes_in_use()), (4, 0));
    assert_eq!(on_gpu.read(&buffer)[1023], 4);
    assert!(machine.os.video_bytes_in_use() > 0);
}
