//! The answers of `clGetDeviceInfo`.

use ferrule_binary::abi::{MAX_ALIGN, MAX_GROUP_SIZE};
use ferrule_binary::language;
use ferrule_runtime::cl::*;
use ferrule_runtime::device::{Capabilities, DeviceInfo};
use ferrule_runtime::device_enqueue::queues;
use ferrule_runtime::memory::{image_limits, pipe_limits};
use ferrule_runtime::object::Object;
use ferrule_runtime::platform::LogicalDevice;
use ferrule_runtime::{Result, command, printf, queue, version};

use crate::info::Reply;

/// The answers that are one number, by their C type.
enum Number {
    Uint(u32),
    Ulong(u64),
    Size(usize),
    Bool(bool),
}

use Number::{Bool, Size, Uint, Ulong};

pub fn answer(device: &LogicalDevice, query: u32, reply: Reply) -> Result<()> {
    let number = (hardware(device, query))
        .or_else(|| limit(device.info(), query))
        .or_else(|| language_feature(device.capabilities(), query))
        .or_else(|| api_feature(device.info(), query))
        .or_else(|| api_extension(device, query).map(Ulong))
        .or_else(|| vendor_extension(device.info(), query).map(Uint));
    match number {
        Some(Uint(value)) => reply.value(value),
        Some(Ulong(value)) => reply.value(value),
        Some(Size(value)) => reply.value(value),
        Some(Bool(value)) => reply.flag(value),
        None => compound(device, query, reply),
    }
}

fn hardware(device: &LogicalDevice, query: u32) -> Option<Number> {
    let info = device.info();
    let lanes = |element: u32| Uint((info.vector_bytes / element).clamp(1, 16));
    Some(match query {
        CL_DEVICE_TYPE => Ulong(device.type_bit()),
        CL_DEVICE_VENDOR_ID => Uint(info.vendor_id),
        CL_DEVICE_MAX_COMPUTE_UNITS => Uint(info.compute_units),
        CL_DEVICE_MAX_CLOCK_FREQUENCY => Uint(info.clock_mhz),
        CL_DEVICE_ADDRESS_BITS => Uint(64),
        CL_DEVICE_GLOBAL_MEM_SIZE => Ulong(info.global_memory),
        CL_DEVICE_GLOBAL_MEM_CACHE_TYPE => Uint(CL_READ_WRITE_CACHE),
        CL_DEVICE_GLOBAL_MEM_CACHE_SIZE => Ulong(info.cache_size),
        CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE => Uint(info.cache_line),
        CL_DEVICE_LOCAL_MEM_TYPE => {
            Uint(if info.dedicated_local_memory { CL_LOCAL } else { CL_GLOBAL })
        }
        CL_DEVICE_LOCAL_MEM_SIZE => Ulong(info.local_memory),
        CL_DEVICE_ERROR_CORRECTION_SUPPORT => Bool(info.error_correction),
        CL_DEVICE_HOST_UNIFIED_MEMORY => Bool(device.uses_host_memory()),
        CL_DEVICE_PROFILING_TIMER_RESOLUTION => Size(info.timer_resolution as usize),
        CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => {
            Size(info.preferred_group_multiple as usize)
        }
        CL_DEVICE_PARTITION_MAX_SUB_DEVICES => Uint(device.max_sub_devices()),
        CL_DEVICE_REFERENCE_COUNT => {
            Uint(device.origin().map_or(1, |_| device.header().reference_count()))
        }
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE | CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE
            if !info.capabilities.has("cl_khr_fp64") =>
        {
            Uint(0)
        }
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF | CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF
            if !info.capabilities.has("cl_khr_fp16") =>
        {
            Uint(0)
        }
        // Kernels are vectorised across work-items, so scalars serve best.
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR..=CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE
        | CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF => Uint(1),
        CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR => lanes(1),
        CL_DEVICE_NATIVE_VECTOR_WIDTH_SHORT | CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF => lanes(2),
        CL_DEVICE_NATIVE_VECTOR_WIDTH_INT | CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT => lanes(4),
        CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG | CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE => lanes(8),
        _ => return None,
    })
}

