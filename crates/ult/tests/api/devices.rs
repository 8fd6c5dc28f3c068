//! Device queries and timers.

use std::ptr::null_mut;

use ferrule_ult::api::*;
use ferrule_ult::rig::{devices, text};
use ferrule_ult::{code, ok, query, try_query};

use crate::support::Machine;

const ANY: u64 = u64::MAX;

/// A query, the bytes of its answer, and the least and the most that the answer may be.
#[rustfmt::skip]
const NUMBERS: &[(&[u32], usize, u64, u64)] = &[
    (&[CL_DEVICE_TYPE], 8, CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU),
    (&[CL_DEVICE_VENDOR_ID, CL_DEVICE_MAX_CLOCK_FREQUENCY], 4, 0, 0xffff),
    (&[CL_DEVICE_MAX_COMPUTE_UNITS, CL_DEVICE_MAX_NUM_SUB_GROUPS], 4, 1, 4096),
    (&[CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS], 4, 3, 3),
    (&[CL_DEVICE_MAX_WORK_GROUP_SIZE], 8, 1024, 1024),
    (&[CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE], 8, 4, 32),
    (&[CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR, CL_DEVICE_PREFERRED_VECTOR_WIDTH_SHORT,
       CL_DEVICE_PREFERRED_VECTOR_WIDTH_INT, CL_DEVICE_PREFERRED_VECTOR_WIDTH_LONG,
       CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT, CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE,
       CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF, CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR,
       CL_DEVICE_NATIVE_VECTOR_WIDTH_SHORT, CL_DEVICE_NATIVE_VECTOR_WIDTH_INT,
       CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT,
       CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE, CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF], 4, 1, 16),
    (&[CL_DEVICE_ADDRESS_BITS], 4, 64, 64),
    (&[CL_DEVICE_MAX_READ_IMAGE_ARGS], 4, 128, ANY),
    (&[CL_DEVICE_MAX_WRITE_IMAGE_ARGS, CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS], 4, 64, ANY),
    (&[CL_DEVICE_MAX_SAMPLERS, CL_DEVICE_MAX_CONSTANT_ARGS], 4, 16, ANY),
    (&[CL_DEVICE_MAX_MEM_ALLOC_SIZE, CL_DEVICE_GLOBAL_MEM_SIZE], 8, 32 << 20, 1 << 48),
    (&[CL_DEVICE_IMAGE2D_MAX_WIDTH, CL_DEVICE_IMAGE2D_MAX_HEIGHT], 8, 16384, ANY),
    (&[CL_DEVICE_IMAGE3D_MAX_WIDTH, CL_DEVICE_IMAGE3D_MAX_HEIGHT, CL_DEVICE_IMAGE3D_MAX_DEPTH,
       CL_DEVICE_IMAGE_MAX_ARRAY_SIZE], 8, 2048, ANY),
    (&[CL_DEVICE_IMAGE_MAX_BUFFER_SIZE, CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE,
       CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE, CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE,
       CL_DEVICE_GLOBAL_MEM_CACHE_SIZE], 8, 65536, ANY),
    (&[CL_DEVICE_MAX_PARAMETER_SIZE], 8, 1024, ANY),
    (&[CL_DEVICE_PRINTF_BUFFER_SIZE], 8, 1 << 20, ANY),
    (&[CL_DEVICE_MEM_BASE_ADDR_ALIGN], 4, 1024, 1024),
    (&[CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE], 4, 128, 128),
    (&[CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE], 4, 32, 128),
    (&[CL_DEVICE_GLOBAL_MEM_CACHE_TYPE, CL_DEVICE_LOCAL_MEM_TYPE], 4, 1, 2),
    (&[CL_DEVICE_LOCAL_MEM_SIZE], 8, 32 << 10, 1 << 20),
    (&[CL_DEVICE_PROFILING_TIMER_RESOLUTION], 8, 1, 10_000),
    (&[CL_DEVICE_HALF_FP_CONFIG, CL_DEVICE_SINGLE_FP_CONFIG, CL_DEVICE_DOUBLE_FP_CONFIG], 8, 7, 0xff),
    (&[CL_DEVICE_EXECUTION_CAPABILITIES], 8, 1, 3),
    (&[CL_DEVICE_QUEUE_ON_HOST_PROPERTIES], 8, 3, 3),
    (&[CL_DEVICE_SVM_CAPABILITIES], 8, 3, 15),
    (&[CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES, CL_DEVICE_ATOMIC_FENCE_CAPABILITIES], 8, 0x77, 0x7f),
    (&[CL_DEVICE_NUMERIC_VERSION], 4, 3 << 22, 4 << 22),
    (&[CL_DEVICE_PLATFORM], 8, 1, ANY),
    (&[CL_DEVICE_PARTITION_MAX_SUB_DEVICES], 4, 0, 4096),
    (&[CL_DEVICE_ERROR_CORRECTION_SUPPORT, CL_DEVICE_HOST_UNIFIED_MEMORY,
       CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS], 4, 0, 1),
    (&[CL_DEVICE_IMAGE_SUPPORT, CL_DEVICE_ENDIAN_LITTLE, CL_DEVICE_AVAILABLE,
       CL_DEVICE_COMPILER_AVAILABLE, CL_DEVICE_LINKER_AVAILABLE, CL_DEVICE_REFERENCE_COUNT,
       CL_DEVICE_PREFERRED_INTEROP_USER_SYNC, CL_DEVICE_IMAGE_PITCH_ALIGNMENT,
       CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT, CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT,
       CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT,
       CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT], 4, 1, 1),
    (&[CL_DEVICE_PIPE_SUPPORT], 4, 1, 1),
    (&[CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS], 4, 1, 1 << 32),
    (&[CL_DEVICE_MAX_PIPE_ARGS], 4, 16, 1 << 32),
    (&[CL_DEVICE_PIPE_MAX_PACKET_SIZE], 4, 1024, 1 << 32),
    (&[CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE, CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE,
       CL_DEVICE_MAX_ON_DEVICE_QUEUES, CL_DEVICE_MAX_ON_DEVICE_EVENTS], 4, 0, 1 << 28),
    (&[CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES, CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES], 8, 0, 3),
    (&[CL_DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT,
       CL_DEVICE_PREFERRED_GLOBAL_ATOMIC_ALIGNMENT, CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT,
       CL_DEVICE_LUID_VALID, CL_DEVICE_NODE_MASK], 4, 0, 0),
    (&[CL_DEVICE_PARENT_DEVICE, CL_DEVICE_PARTITION_AFFINITY_DOMAIN, CL_DEVICE_LUID], 8, 0, 0),
    (&[CL_DEVICE_INTEGER_DOT_PRODUCT_CAPABILITIES], 8, 3, 3),
];

