//! Devices that differ in their capabilities: the CPU, and a mock that is the CPU with less.

use std::ptr::{null, null_mut};
use std::sync::Arc;

use ferrule::OwnPlatform;
use ferrule_cpu::Cpu;
use ferrule_kmd::LinuxClock;
use ferrule_runtime::Result;
use ferrule_runtime::context::Context;
use ferrule_runtime::device::{Capabilities, Device, DeviceInfo, OpenDevice};
use ferrule_runtime::platform::Platform;
use ferrule_runtime::program::Program;
use ferrule_ult::api::*;
use ferrule_ult::rig::{self, Owned, Rig, devices, text};
use ferrule_ult::{code, query, try_create, try_query};

use crate::support::{flat, image};

struct Lesser(Arc<Cpu>, DeviceInfo);

// SAFETY: it is the CPU, and differs only in claiming fewer capabilities.
unsafe impl Device for Lesser {
    fn info(&self) -> &DeviceInfo {
        &self.1
    }

    fn now(&self) -> Result<u64> {
        self.0.now()
    }

    fn open(&self) -> Result<Arc<dyn OpenDevice>> {
        self.0.open()
    }
}

/// The CPU, and a device whose capabilities differ by `change`.
fn pair(change: fn(&mut Capabilities)) -> (Arc<dyn Device>, Vec<Arc<dyn Device>>) {
    let cpu = Arc::new(Cpu::new(Arc::new(LinuxClock)));
    let mut info = cpu.info().clone();
    change(Arc::make_mut(&mut info.capabilities));
    (cpu.clone(), vec![Arc::new(Lesser(cpu, info))])
}

/// The lesser device comes first.
fn platform(change: fn(&mut Capabilities)) -> (OwnPlatform, [cl_device_id; 2]) {
    let (cpu, others) = pair(change);
    let platform = OwnPlatform::with_devices(cpu, others);
    let found = devices(platform.handle(), CL_DEVICE_TYPE_ALL).try_into().unwrap();
    (platform, found)
}

fn drop_doubles(capabilities: &mut Capabilities) {
    capabilities.language = capabilities.language.clone().without(&[
        "cl_khr_fp64",
        "__opencl_c_fp64",
        "__opencl_c_ext_fp64_global_atomic_add",
        "__opencl_c_ext_fp64_global_atomic_min_max",
        "__opencl_c_ext_fp64_local_atomic_add",
        "__opencl_c_ext_fp64_local_atomic_min_max",
    ]);
}

#[test]
fn queries_report_each_devices_own_language() {
    let (platform, [lesser, cpu]) = platform(drop_doubles);
    for (device, has_doubles) in [(lesser, false), (cpu, true)] {
        let extensions = text(try_query!(clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS)));
        let features: Vec<cl_name_version> =
            try_query!(clGetDeviceInfo(device, CL_DEVICE_OPENCL_C_FEATURES)).unwrap();
        let answers = [
            extensions.contains("cl_khr_fp64"),
            features.iter().any(|feature| feature.name.starts_with(b"__opencl_c_fp64\0")),
            query!(clGetDeviceInfo(device, CL_DEVICE_DOUBLE_FP_CONFIG) as u64) != 0,
            query!(clGetDeviceInfo(device, CL_DEVICE_DOUBLE_FP_ATOMIC_CAPABILITIES_EXT) as u64)
                != 0,
            query!(clGetDeviceInfo(device, CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE) as u32) != 0,
        ];
        assert_eq!(answers, [has_doubles; 5]);
    }
    let common = text(try_query!(clGetPlatformInfo(platform.handle(), CL_PLATFORM_EXTENSIONS)));
    assert!(common.contains("cl_khr_fp16") && !common.contains("cl_khr_fp64"));
}

#[test]
fn one_program_is_built_in_each_devices_language() {
    let (_platform, [lesser, cpu]) = platform(drop_doubles);
    let rig = Rig::new(&[lesser, cpu]);
    let source = "kernel void k(global int* out) {
        #ifdef cl_khr_fp64
            *out = sizeof(double);
        #else
            *out = sizeof(float);
        #endif
        }";
    // The second round finds both builds in the cache.
    for _ in 0..2 {
        let out = rig.zeros::<i32>(1);
        let kernel = rig.build(source, "").kernel("k", &[&out]);
        for (device, expected) in [(lesser, 4), (cpu, 8)] {
            let rig = rig.with_queue(device, 0);
            rig.launch(&kernel, &[1], &[]);
            assert_eq!(rig.read(&out), [expected]);
        }
    }
}

