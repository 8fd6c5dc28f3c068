//! Buffers, images and shared memory on one device.

use std::ptr::{null, null_mut};

use ferrule_ult::api::*;
use ferrule_ult::rig::{Owned, Rig};
use ferrule_ult::{code, ok, query, try_create};

use crate::support::{Event, Machine, flat, image, sub_buffer, with_mapped};

#[test]
fn a_rectangle_moves_between_pitches() {
    Machine::each(|rig| {
        let source = rig.buffer(&(0..200).collect::<Vec<u8>>());
        let target = rig.zeros::<u8>(100);
        let (queue, from, to, region) = (rig.queue.0, [1, 2, 1], [3, 0, 0], [2, 2, 2]);
        let [from, to, region] = [&from, &to, &region].map(|triple| triple.as_ptr());
        ok!(clEnqueueCopyBufferRect(
            queue,
            source.handle(),
            target.handle(),
            from,
            to,
            region,
            10,
            50,
            5,
            20,
            0,
            null(),
            null_mut()
        ));
        let mut packed = [0_u8; 8];
        let (start, host) = ([0; 3], packed.as_mut_ptr().cast());
        ok!(clEnqueueReadBufferRect(
            queue,
            target.handle(),
            CL_TRUE,
            to,
            start.as_ptr(),
            region,
            5,
            20,
            0,
            0,
            host,
            0,
            null(),
            null_mut()
        ));
        assert_eq!(packed, [71, 72, 81, 82, 121, 122, 131, 132]);
        assert_eq!(rig.read(&target).iter().filter(|&&byte| byte != 0).count(), 8);
    });
}

#[test]
fn a_map_of_a_host_pointer_buffer_shows_the_device_s_data_at_that_pointer() {
    Machine::each(|rig| {
        let mut words = vec![1_u32; 64];
        let host = words.as_mut_ptr();
        let buffer =
            try_create!(clCreateBuffer(rig.context.0, CL_MEM_USE_HOST_PTR, 256, host.cast()));
        let buffer = Owned(buffer.unwrap(), clReleaseMemObject);
        let half = sub_buffer(buffer.0, 0, 128, 128).unwrap();
        Event::fill(rig, half.0, 1..2, 7, &[]);
        with_mapped([rig; 2], half.0, CL_MAP_READ | CL_MAP_WRITE, 0..3, |mapped| {
            assert_eq!((mapped.as_mut_ptr(), &*mapped), (host.wrapping_add(32), &[1, 7, 1][..]));
            assert_eq!(query!(clGetMemObjectInfo(half.0, CL_MEM_MAP_COUNT) as u32), 1);
            mapped[2] = 8;
        });
        let copy = rig.zeros::<u32>(4);
        ok!(clEnqueueCopyBuffer(
            rig.queue.0,
            buffer.0,
            copy.handle(),
            128,
            0,
            16,
            0,
            null(),
            null_mut()
        ));
        assert_eq!(rig.read(&copy), [1, 7, 8, 1]);
    });
}

#[test]
fn writing_a_buffer_from_its_own_read_only_host_pointer_touches_nothing() {
    let rig = Rig::cpu();
    // Only a copy of half the cache or more gets past the C library's own test.
    let cache = query!(clGetDeviceInfo(rig.device.0, CL_DEVICE_GLOBAL_MEM_CACHE_SIZE) as u64);
    let pages =
        memmap2::MmapMut::map_anon(cache as usize + 4096).unwrap().make_read_only().unwrap();
    let (host, size) = (pages.as_ptr().cast_mut().cast(), pages.len());
    let flags = CL_MEM_USE_HOST_PTR | CL_MEM_READ_ONLY;
    let buffer = try_create!(clCreateBuffer(rig.context.0, flags, size, host));
    let buffer = Owned(buffer.unwrap(), clReleaseMemObject);
    ok!(clEnqueueWriteBuffer(rig.queue.0, buffer.0, CL_TRUE, 0, size, host, 0, null(), null_mut()));
}

