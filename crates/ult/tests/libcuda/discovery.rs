use ferrule_nvidia::{Survey, survey};
use ferrule_ult::gpu::Model;

use crate::*;

const EITHER: Policy = Policy { paths: GpuPaths::Either, ..Policy::DIRECT };

fn survey_of(os: &Arc<MockOs>, cards: &[Card], policy: Policy) -> (Survey, MockCuda) {
    let cuda = MockCuda::new(NEW_CUDA, cards, os.clock());
    (survey(os.clone(), os.clock().clone(), policy), cuda)
}

fn paths(survey: &Survey) -> Vec<(u32, &str)> {
    let buses = survey.devices.iter().map(|device| device.info().pci.unwrap().bus);
    buses.zip(survey.routes.iter().map(|route| route.path)).collect()
}

#[test]
fn given_hopper_or_no_gpu_then_libcuda_is_not_started() {
    for (models, expected) in [(&[Model::H100][..], &[(0x10, "direct")][..]), (&[], &[])] {
        let (survey, cuda) = survey_of(&MockOs::with_gpus(models), &[Card::H100], EITHER);
        assert_eq!((&paths(&survey)[..], cuda.is_started()), (expected, false));
    }
    let hidden = Policy { visible: Some("1"), ..EITHER };
    let os = MockOs::with_gpus(&[Model::A100, Model::H100]);
    for policy in [hidden, Policy::DIRECT, Policy { paths: GpuPaths::None, ..EITHER }] {
        assert!(!survey_of(&os, &[Card::T4], policy).1.is_started(), "{policy:?}");
    }
}

#[test]
fn given_gpus_of_two_generations_then_each_appears_once() {
    let os = MockOs::with_gpus(&[Model::A100, Model::H100]);
    let cards = [Card { bus: 0x11, ..Card::H100 }, Card { capability: 80, ..Card::T4 }];
    let (survey, _) = survey_of(&os, &cards, EITHER);
    assert_eq!(paths(&survey), [(0x11, "direct"), (0x10, "cuda")]);
    assert!(survey.routes[1].reason.contains("only Hopper") && survey.refusals.is_empty());
    let (survey, _) = survey_of(&os, &cards, THROUGH_LIBCUDA);
    assert_eq!(paths(&survey), [(0x11, "cuda"), (0x10, "cuda")]);
}

#[test]
fn given_a_hopper_gpu_that_cannot_be_driven_directly_then_libcuda_does_and_the_reason_is_told() {
    let (plain, wsl) = (MockOs::with_gpu(Model::H100), MockOs::new());
    let [exclusive, unchecked] =
        [3, 0].map(|compute_mode| MockOs::with_gpu(Model { compute_mode, ..Model::H100 }));
    unchecked.set_release("535.1");
    wsl.set_wsl();
    let cases = [
        (&unchecked, EITHER, "535.1"),
        (&exclusive, EITHER, "compute mode"),
        (&wsl, EITHER, "WSL"),
        (&plain, Policy { suits_host: false, ..EITHER }, "x86-64"),
        (&plain, Policy { visible: Some("MIG-0123"), ..EITHER }, "MIG"),
        (&plain, THROUGH_LIBCUDA, "FERRULE_GPU=cuda"),
    ];
    for (os, policy, reason) in cases {
        let (survey, _) = survey_of(os, &[Card::H100], policy);
        assert_eq!((paths(&survey), &survey.refusals[..]), (vec![(0x10, "cuda")], &[][..]));
        assert!(survey.routes[0].reason.contains(reason), "{:?}", survey.routes);
    }
}

#[test]
fn given_a_gpu_that_libcuda_cannot_drive_then_it_is_refused_once_with_the_reason() {
    let os = MockOs::with_gpu(Model::A100);
    let cases = [
        (NEW_CUDA, &[Card { capability: 70, ..Card::T4 }][..], "older than Turing"),
        (NEW_CUDA, &[Card { compute_mode: 2, ..Card::T4 }], "prohibited"),
        (NEW_CUDA, &[], "no CUDA-capable device"),
        (12010, &[Card::T4], "release 535"),
    ];
    for (version, cards, reason) in cases {
        let _cuda = MockCuda::new(version, cards, os.clock());
        let Survey { devices, refusals, .. } = survey(os.clone(), os.clock().clone(), EITHER);
        assert_eq!((devices.len(), refusals.len()), (0, 1));
        assert!(refusals[0].reason.contains(reason), "{refusals:?}");
    }
}

#[test]
fn limits_come_from_the_card_which_is_not_yet_opened() {
    let machine = Machine::new(Card::T4);
    let device = machine.rig().device;
    assert_eq!(query!(clGetDeviceInfo(device.0, CL_DEVICE_LOCAL_MEM_SIZE) as u64), 63 << 10);
    assert_eq!(query!(clGetDeviceInfo(device.0, CL_DEVICE_GLOBAL_MEM_SIZE) as u64), 16 << 30);
    assert_eq!(query!(clGetDeviceInfo(device.0, CL_DEVICE_MAX_CLOCK_FREQUENCY) as u32), 1590);
    assert_eq!(query!(clGetDeviceInfo(device.0, CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV) as u32), 5);
    assert_eq!(machine.cuda.live_objects(), 0);
}

#[test]
fn given_an_exclusive_gpu_then_its_one_context_is_shared_with_cuda_code() {
    let machine = Machine::new(Card { compute_mode: 3, ..Card::T4 });
    let rig = machine.rig();
    assert_eq!(rig.read(&rig.buffer(&[7_u32])), [7]);
    assert_eq!(machine.cuda.statistics().contexts, 0);
}
