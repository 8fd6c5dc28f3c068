//! Reference counts, and when objects end.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use ferrule_ult::api::*;
use ferrule_ult::rig::{Rig, reply};
use ferrule_ult::{code, ok, query, try_create};

use crate::support::{Calls, Event, Machine, flat, image, sub_buffer};

type Count<H> = unsafe extern "C" fn(H) -> i32;
type Info<H> = unsafe extern "C" fn(H, u32, usize, *mut c_void, *mut usize) -> i32;

/// Takes over the object's only reference.
#[track_caller]
fn count_up_and_down<H: Copy>(
    object: H,
    retain: Count<H>,
    release: Count<H>,
    info: Info<H>,
    query: u32,
) {
    // SAFETY: the functions suit the object, which is live until the last release.
    unsafe {
        let count = || reply::<u32>(|room, value, size| info(object, query, room, value, size));
        assert_eq!(count(), Ok(vec![1]));
        assert_eq!((retain(object), count()), (CL_SUCCESS, Ok(vec![2])));
        assert_eq!((release(object), count()), (CL_SUCCESS, Ok(vec![1])));
        assert_eq!(release(object), CL_SUCCESS);
    }
}

#[test]
fn a_host_pointer_buffer_counts_references_and_ends_with_the_last() {
    Machine::each(|rig| {
        let (mut bytes, calls) = ([0_u8; 16], Calls::new());
        let buffer = try_create!(clCreateBuffer(
            rig.context.0,
            CL_MEM_USE_HOST_PTR,
            16,
            bytes.as_mut_ptr().cast()
        ))
        .unwrap();
        (1..=2).for_each(|number| {
            ok!(clSetMemObjectDestructorCallback(
                buffer,
                Some(Calls::on_destroy),
                calls.ticket(number)
            ))
        });
        count_up_and_down(
            buffer,
            clRetainMemObject,
            clReleaseMemObject,
            clGetMemObjectInfo,
            CL_MEM_REFERENCE_COUNT,
        );
        assert_eq!(calls.so_far(), [2, 1]);
    });
}

/// Each object keeps its context alive, so the context's end shows that all have been freed.
#[test]
fn every_type_of_object_counts_references_and_ends_with_the_last() {
    let (rig, calls) = (Rig::cpu(), Calls::new());
    let (context, device) = (rig.context.0, rig.device.0);
    ok!(clSetContextDestructorCallback(context, Some(Calls::on_destroy), calls.ticket(7)));
    fn taken<H: Copy>(owned: ferrule_ult::rig::Owned<H>) -> H {
        std::mem::ManuallyDrop::new(owned).0
    }
    let program = rig.build("kernel void k() {}", "");
    let queue = try_create!(clCreateCommandQueue(context, device, 0)).unwrap();
    let buffer = rig.zeros::<u8>(256);

    let kernel = taken(program.kernel("k", &[]).0);
    count_up_and_down(
        kernel,
        clRetainKernel,
        clReleaseKernel,
        clGetKernelInfo,
        CL_KERNEL_REFERENCE_COUNT,
    );
    count_up_and_down(
        taken(program.0),
        clRetainProgram,
        clReleaseProgram,
        clGetProgramInfo,
        CL_PROGRAM_REFERENCE_COUNT,
    );
    for event in [Event::user(&rig), Event::marker(&rig, &[])] {
        count_up_and_down(
            taken(event.0),
            clRetainEvent,
            clReleaseEvent,
            clGetEventInfo,
            CL_EVENT_REFERENCE_COUNT,
        );
    }
    for memory in [
        sub_buffer(buffer.handle(), 0, 128, 8),
        image(&rig, CL_R, CL_FLOAT, flat(2, 2)),
        Ok(buffer.0),
    ] {
        count_up_and_down(
            taken(memory.unwrap()),
            clRetainMemObject,
            clReleaseMemObject,
            clGetMemObjectInfo,
            CL_MEM_REFERENCE_COUNT,
        );
    }
    let sampler = try_create!(clCreateSamplerWithProperties(context, null())).unwrap();
    count_up_and_down(
        sampler,
        clRetainSampler,
        clReleaseSampler,
        clGetSamplerInfo,
        CL_SAMPLER_REFERENCE_COUNT,
    );
    let commands = try_create!(clCreateCommandBufferKHR(1, &queue, null())).unwrap();
    count_up_and_down(
        commands,
        clRetainCommandBufferKHR,
        clReleaseCommandBufferKHR,
        clGetCommandBufferInfoKHR,
        CL_COMMAND_BUFFER_REFERENCE_COUNT_KHR,
    );
    count_up_and_down(
        queue,
        clRetainCommandQueue,
        clReleaseCommandQueue,
        clGetCommandQueueInfo,
        CL_QUEUE_REFERENCE_COUNT,
    );

    drop(rig.queue);
    assert_eq!(calls.so_far(), []);
    count_up_and_down(
        taken(rig.context),
        clRetainContext,
        clReleaseContext,
        clGetContextInfo,
        CL_CONTEXT_REFERENCE_COUNT,
    );
    assert_eq!(calls.so_far(), [7]);
}

