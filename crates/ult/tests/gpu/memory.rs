use ferrule_ult::{code, traffic};

use crate::*;

#[test]
fn given_full_video_memory_then_allocation_fails_and_works_after_a_release() {
    let machine = Machine::new(Model { video_bytes: 64 << 20, ..Model::H100 });
    let rig = machine.rig();
    let filled = || {
        let handle = try_create!(clCreateBuffer(rig.context.0, 0, 40 << 20, null_mut()))?;
        let (buffer, pattern) = (Owned(handle, clReleaseMemObject), c"".as_ptr().cast());
        let code = code!(clEnqueueFillBuffer(
            rig.queue.0,
            handle,
            pattern,
            1,
            0,
            1,
            0,
            null(),
            null_mut()
        ));
        rig.finish();
        if code == CL_SUCCESS { Ok(buffer) } else { Err(code) }
    };
    let first = filled().unwrap();
    assert_eq!(filled().err(), Some(CL_MEM_OBJECT_ALLOCATION_FAILURE));
    drop(first);
    assert!(filled().is_ok());
}

#[test]
fn given_many_small_buffers_then_they_share_video_memory() {
    let machine = Machine::new(Model::H100);
    let rig = machine.rig();
    let advance = program(&rig).kernel("advance", &[]);
    advance.set(1, &1u32);
    advance.set(2, &1u32);
    let buffers: Vec<_> = (0..1000u32).map(|index| rig.buffer(&[index; 100])).collect();
    for buffer in &buffers {
        advance.set(0, buffer);
        rig.launch(&advance, &[100], &[]);
    }
    assert!((1..).zip(&buffers).all(|(expected, buffer)| rig.read(buffer) == [expected; 100]));
    // Most of it is the threads' local memory.
    assert!(machine.os.video_bytes_in_use() <= 200 << 20);
}

#[test]
fn given_a_small_bar1_then_transfers_use_the_copy_engines() {
    let machine = Machine::new(Model { bar1_bytes: 28 << 20, ..Model::H100 });
    let rig = machine.rig();
    let rigs = [0, 1].map(|_| rig.with_queue(rig.device.0, 0));
    traffic::run(&rigs, &program(&rig).kernel("advance", &[]), 1 << 20, 500, 4);
}

#[test]
fn given_a_kernel_with_a_stack_then_every_thread_slot_gets_one() {
    let machine = Machine::new(Model::H100);
    let rig = machine.rig();
    let state = rig.buffer(&[1u32]);
    for name in ["advance", "advance_with_stack", "advance"] {
        rig.launch(&program(&rig).kernel(name, &[&state, &2u32, &0u32]), &[1], &[]);
    }
    assert_eq!(rig.read(&state), [8]);
}

#[test]
fn given_the_cpu_and_two_gpus_then_buffers_follow_their_use() {
    let machine = Machine::on(MockOs::with_gpus(&[Model::H100; 2]));
    let devices = machine.devices(CL_DEVICE_TYPE_ALL);
    let rig = Rig::new(&devices);
    let rigs: Vec<_> = devices.iter().map(|&device| rig.with_queue(device, 0)).collect();
    traffic::run(&rigs, &program(&rig).kernel("advance", &[]), 256 << 10, 500, 5);
    // Shared virtual memory reaches the second GPU too.
    drop(Gate::close(&rigs[1]));
    rigs[1].finish();
}

#[test]
fn given_reads_of_single_elements_then_they_see_every_write() {
    let machine = Machine::new(Model::H100);
    let rig = machine.rig();
    ferrule_ult::small_reads::see_every_write(&rig, &program(&rig).kernel("advance", &[]), 2000);
}