#[test]
fn a_fill_colour_is_converted_to_the_image_s_format() {
    let color = [1.0_f32, 0.5, -1.0, 0.25].map(f32::to_bits);
    let cases: [(u32, u32, [u32; 4], &[u8]); 5] = [
        (CL_BGRA, CL_UNORM_INT8, color, &[0, 128, 255, 64]),
        (CL_sRGBA, CL_UNORM_INT8, color, &[255, 188, 0, 64]),
        (CL_RA, CL_HALF_FLOAT, color, &[0, 0x3c, 0, 0x34]),
        (CL_RGB, CL_UNORM_SHORT_565, color, &[0, 0xfc]),
        (CL_RG, CL_SIGNED_INT8, [300, -300_i32 as u32, 0, 0], &[127, 128]),
    ];
    Machine::each(|rig| {
        for (order, data_type, color, pixel) in cases {
            let pixels = rig.zeros::<u8>(6 * pixel.len());
            let image = image(
                rig,
                order,
                data_type,
                cl_image_desc { mem_object: pixels.handle(), ..flat(3, 2) },
            )
            .unwrap();
            let (origin, region) = ([1, 0, 0], [1, 2, 1]);
            ok!(clEnqueueFillImage(
                rig.queue.0,
                image.0,
                color.as_ptr().cast(),
                origin.as_ptr(),
                region.as_ptr(),
                0,
                null(),
                null_mut()
            ));
            let blank = &vec![0; pixel.len()][..];
            assert_eq!(rig.read(&pixels), [blank, pixel, blank].concat().repeat(2));
        }
    });
}

#[test]
fn unified_memory_is_found_by_inner_pointers_and_moved_by_commands() {
    Machine::each(|rig| {
        let (context, device, queue) = (rig.context.0, rig.device.0, rig.queue.0);
        let on_device = try_create!(clDeviceMemAllocINTEL(context, device, null(), 64, 0)).unwrap();
        let on_host = try_create!(clHostMemAllocINTEL(context, null(), 64, 0)).unwrap();
        let inner = on_device.wrapping_byte_add(63);
        assert_eq!(
            query!(clGetMemAllocInfoINTEL(context, inner, CL_MEM_ALLOC_BASE_PTR_INTEL)
                as *mut std::ffi::c_void),
            on_device
        );
        assert_eq!(
            query!(clGetMemAllocInfoINTEL(context, inner, CL_MEM_ALLOC_TYPE_INTEL) as u32),
            CL_MEM_TYPE_DEVICE_INTEL
        );

        ok!(clEnqueueMemFillINTEL(
            queue,
            on_device,
            [1_u8, 2].as_ptr().cast(),
            2,
            64,
            0,
            null(),
            null_mut()
        ));
        ok!(clEnqueueMemcpyINTEL(queue, CL_TRUE, on_host, on_device, 64, 0, null(), null_mut()));
        // SAFETY: the host reaches this allocation of 64 bytes.
        assert_eq!(unsafe { on_host.cast::<[u8; 64]>().read() }[..], [1, 2].repeat(32));
        let too_long =
            code!(clEnqueueMemcpyINTEL(queue, CL_TRUE, on_host, inner, 2, 0, null(), null_mut()));
        assert_eq!(too_long, CL_INVALID_VALUE);

        assert_eq!(code!(clMemFreeINTEL(context, inner)), CL_INVALID_VALUE);
        ok!(clMemBlockingFreeINTEL(context, on_device));
        ok!(clMemFreeINTEL(context, on_host));
        assert_eq!(
            query!(clGetMemAllocInfoINTEL(context, inner, CL_MEM_ALLOC_TYPE_INTEL) as u32),
            CL_MEM_TYPE_UNKNOWN_INTEL
        );
    });
}