fn limit(info: &DeviceInfo, query: u32) -> Option<Number> {
    let of_pipes = |limit: u32| Uint(limit * u32::from(info.capabilities.has("__opencl_c_pipes")));
    let of_queues = |limit: u32| Uint(limit * u32::from(info.capabilities.has_device_enqueue()));
    Some(match query {
        CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS => Uint(3),
        CL_DEVICE_MAX_WORK_GROUP_SIZE => Size(MAX_GROUP_SIZE as usize),
        CL_DEVICE_MAX_MEM_ALLOC_SIZE => Ulong(info.max_allocation),
        CL_DEVICE_MAX_PARAMETER_SIZE => Size(language::MAX_PARAMETER_SIZE as usize),
        CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE => Ulong(info.max_allocation.min(128 << 20)),
        CL_DEVICE_MAX_CONSTANT_ARGS | CL_DEVICE_MAX_READ_IMAGE_ARGS => Uint(128),
        CL_DEVICE_MAX_WRITE_IMAGE_ARGS | CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS => Uint(64),
        CL_DEVICE_MAX_SAMPLERS => Uint(32),
        CL_DEVICE_PRINTF_BUFFER_SIZE => Size(printf::BUFFER_SIZE),
        CL_DEVICE_MEM_BASE_ADDR_ALIGN => Uint(MAX_ALIGN * 8),
        CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE => Uint(MAX_ALIGN),
        CL_DEVICE_IMAGE2D_MAX_WIDTH | CL_DEVICE_IMAGE2D_MAX_HEIGHT => Size(image_limits::SIDE_2D),
        CL_DEVICE_IMAGE3D_MAX_WIDTH..=CL_DEVICE_IMAGE3D_MAX_DEPTH => Size(image_limits::SIDE_3D),
        CL_DEVICE_IMAGE_MAX_BUFFER_SIZE => Size(image_limits::BUFFER),
        CL_DEVICE_IMAGE_MAX_ARRAY_SIZE => Size(image_limits::ARRAY),
        CL_DEVICE_IMAGE_PITCH_ALIGNMENT | CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT => Uint(1),
        // 0 means an atomic type's own alignment.
        CL_DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT
            ..=CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT => Uint(0),
        CL_DEVICE_MAX_PIPE_ARGS => of_pipes(pipe_limits::ARGUMENTS),
        CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS => of_pipes(pipe_limits::RESERVATIONS),
        CL_DEVICE_PIPE_MAX_PACKET_SIZE => of_pipes(pipe_limits::PACKET_SIZE),
        CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE => of_queues(queues::PREFERRED_SIZE),
        CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE => of_queues(queues::MAX_SIZE),
        CL_DEVICE_MAX_ON_DEVICE_QUEUES => of_queues(queues::MAX_QUEUES),
        CL_DEVICE_MAX_ON_DEVICE_EVENTS => of_queues(queues::MAX_EVENTS),
        _ => return None,
    })
}