#[test]
fn a_build_fails_only_on_the_device_that_lacks_a_feature() {
    let (_platform, [lesser, cpu]) = platform(drop_doubles);
    let rig = Rig::new(&[lesser, cpu]);
    let source = c"kernel void k(global double* out) { *out = 1; }".as_ptr();
    let program =
        try_create!(clCreateProgramWithSource(rig.context.0, 1, &source, null())).unwrap();
    let program = rig::Program(Owned(program, clReleaseProgram));
    let built = code!(clBuildProgram(program.handle(), 0, null(), null(), None, null_mut()));
    assert_eq!(built, CL_BUILD_PROGRAM_FAILURE);
    let status = |device| {
        query!(clGetProgramBuildInfo(program.handle(), device, CL_PROGRAM_BUILD_STATUS) as i32)
    };
    assert_eq!([lesser, cpu].map(status), [CL_BUILD_ERROR, CL_BUILD_SUCCESS]);

    let out = rig.zeros::<f64>(1);
    let kernel = program.kernel("k", &[&out]);
    assert_eq!(rig.try_launch(&kernel, &[1], &[]), CL_INVALID_PROGRAM_EXECUTABLE);
    let rig = rig.with_queue(cpu, 0);
    rig.launch(&kernel, &[1], &[]);
    assert_eq!(rig.read(&out), [1.0]);
}

#[test]
fn devices_with_one_language_share_the_front_ends_work() {
    let is_shared = |(cpu, others)| {
        let platform = Platform::new(cpu, others);
        let context = Context::new(platform.devices(), Vec::new(), None);
        let program = Program::from_source(&context, b"kernel void k() {}".to_vec());
        program.build(&[], b"").unwrap().unwrap();
        let [first, second] = [0, 1].map(|index| {
            let build = program.build_for(&platform.devices()[index]).unwrap();
            build.installed().unwrap().executable.clone()
        });
        Arc::ptr_eq(&first, &second)
    };
    assert!(is_shared(pair(|capabilities| capabilities.image_formats.truncate(1))));
    assert!(is_shared(pair(|capabilities| capabilities.sub_group_sizes.truncate(1))));
    assert!(!is_shared(pair(drop_doubles)));
}

#[test]
fn an_image_needs_its_format_on_some_device_and_a_launch_on_its_own() {
    let (_platform, [lesser, cpu]) = platform(|capabilities| {
        capabilities.image_formats.retain(|offered| offered.image_channel_order != CL_RG);
    });
    let lists_rg = |rig: &Rig| {
        let (mut formats, mut count) = ([cl_image_format::default(); 200], 0);
        let (context, kind) = (rig.context.0, CL_MEM_OBJECT_IMAGE2D);
        code!(clGetSupportedImageFormats(context, 0, kind, 200, formats.as_mut_ptr(), &mut count));
        let wanted =
            cl_image_format { image_channel_order: CL_RG, image_channel_data_type: CL_FLOAT };
        formats[..count as usize].iter().filter(|&&format| format == wanted).count()
    };
    let (alone, both) = (Rig::new(&[lesser]), Rig::new(&[lesser, cpu]));
    assert_eq!((lists_rg(&alone), lists_rg(&both)), (0, 1));
    assert_eq!(
        image(&alone, CL_RG, CL_FLOAT, flat(4, 4)).err(),
        Some(CL_IMAGE_FORMAT_NOT_SUPPORTED)
    );

    let picture = image(&both, CL_RG, CL_FLOAT, flat(4, 4)).unwrap();
    let kernel = both.build("kernel void k(image2d_t picture) {}", "").kernel("k", &[&picture]);
    assert_eq!(both.try_launch(&kernel, &[1], &[]), CL_IMAGE_FORMAT_NOT_SUPPORTED);
    let rig = both.with_queue(cpu, 0);
    rig.launch(&kernel, &[1], &[]);
    rig.finish();
}