#[test]
fn coarse_svm_is_aligned_as_asked_and_current_while_mapped() {
    Machine::each(|rig| {
        let (context, queue) = (rig.context.0, rig.queue.0);
        // SAFETY: the context is live.
        let svm = unsafe { clSVMAlloc(context, 0, 16, 4096) };
        assert!(!svm.is_null() && svm.addr().is_multiple_of(4096));
        ok!(clEnqueueSVMMemFill(queue, svm, [3_u8].as_ptr().cast(), 1, 16, 0, null(), null_mut()));
        ok!(clEnqueueSVMMap(
            queue,
            CL_TRUE,
            CL_MAP_READ | CL_MAP_WRITE,
            svm,
            8,
            0,
            null(),
            null_mut()
        ));
        // SAFETY: these bytes are mapped.
        unsafe { *svm.cast::<[u8; 8]>() = svm.cast::<[u8; 8]>().read().map(|byte| byte + 1) };
        ok!(clEnqueueSVMUnmap(queue, svm, 0, null(), null_mut()));
        let mut bytes = [0_u8; 16];
        ok!(clEnqueueSVMMemcpy(
            queue,
            CL_TRUE,
            bytes.as_mut_ptr().cast(),
            svm,
            16,
            0,
            null(),
            null_mut()
        ));
        assert_eq!(bytes[..], [[4; 8], [3; 8]].concat());
        // SAFETY: nothing uses the allocation any more.
        unsafe { clSVMFree(context, svm) };
    });
}

#[test]
fn a_kernel_follows_pointers_in_unified_memory() {
    let rig = Rig::cpu();
    let source = "kernel void k(global int* global* table) { *table[get_global_id(0)] += 5; }";
    let kernel = rig.build(source, "-cl-std=CL3.0").kernel("k", &[]);
    let shared =
        try_create!(clSharedMemAllocINTEL(rig.context.0, rig.device.0, null(), 16, 0)).unwrap();
    let mut values = [1, 2];
    // SAFETY: the host reaches the allocation, which has room for two pointers.
    unsafe { shared.cast::<[*mut i32; 2]>().write([&raw mut values[1], &raw mut values[0]]) };
    ok!(clSetKernelArgMemPointerINTEL(kernel.handle(), 0, shared));
    rig.launch(&kernel, &[2], &[]);
    ok!(clMemBlockingFreeINTEL(rig.context.0, shared));
    assert_eq!(values, [6, 7]);
}

#[test]
fn nothing_writes_to_an_immutable_buffer_or_to_a_part_of_it() {
    Machine::each(|rig| {
        let (context, queue, mut content) = (rig.context.0, rig.queue.0, [7_u32; 4]);
        let (host, none) = (content.as_mut_ptr().cast(), std::ptr::null());
        let empty = try_create!(clCreateBuffer(context, CL_MEM_IMMUTABLE_EXT, 16, null_mut()));
        assert_eq!(empty, Err(CL_INVALID_VALUE));
        let whole = try_create!(clCreateBuffer(
            context,
            CL_MEM_IMMUTABLE_EXT | CL_MEM_COPY_HOST_PTR,
            16,
            host
        ))
        .unwrap();
        let region = cl_buffer_region { origin: 0, size: 8 };
        let part = try_create!(clCreateSubBuffer(
            whole,
            0,
            CL_BUFFER_CREATE_TYPE_REGION,
            (&raw const region).cast()
        ))
        .unwrap();
        let other = rig.zeros::<u32>(2);
        for buffer in [part, whole] {
            let codes = [
                code!(clEnqueueWriteBuffer(
                    queue,
                    buffer,
                    CL_TRUE,
                    0,
                    8,
                    host,
                    0,
                    none,
                    null_mut()
                )),
                code!(clEnqueueFillBuffer(queue, buffer, host, 4, 0, 8, 0, none, null_mut())),
                code!(clEnqueueCopyBuffer(
                    queue,
                    other.handle(),
                    buffer,
                    0,
                    0,
                    8,
                    0,
                    none,
                    null_mut()
                )),
                try_create!(clEnqueueMapBuffer(
                    queue,
                    buffer,
                    CL_TRUE,
                    CL_MAP_WRITE,
                    0,
                    8,
                    0,
                    none,
                    null_mut()
                ))
                .unwrap_err(),
            ];
            assert_eq!(codes, [CL_INVALID_OPERATION; 4]);
            ok!(clEnqueueCopyBuffer(queue, buffer, other.handle(), 0, 0, 8, 0, none, null_mut()));
            assert_eq!(rig.read(&other), [7, 7]);
            ok!(clReleaseMemObject(buffer));
        }
    });
}