/// What follows from the extensions and features of the device's language.
fn language_feature(capabilities: &Capabilities, query: u32) -> Option<Number> {
    const IEEE: u64 = CL_FP_DENORM | CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST | CL_FP_FMA;
    let has = |name: &str| Bool(capabilities.has(name));
    // The bits whose features the device has. Each name is `__opencl_c_`, `prefix` and a suffix.
    let bits = |prefix: &str, table: &[(&str, u64)]| {
        let is_present = |suffix| capabilities.has(&format!("__opencl_c_{prefix}_{suffix}"));
        table.iter().fold(0, |bits, &(suffix, bit)| bits | when(is_present(suffix), bit))
    };
    let atomics = || {
        CL_DEVICE_ATOMIC_ORDER_RELAXED | CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP | bits("atomic", ATOMICS)
    };
    Some(match query {
        CL_DEVICE_IMAGE_SUPPORT => has("__opencl_c_images"),
        CL_DEVICE_PIPE_SUPPORT => has("__opencl_c_pipes"),
        CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT => has("__opencl_c_generic_address_space"),
        CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT => {
            has("__opencl_c_work_group_collective_functions")
        }
        CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS => has("cl_khr_subgroups"),
        CL_DEVICE_MAX_NUM_SUB_GROUPS if capabilities.has("__opencl_c_subgroups") => {
            Uint(MAX_GROUP_SIZE / capabilities.sub_group_sizes[0])
        }
        CL_DEVICE_MAX_NUM_SUB_GROUPS => Uint(0),
        CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE | CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE => {
            let has_variables = capabilities.has("__opencl_c_program_scope_global_variables");
            Size(when(has_variables, language::MAX_GLOBAL_VARIABLE_SIZE) as usize)
        }
        CL_DEVICE_CXX_FOR_OPENCL_NUMERIC_VERSION_EXT if capabilities.language.has_cxx => {
            Uint(make_version(1, 0, 0))
        }
        CL_DEVICE_HALF_FP_CONFIG => Ulong(when(capabilities.has("cl_khr_fp16"), IEEE)),
        CL_DEVICE_SINGLE_FP_CONFIG => Ulong(IEEE | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT),
        // OpenCL 1.x requires the directed roundings, which kernels reach through conversions.
        CL_DEVICE_DOUBLE_FP_CONFIG => Ulong(when(
            capabilities.has("cl_khr_fp64"),
            IEEE | CL_FP_ROUND_TO_ZERO | CL_FP_ROUND_TO_INF,
        )),
        CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES => Ulong(atomics()),
        CL_DEVICE_ATOMIC_FENCE_CAPABILITIES => {
            Ulong(atomics() | CL_DEVICE_ATOMIC_ORDER_ACQ_REL | CL_DEVICE_ATOMIC_SCOPE_WORK_ITEM)
        }
        CL_DEVICE_HALF_FP_ATOMIC_CAPABILITIES_EXT => Ulong(bits("ext_fp16", FLOAT_ATOMICS)),
        CL_DEVICE_SINGLE_FP_ATOMIC_CAPABILITIES_EXT => Ulong(bits("ext_fp32", FLOAT_ATOMICS)),
        CL_DEVICE_DOUBLE_FP_ATOMIC_CAPABILITIES_EXT => Ulong(bits("ext_fp64", FLOAT_ATOMICS)),
        CL_DEVICE_INTEGER_DOT_PRODUCT_CAPABILITIES => {
            Ulong(bits("integer_dot_product_input", DOT_PRODUCTS))
        }
        CL_DEVICE_KERNEL_CLOCK_CAPABILITIES_KHR => Ulong(bits("kernel_clock_scope", CLOCKS)),
        _ => return None,
    })
}

const ATOMICS: &[(&str, u64)] = &[
    ("order_acq_rel", CL_DEVICE_ATOMIC_ORDER_ACQ_REL),
    ("order_seq_cst", CL_DEVICE_ATOMIC_ORDER_SEQ_CST),
    ("scope_device", CL_DEVICE_ATOMIC_SCOPE_DEVICE),
    ("scope_all_devices", CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES),
];

const FLOAT_ATOMICS: &[(&str, u64)] = &[
    ("global_atomic_add", CL_DEVICE_GLOBAL_FP_ATOMIC_ADD_EXT),
    ("global_atomic_min_max", CL_DEVICE_GLOBAL_FP_ATOMIC_MIN_MAX_EXT),
    ("local_atomic_add", CL_DEVICE_LOCAL_FP_ATOMIC_ADD_EXT),
    ("local_atomic_min_max", CL_DEVICE_LOCAL_FP_ATOMIC_MIN_MAX_EXT),
];

const DOT_PRODUCTS: &[(&str, u64)] = &[
    ("4x8bit", CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT),
    ("4x8bit_packed", CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT_PACKED),
];

const CLOCKS: &[(&str, u64)] = &[
    ("device", CL_DEVICE_KERNEL_CLOCK_SCOPE_DEVICE_KHR),
    ("work_group", CL_DEVICE_KERNEL_CLOCK_SCOPE_WORK_GROUP_KHR),
    ("sub_group", CL_DEVICE_KERNEL_CLOCK_SCOPE_SUB_GROUP_KHR),
];

fn when(condition: bool, bits: u64) -> u64 {
    if condition { bits } else { 0 }
}