/// A query and how its text begins.
const TEXTS: &[(u32, &str)] = &[
    (CL_DEVICE_NAME, ""),
    (CL_DEVICE_VENDOR, ""),
    (CL_DRIVER_VERSION, env!("CARGO_PKG_VERSION")),
    (CL_DEVICE_PROFILE, "FULL_PROFILE"),
    (CL_DEVICE_VERSION, "OpenCL 3."),
    (CL_DEVICE_OPENCL_C_VERSION, "OpenCL C 1.2 "),
    (CL_DEVICE_EXTENSIONS, "cl_"),
    (CL_DEVICE_IL_VERSION, "SPIR-V_1.0 "),
    (CL_DEVICE_BUILT_IN_KERNELS, ""),
    (CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED, "v0000-"),
];

/// A query, the bytes of an element, and the least and the most elements.
const LISTS: &[(u32, usize, usize, usize)] = &[
    (CL_DEVICE_MAX_WORK_ITEM_SIZES, 8, 3, 3),
    (CL_DEVICE_PARTITION_PROPERTIES, 8, 1, 2),
    (CL_DEVICE_PARTITION_TYPE, 8, 0, 0),
    (CL_DEVICE_EXTENSIONS_WITH_VERSION, 68, 10, 200),
    (CL_DEVICE_ILS_WITH_VERSION, 68, 5, 10),
    (CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION, 68, 0, 0),
    (CL_DEVICE_OPENCL_C_ALL_VERSIONS, 68, 4, 6),
    (CL_DEVICE_OPENCL_C_FEATURES, 68, 10, 200),
    (CL_DEVICE_UUID, 16, 1, 1),
    (CL_DRIVER_UUID, 16, 1, 1),
    (CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_8BIT, 4, 6, 6),
    (CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_4x8BIT_PACKED, 4, 6, 6),
];

fn bytes(device: cl_device_id, query: u32) -> Result<Vec<u8>, i32> {
    try_query!(clGetDeviceInfo(device, query))
}

#[test]
fn every_core_query_answers_with_its_size_and_a_sound_value() {
    let machine = Machine::with_gpus(1);
    for &device in &machine.devices {
        let mut asked = vec![CL_DEVICE_OPENCL_C_NUMERIC_VERSION_KHR];
        for &(queries, size, least, most) in NUMBERS {
            for &query in queries {
                let bytes = bytes(device, query).unwrap();
                let value = bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte));
                assert!(
                    bytes.len() == size && (least..=most).contains(&value),
                    "{query:#x}: {bytes:?}"
                );
                let short = code!(clGetDeviceInfo(
                    device,
                    query,
                    size - 1,
                    [0_u64].as_mut_ptr().cast(),
                    null_mut()
                ));
                assert_eq!(short, CL_INVALID_VALUE);
            }
            asked.extend(queries);
        }
        for &(query, start) in TEXTS {
            assert!(text(bytes(device, query)).starts_with(start), "{query:#x}");
            asked.push(query);
        }
        for &(query, size, least, most) in LISTS {
            let length = bytes(device, query).unwrap().len();
            assert!(
                length.is_multiple_of(size) && (least..=most).contains(&(length / size)),
                "{query:#x}"
            );
            asked.push(query);
        }
        let all =
            CL_DEVICE_TYPE..=CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_4x8BIT_PACKED;
        assert_eq!(all.filter(|query| !asked.contains(query)).collect::<Vec<_>>(), []);
        assert_eq!(bytes(device, 0x4038), Err(CL_INVALID_VALUE), "another vendor's query");
    }
}

