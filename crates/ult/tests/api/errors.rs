//! Bad arguments get the specified errors.

use std::ptr::{null, null_mut};

use ferrule_ult::api::*;
use ferrule_ult::rig::{Local, Rig};
use ferrule_ult::{code, try_create};

use crate::support::{Event, flat, image, sub_buffer, with_mapped};

#[test]
fn null_handles_and_handles_of_other_types_are_refused() {
    let rig = Rig::cpu();
    let (buffer, event) = (rig.zeros::<u8>(4), Event::user(&rig));
    for wrong in [null_mut(), rig.device.0] {
        assert_eq!(code!(clFinish(wrong.cast())), CL_INVALID_COMMAND_QUEUE);
        assert_eq!(code!(clRetainMemObject(wrong.cast())), CL_INVALID_MEM_OBJECT);
        assert_eq!(code!(clReleaseSampler(wrong.cast())), CL_INVALID_SAMPLER);
        assert_eq!(code!(clWaitForEvents(1, &wrong.cast())), CL_INVALID_EVENT);
        assert_eq!(
            code!(clEnqueueMarkerWithWaitList(rig.queue.0, 1, &wrong.cast(), null_mut())),
            CL_INVALID_EVENT_WAIT_LIST
        );
        assert_eq!(
            code!(clEnqueueTask(rig.queue.0, wrong.cast(), 0, null(), null_mut())),
            CL_INVALID_KERNEL
        );
        assert_eq!(code!(clFinalizeCommandBufferKHR(wrong.cast())), CL_INVALID_COMMAND_BUFFER_KHR);
        assert_eq!(try_create!(clCreateUserEvent(wrong.cast())), Err(CL_INVALID_CONTEXT));
    }
    let other = Rig::cpu().with_queue(rig.device.0, 0);
    assert_eq!(
        code!(clEnqueueMarkerWithWaitList(other.queue.0, 1, &event.0.0, null_mut())),
        CL_INVALID_CONTEXT
    );
    assert_eq!(
        code!(clEnqueueMigrateMemObjects(
            other.queue.0,
            1,
            &buffer.handle(),
            0,
            0,
            null(),
            null_mut()
        )),
        CL_INVALID_CONTEXT
    );
}

#[test]
fn sizes_that_are_empty_huge_or_wrap_around_are_refused() {
    let rig = Rig::cpu();
    for size in [0, 1 << 50, usize::MAX] {
        assert_eq!(
            try_create!(clCreateBuffer(rig.context.0, 0, size, null_mut())),
            Err(CL_INVALID_BUFFER_SIZE)
        );
        assert_eq!(
            image(&rig, CL_R, CL_FLOAT, flat(size, size)).err(),
            Some(CL_INVALID_IMAGE_SIZE)
        );
    }
    let (buffer, mut host) = (rig.zeros::<u8>(256), [0_u8; 256]);
    let (queue, buffer, host) = (rig.queue.0, buffer.handle(), host.as_mut_ptr().cast());
    for (offset, size) in [(1, 256), (usize::MAX - 15, 32), (16, usize::MAX)] {
        assert_eq!(
            code!(clEnqueueReadBuffer(
                queue,
                buffer,
                CL_TRUE,
                offset,
                size,
                host,
                0,
                null(),
                null_mut()
            )),
            CL_INVALID_VALUE
        );
        assert_eq!(sub_buffer(buffer, 0, offset, size).err(), Some(CL_INVALID_VALUE));
    }
    let zero = [0_usize; 3].as_ptr();
    for region in [[0, 1, 1], [16, 17, 1], [1 << 32, 1 << 32, 1], [2, 2, usize::MAX]] {
        let read = code!(clEnqueueReadBufferRect(
            queue,
            buffer,
            CL_TRUE,
            zero,
            zero,
            region.as_ptr(),
            0,
            0,
            0,
            0,
            host,
            0,
            null(),
            null_mut()
        ));
        assert_eq!(read, CL_INVALID_VALUE);
    }
}