/// The optional parts of the core API.
fn api_feature(info: &DeviceInfo, query: u32) -> Option<Number> {
    Some(match query {
        CL_DEVICE_AVAILABLE
        | CL_DEVICE_COMPILER_AVAILABLE
        | CL_DEVICE_LINKER_AVAILABLE
        | CL_DEVICE_ENDIAN_LITTLE
        | CL_DEVICE_PREFERRED_INTEROP_USER_SYNC
        | CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT => Bool(true),
        CL_DEVICE_LUID_VALID => Bool(false),
        CL_DEVICE_NUMERIC_VERSION => Uint(version::numeric_version()),
        CL_DEVICE_OPENCL_C_NUMERIC_VERSION_KHR => Uint(make_version(1, 2, 0)),
        CL_DEVICE_NODE_MASK => Uint(0),
        CL_DEVICE_EXECUTION_CAPABILITIES => {
            Ulong(CL_EXEC_KERNEL | when(info.native_kernels, CL_EXEC_NATIVE_KERNEL))
        }
        CL_DEVICE_QUEUE_ON_HOST_PROPERTIES => Ulong(queue::SUPPORTED_PROPERTIES),
        CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES => {
            Ulong(when(info.capabilities.has_device_enqueue(), queue::SUPPORTED_PROPERTIES))
        }
        CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES => Ulong(when(
            info.capabilities.has_device_enqueue(),
            CL_DEVICE_QUEUE_SUPPORTED | CL_DEVICE_QUEUE_REPLACEABLE_DEFAULT,
        )),
        CL_DEVICE_SEMAPHORE_TYPES_KHR => Uint(CL_SEMAPHORE_TYPE_BINARY_KHR),
        CL_DEVICE_PARTITION_AFFINITY_DOMAIN => Ulong(0),
        CL_DEVICE_SVM_CAPABILITIES => Ulong(
            CL_DEVICE_SVM_COARSE_GRAIN_BUFFER
                | CL_DEVICE_SVM_FINE_GRAIN_BUFFER
                | when(info.uses_host_memory, CL_DEVICE_SVM_FINE_GRAIN_SYSTEM)
                | when(info.shared_atomics, CL_DEVICE_SVM_ATOMICS),
        ),
        _ => return None,
    })
}

/// The capabilities of command buffers and of unified shared memory.
fn api_extension(device: &LogicalDevice, query: u32) -> Option<u64> {
    const PLAIN: u64 =
        CL_UNIFIED_SHARED_MEMORY_ACCESS_INTEL | CL_UNIFIED_SHARED_MEMORY_ATOMIC_ACCESS_INTEL;
    const CONCURRENT: u64 = PLAIN | CL_UNIFIED_SHARED_MEMORY_CONCURRENT_ACCESS_INTEL;
    const ALL: u64 = CONCURRENT | CL_UNIFIED_SHARED_MEMORY_CONCURRENT_ATOMIC_ACCESS_INTEL;
    Some(match query {
        CL_DEVICE_COMMAND_BUFFER_CAPABILITIES_KHR => {
            CL_COMMAND_BUFFER_CAPABILITY_KERNEL_PRINTF_KHR
                | CL_COMMAND_BUFFER_CAPABILITY_SIMULTANEOUS_USE_KHR
                | when(
                    device.capabilities().has_device_enqueue(),
                    CL_COMMAND_BUFFER_CAPABILITY_DEVICE_SIDE_ENQUEUE_KHR,
                )
        }
        CL_DEVICE_COMMAND_BUFFER_SUPPORTED_QUEUE_PROPERTIES_KHR => queue::SUPPORTED_PROPERTIES,
        CL_DEVICE_COMMAND_BUFFER_REQUIRED_QUEUE_PROPERTIES_KHR => 0,
        CL_DEVICE_MUTABLE_DISPATCH_CAPABILITIES_KHR => command::UPDATABLE_FIELDS,
        CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL..=CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL
            if device.uses_host_memory() =>
        {
            ALL
        }
        CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL => PLAIN,
        CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL => 0,
        CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL
            ..=CL_DEVICE_CROSS_DEVICE_SHARED_MEM_CAPABILITIES_INTEL => {
            if device.info().shared_atomics { ALL } else { CONCURRENT }
        }
        _ => return None,
    })
}

fn vendor_extension(info: &DeviceInfo, query: u32) -> Option<u32> {
    info.vendor_answers.iter().find(|answer| answer.0 == query).map(|answer| answer.1)
}