#[test]
fn each_device_describes_its_own_hardware() {
    let machine = Machine::with_gpus(1);
    let [gpu, cpu] = machine.devices[..] else { unreachable!() };
    let platform = query!(clGetDeviceInfo(cpu, CL_DEVICE_PLATFORM) as cl_platform_id);
    assert_eq!(text(try_query!(clGetPlatformInfo(platform, CL_PLATFORM_NAME))), "Ferrule");
    assert_eq!(devices(platform, CL_DEVICE_TYPE_DEFAULT), [gpu]);
    assert_eq!(devices(platform, CL_DEVICE_TYPE_CPU), [cpu]);

    assert!(text(bytes(gpu, CL_DEVICE_NAME)).contains("H100"));
    assert_eq!(query!(clGetDeviceInfo(gpu, CL_DEVICE_VENDOR_ID) as u32), 0x10de);
    assert_eq!(query!(clGetDeviceInfo(gpu, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV) as u32), 9);
    let extensions = text(bytes(gpu, CL_DEVICE_EXTENSIONS));
    assert!(
        extensions.contains("cl_khr_pci_bus_info") && !extensions.contains("cl_intel_subgroups")
    );

    let cores = std::thread::available_parallelism().unwrap().get() as u32;
    assert_eq!(query!(clGetDeviceInfo(cpu, CL_DEVICE_MAX_COMPUTE_UNITS) as u32), cores);
    #[cfg(target_arch = "x86_64")]
    assert!(
        std::fs::read_to_string("/proc/cpuinfo")
            .unwrap()
            .contains(&text(bytes(cpu, CL_DEVICE_NAME)))
    );
    assert_eq!(bytes(cpu, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV), Err(CL_INVALID_VALUE));
    assert_eq!(bytes(cpu, CL_DEVICE_PCI_BUS_INFO_KHR), Err(CL_INVALID_VALUE));
}

#[test]
fn timers_refuse_a_null_device_or_output() {
    let (machine, mut time) = (Machine::with_gpus(1), 0);
    let time = &raw mut time;
    assert_eq!(code!(clGetHostTimer(null_mut(), time)), CL_INVALID_DEVICE);
    assert_eq!(code!(clGetDeviceAndHostTimer(null_mut(), time, time)), CL_INVALID_DEVICE);
    for &device in &machine.devices {
        assert_eq!(code!(clGetHostTimer(device, null_mut())), CL_INVALID_VALUE);
        assert_eq!(code!(clGetDeviceAndHostTimer(device, null_mut(), time)), CL_INVALID_VALUE);
        assert_eq!(code!(clGetDeviceAndHostTimer(device, time, null_mut())), CL_INVALID_VALUE);
    }
}

#[test]
fn timers_rise_while_the_clock_works_and_fail_with_it() {
    let machine = Machine::with_gpus(1);
    for &device in &machine.devices {
        let [mut device_0, mut host_0, mut host_1, mut device_2, mut host_2] = [0; 5];
        ok!(clGetDeviceAndHostTimer(device, &mut device_0, &mut host_0));
        ok!(clGetHostTimer(device, &mut host_1));
        ok!(clGetDeviceAndHostTimer(device, &mut device_2, &mut host_2));
        assert!(0 < host_0 && host_0 < host_1 && host_1 < host_2);
        assert!(0 < device_0 && device_0 < device_2);

        machine.os.clock().set_failing(true);
        assert_eq!(code!(clGetHostTimer(device, &mut host_1)), CL_OUT_OF_RESOURCES);
        assert_eq!(
            code!(clGetDeviceAndHostTimer(device, &mut device_0, &mut host_0)),
            CL_OUT_OF_RESOURCES
        );
        machine.os.clock().set_failing(false);
    }
}

#[test]
fn extensions_that_became_core_keep_their_own_names() {
    for (name, function) in [
        (c"clCreateCommandQueueWithPropertiesKHR", clCreateCommandQueueWithProperties as *mut _),
        (c"clCreateProgramWithILKHR", clCreateProgramWithIL as *mut _),
        (c"clGetKernelSubGroupInfoKHR", clGetKernelSubGroupInfo as *mut _),
        (c"clGetKernelSuggestedLocalWorkSizeKHR", clGetKernelSuggestedLocalWorkSize as *mut _),
        (c"clCreateFromEGLImageKHR", std::ptr::null_mut()),
    ] {
        // SAFETY: the name is text.
        assert_eq!(unsafe { clGetExtensionFunctionAddress(name.as_ptr()) }, function, "{name:?}");
    }
}