#[test]
fn memory_objects_keep_to_their_flags_alignment_and_mappings() {
    let rig = Rig::cpu();
    let (queue, buffer) = (rig.queue.0, rig.zeros::<u8>(512));
    let part = sub_buffer(buffer.handle(), CL_MEM_HOST_READ_ONLY, 128, 256).unwrap();
    assert_eq!(sub_buffer(buffer.handle(), 0, 4, 4).err(), Some(CL_MISALIGNED_SUB_BUFFER_OFFSET));
    assert_eq!(sub_buffer(part.0, 0, 0, 4).err(), Some(CL_INVALID_MEM_OBJECT));
    let map = try_create!(clEnqueueMapBuffer(
        queue,
        part.0,
        CL_TRUE,
        CL_MAP_WRITE,
        0,
        4,
        0,
        null(),
        null_mut()
    ));
    assert_eq!(map, Err(CL_INVALID_OPERATION));
    assert_eq!(
        code!(clEnqueueUnmapMemObject(queue, part.0, queue.cast(), 0, null(), null_mut())),
        CL_INVALID_VALUE
    );
    with_mapped([&rig; 2], buffer.handle(), CL_MAP_WRITE, 4..8, |_| {
        let map = |offset| {
            try_create!(clEnqueueMapBuffer(
                queue,
                buffer.handle(),
                CL_TRUE,
                CL_MAP_WRITE,
                offset,
                16,
                0,
                null(),
                null_mut()
            ))
            .err()
        };
        assert_eq!(
            [1, 31, 0, 32].map(map),
            [Some(CL_INVALID_OPERATION), Some(CL_INVALID_OPERATION), None, None]
        );
    });
    let copy = |from| {
        code!(clEnqueueCopyBuffer(
            queue,
            buffer.handle(),
            part.0,
            from,
            0,
            64,
            0,
            null(),
            null_mut()
        ))
    };
    assert_eq!([copy(64), copy(65)], [CL_SUCCESS, CL_MEM_COPY_OVERLAP]);
    assert_eq!(
        image(&rig, CL_RGBx, CL_UNORM_SHORT_565, flat(1, 1)).err(),
        Some(CL_IMAGE_FORMAT_NOT_SUPPORTED)
    );
    assert_eq!(
        image(&rig, CL_RGB, CL_FLOAT, flat(1, 1)).err(),
        Some(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR)
    );
    assert_eq!(
        try_create!(clCreatePipe(rig.context.0, 0, 0, 4, null_mut())),
        Err(CL_INVALID_PIPE_SIZE)
    );
}

#[test]
fn ranges_are_checked_against_the_kernel_and_the_device() {
    let rig = Rig::cpu();
    let program = rig.build(
        "kernel void k(local int* scratch) {}
         __attribute__((reqd_work_group_size(4, 1, 1))) kernel void four() {}",
        "",
    );
    let (kernel, four) = (program.kernel("k", &[]), program.kernel("four", &[]));
    assert_eq!(rig.try_launch(&kernel, &[4], &[]), CL_INVALID_KERNEL_ARGS);
    kernel.set(0, &Local(usize::MAX));
    assert_eq!(rig.try_launch(&kernel, &[4], &[]), CL_OUT_OF_RESOURCES);
    kernel.set(0, &Local(4));
    let cases: [(&[usize], &[usize], i32); 7] = [
        (&[0], &[], CL_SUCCESS),
        (&[], &[], CL_INVALID_WORK_DIMENSION),
        (&[1; 4], &[], CL_INVALID_WORK_DIMENSION),
        (&[4], &[0], CL_INVALID_WORK_GROUP_SIZE),
        (&[2048], &[2048], CL_INVALID_WORK_ITEM_SIZE),
        (&[64, 64], &[64, 64], CL_INVALID_WORK_GROUP_SIZE),
        (&[1 << 40, 1 << 40], &[], CL_INVALID_GLOBAL_WORK_SIZE),
    ];
    for (global, local, code) in cases {
        assert_eq!(rig.try_launch(&kernel, global, local), code, "{global:?} by {local:?}");
    }
    assert_eq!(rig.try_launch(&four, &[8], &[8]), CL_INVALID_WORK_GROUP_SIZE);
    assert_eq!(rig.try_launch(&four, &[8], &[]), CL_SUCCESS);
    rig.finish();
}