/// Texts, lists and handles.
#[allow(non_upper_case_globals)]
fn compound(device: &LogicalDevice, query: u32, reply: Reply) -> Result<()> {
    let info = device.info();
    let (origin, capabilities) = (device.origin(), device.capabilities());
    let language = &capabilities.language;
    match query {
        CL_DEVICE_NAME => reply.text(device.reported_name()),
        CL_DEVICE_VENDOR => reply.text(&info.vendor),
        CL_DEVICE_PROFILE => reply.text("FULL_PROFILE"),
        CL_DEVICE_VERSION => reply.text(version::version_text()),
        CL_DRIVER_VERSION => reply.text(version::DRIVER_VERSION),
        // The newest version that is fully compatible with 1.2; the list below has the others.
        CL_DEVICE_OPENCL_C_VERSION => reply.text("OpenCL C 1.2 Ferrule"),
        CL_DEVICE_OPENCL_C_ALL_VERSIONS => {
            reply.versioned(capabilities.listed_c_versions().map(|version| ("OpenCL C", version)))
        }
        CL_DEVICE_OPENCL_C_FEATURES => {
            reply.versioned(language.features.iter().map(|name| (&**name, make_version(3, 0, 0))))
        }
        CL_DEVICE_EXTENSIONS => reply.names(capabilities.listed_extensions()),
        CL_DEVICE_EXTENSIONS_WITH_VERSION => reply.versioned(capabilities.listed_extensions()),
        CL_DEVICE_IL_VERSION => {
            let names: Vec<_> = language
                .spirv_minor_versions
                .clone()
                .map(|minor| format!("SPIR-V_1.{minor}"))
                .collect();
            reply.text(names.join(" "))
        }
        CL_DEVICE_ILS_WITH_VERSION => reply.versioned(
            language
                .spirv_minor_versions
                .clone()
                .map(|minor| ("SPIR-V", make_version(1, minor, 0))),
        ),
        CL_DEVICE_SPIRV_EXTENDED_INSTRUCTION_SETS => {
            reply.pointers(&capabilities.spirv_instruction_sets)
        }
        CL_DEVICE_SPIRV_EXTENSIONS => reply.pointers(&capabilities.spirv_extensions),
        CL_DEVICE_SPIRV_CAPABILITIES => reply.list::<u32>(&language.spirv_capabilities),
        CL_DEVICE_BUILT_IN_KERNELS => reply.text(""),
        CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION => reply.versioned([]),
        // The form that the specification asks for, with a date that no certification has.
        CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED => reply.text("v0000-01-01-00"),
        CL_DEVICE_PLATFORM => reply.handle(&*device.platform()),
        CL_DEVICE_PARENT_DEVICE => reply.optional_handle(origin.map(|origin| &*origin.parent)),
        CL_DEVICE_PARTITION_TYPE => reply.list(origin.map_or(&[][..], |origin| &origin.properties)),
        CL_DEVICE_PARTITION_PROPERTIES if device.max_sub_devices() > 0 => {
            reply.list(&[CL_DEVICE_PARTITION_EQUALLY, CL_DEVICE_PARTITION_BY_COUNTS])
        }
        CL_DEVICE_PARTITION_PROPERTIES => reply.value::<isize>(0),
        CL_DEVICE_MAX_WORK_ITEM_SIZES => reply.value(info.max_item_sizes.map(|size| size as usize)),
        CL_DEVICE_SUB_GROUP_SIZES_INTEL => reply.list(
            &capabilities.sub_group_sizes.iter().map(|&size| size as usize).collect::<Vec<_>>(),
        ),
        CL_DEVICE_UUID => reply.value(info.uuid),
        CL_DRIVER_UUID => reply.value(version::driver_uuid()),
        CL_DEVICE_LUID => reply.value([0_u8; 8]),
        CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_8BIT
        | CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_4x8BIT_PACKED => {
            reply.value([CL_FALSE; 6])
        }
        CL_DEVICE_PCI_BUS_INFO_KHR => match info.pci {
            Some(address) => reply.value(address),
            None => reply.unknown(query),
        },
        _ => reply.unknown(query),
    }
}
