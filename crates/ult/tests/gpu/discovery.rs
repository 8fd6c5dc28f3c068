use ferrule_kmd::DrmNode;
use ferrule_kmd::nvidia::Release;
use ferrule_nvidia::{Policy, Survey, survey};
use ferrule_runtime::settings::GpuPaths;
use ferrule_ult::rig::text;
use ferrule_ult::try_query;

use crate::*;

fn survey_of(os: &Arc<MockOs>, visible: Option<&str>) -> Survey {
    survey(os.clone(), os.clock().clone(), Policy { visible, ..Policy::DIRECT })
}

#[test]
fn given_a_hopper_gpu_then_it_is_described_and_not_yet_opened() {
    let machine = Machine::new(Model::H100);
    let rig = machine.rig();
    assert_eq!(text(try_query!(clGetDeviceInfo(rig.device.0, CL_DEVICE_NAME))), Model::H100.name);
    assert_eq!(query!(clGetDeviceInfo(rig.device.0, CL_DEVICE_MAX_COMPUTE_UNITS) as u32), 132);
    assert_eq!(query!(clGetDeviceInfo(rig.device.0, CL_DEVICE_GLOBAL_MEM_SIZE) as u64), 80 << 30);
    assert_eq!(machine.os.video_bytes_in_use(), 0);
}

#[test]
fn given_other_gpus_then_each_is_refused_with_its_reason() {
    let os = MockOs::with_gpus(&[Model::A100, Model::H100]);
    let node = |path: &str, driver: &str| DrmNode { path: path.into(), driver: Ok(driver.into()) };
    os.set_drm_nodes(vec![
        node("/dev/dri/renderD128", "nvidia-drm"),
        node("/dev/dri/renderD129", "xe"),
    ]);
    let Survey { devices, refusals, .. } = survey_of(&os, None);
    assert_eq!((devices.len(), refusals.len()), (1, 2));
    assert!(refusals[0].name == Model::A100.name && refusals[0].reason.contains("Hopper"));
    assert!(refusals[1].name.contains("renderD129") && refusals[1].reason.contains("xe"));
}

#[test]
fn given_an_unchecked_release_then_the_reason_names_it() {
    for release in ["565.77", "585.1", "600.10", "nonsense"] {
        let os = MockOs::with_gpu(Model::H100);
        os.set_release(release);
        let Survey { devices, refusals, .. } = survey_of(&os, None);
        assert!(devices.is_empty() && refusals[0].reason.contains(release));
    }
}

#[test]
fn given_each_checked_release_then_a_kernel_runs() {
    for branch in Release::CHECKED {
        let os = MockOs::with_gpu(Model::H100);
        os.set_release(&format!("{branch}.1.2"));
        let machine = Machine::on(os);
        let rig = machine.rig();
        let state = rig.buffer(&[5u32]);
        rig.launch(&program(&rig).kernel("advance", &[&state, &3u32, &1u32]), &[1], &[]);
        assert_eq!(rig.read(&state), [16]);
    }
}

#[test]
fn given_cuda_visible_devices_then_it_selects_and_orders_the_gpus() {
    let os = MockOs::with_gpus(&[Model::H100; 3]);
    let Survey { devices, refusals, .. } = survey_of(&os, Some("2,GPU-a0a0"));
    let buses: Vec<_> = devices.iter().map(|device| device.info().pci.unwrap().bus).collect();
    assert_eq!(buses, [0x12, 0x10]);
    assert!(refusals[0].reason.contains("CUDA_VISIBLE_DEVICES"));
    assert!(survey_of(&os, Some("")).devices.is_empty());
}

#[test]
fn given_the_device_is_off_then_no_gpu_is_opened_and_the_remedy_is_named() {
    let os = MockOs::with_gpu(Model::H100);
    let off = Policy { paths: GpuPaths::None, ..Policy::DIRECT };
    let Survey { devices, refusals, .. } = survey(os.clone(), os.clock().clone(), off);
    assert!(devices.is_empty() && refusals[0].reason.contains("FERRULE_GPU=0"));
    assert!(os.live_objects().is_empty());
}

#[test]
fn given_a_job_that_may_open_one_gpu_then_index_0_names_that_one() {
    let others = Model { may_open: false, ..Model::H100 };
    let os = MockOs::with_gpus(&[others, others, Model::H100, others]);
    let Survey { devices, refusals, .. } = survey_of(&os, Some("0"));
    let buses: Vec<_> = devices.iter().map(|device| device.info().pci.unwrap().bus).collect();
    assert_eq!((buses, refusals.len()), (vec![0x12], 3));
    assert!(refusals[2].reason.contains("may not open /dev/nvidia3"));
}

#[test]
fn given_an_exclusive_or_prohibited_compute_mode_then_the_gpu_is_refused() {
    for compute_mode in 1..=3 {
        let os = MockOs::with_gpu(Model { compute_mode, ..Model::H100 });
        let Survey { devices, refusals, .. } = survey_of(&os, None);
        assert!(devices.is_empty() && refusals[0].reason.contains("compute mode"));
    }
}

#[test]
fn given_a_module_that_cannot_be_trusted_then_the_gpu_does_not_open() {
    let deaf = Model { is_preemptible: false, ..Model::H100 };
    let grown = Model { unified_growth: 16, ..Model::H100 };
    for (model, reason) in [(deaf, "could not be preempted"), (grown, "another layout")] {
        let error = survey_of(&MockOs::with_gpu(model), None).devices[0].open().err().unwrap();
        assert!(error.to_string().contains(reason), "{error}");
    }
}