#[test]
fn a_sub_device_counts_references_and_a_whole_device_does_not() {
    let device = Rig::cpu().device.0;
    ok!(clRetainDevice(device));
    assert_eq!(query!(clGetDeviceInfo(device, CL_DEVICE_REFERENCE_COUNT) as u32), 1);
    let (one_unit, mut part) = ([CL_DEVICE_PARTITION_BY_COUNTS, 1, 0, 0], null_mut());
    let code = code!(clCreateSubDevices(device, one_unit.as_ptr(), 1, &mut part, null_mut()));
    if query!(clGetDeviceInfo(device, CL_DEVICE_MAX_COMPUTE_UNITS) as u32) == 1 {
        return assert_eq!(code, CL_INVALID_VALUE);
    }
    assert_eq!(query!(clGetDeviceInfo(part, CL_DEVICE_MAX_COMPUTE_UNITS) as u32), 1);
    assert_eq!(query!(clGetDeviceInfo(part, CL_DEVICE_PARENT_DEVICE) as cl_device_id), device);
    count_up_and_down(
        part,
        clRetainDevice,
        clReleaseDevice,
        clGetDeviceInfo,
        CL_DEVICE_REFERENCE_COUNT,
    );
}

#[test]
fn objects_released_in_flight_end_after_their_command_with_no_further_call() {
    let machine = Machine::with_gpus(1);
    for &device in &machine.devices {
        let (rig, calls) = (Rig::new(&[device]), Calls::new());
        let (buffer, gate) = (rig.zeros::<u32>(1 << 18), Event::user(&rig));
        ok!(clSetMemObjectDestructorCallback(
            buffer.handle(),
            Some(Calls::on_destroy),
            calls.ticket(1)
        ));
        ok!(clSetContextDestructorCallback(
            rig.context.0,
            Some(Calls::on_destroy),
            calls.ticket(2)
        ));
        Event::fill(&rig, buffer.handle(), 0..1 << 18, 5, &[&gate]);
        drop((buffer, rig));
        assert_eq!(calls.so_far(), []);
        gate.set(CL_COMPLETE);
        drop(gate);
        assert_eq!([calls.next(), calls.next()], [1, 2]);
    }
}

#[test]
fn a_released_context_that_a_buffer_still_names_can_be_retained_again() {
    let rig = Rig::cpu();
    let buffer = rig.zeros::<u8>(1);
    drop(rig);
    let context = query!(clGetMemObjectInfo(buffer.handle(), CL_MEM_CONTEXT) as cl_context);
    assert_eq!(code!(clReleaseContext(context)), CL_INVALID_CONTEXT);
    ok!(clRetainContext(context));
    drop(buffer);
    count_up_and_down(
        context,
        clRetainContext,
        clReleaseContext,
        clGetContextInfo,
        CL_CONTEXT_REFERENCE_COUNT,
    );
}
