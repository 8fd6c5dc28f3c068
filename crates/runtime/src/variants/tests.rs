use ferrule_binary::program::ArgInfo;

use super::*;
use crate::device::{DeviceKernel, KernelLimits, LaunchBlock};

const SCALAR: u32 = size_of::<LaunchHeader>() as u32;
const LOCAL_SIZE: u32 = offset_of!(LaunchHeader, local_size) as u32;

struct NoKernel;

impl DeviceKernel for NoKernel {
    fn limits(&self) -> Result<KernelLimits> {
        unreachable!("variants never ask")
    }

    fn suggest_local_size(&self, _: [u64; 3], _: bool) -> Result<[u32; 3]> {
        unreachable!("variants never ask")
    }
}

fn launch(local_size: u32, scalar: u32) -> Launch {
    let mut block = LaunchBlock::zeroed(SCALAR + 8);
    block.header_mut().local_size = [local_size, 1, 1];
    block.header_mut().enqueued_local_size = [local_size, 1, 1];
    block.header_mut().global_size = [SMALL_RANGE, 1, 1];
    block.write(SCALAR, &scalar.to_ne_bytes());
    Launch {
        traced: None,
        kernel: Arc::new(NoKernel),
        block,
        groups: [1; 3],
        narrow: true,
        disjoint: true,
        aligned: true,
        blocks: None,
    }
}

/// The requests that a compiler which uses every fact would get. With `apart`, each launch comes from
/// a process of its own.
fn requests(launches: impl Iterator<Item = Launch>, apart: bool) -> Vec<Variant> {
    requests_after(&Changes::default(), launches, apart)
}

fn requests_after(
    changes: &Changes,
    launches: impl Iterator<Item = Launch>,
    apart: bool,
) -> Vec<Variant> {
    let (name, type_name) = (String::new(), String::new());
    let scalar = ArgInfo {
        kind: ArgKind::Value,
        offset: SCALAR,
        size: 4,
        name,
        type_name,
        is_const: false,
        is_restrict: false,
        is_volatile: false,
    };
    let info = KernelInfo { args: vec![scalar], ..KernelInfo::default() };
    let mut records: Vec<Record<()>> = Vec::new();
    for launch in launches {
        if !records.iter().any(|record| holds(&record.assumes, &launch)) {
            let request = next_request(&info, &records, changes, &launch);
            assert!(holds(&request, &launch));
            records.push(Record {
                is_announced: false,
                assumes: request.clone(),
                request,
                loaded: (!apart).then(|| Arc::new(())),
            });
        }
    }
    records.into_iter().map(|record| record.request).collect()
}

#[test]
fn given_a_changing_scalar_then_the_second_variant_leaves_it_open() {
    let requests = requests((0..100).map(|scalar| launch(64, scalar)), false);
    let known: Vec<_> = requests
        .iter()
        .map(|request| (request.known_word(LOCAL_SIZE), request.known_word(SCALAR)))
        .collect();
    assert_eq!(known, [(Some(64), Some(0)), (Some(64), None)]);
}

#[test]
fn given_another_scalar_in_each_process_then_builds_stop() {
    assert_eq!(
        requests((0..100).map(|scalar| launch(64, scalar)), true).len(),
        PROCESSES_TO_OPEN + 1
    );
}

#[test]
fn given_every_local_size_then_variants_are_capped_and_the_last_is_general() {
    let requests = requests((1..1024).map(|size| launch(size, 0)), false);
    assert_eq!(requests.len(), MAX_FORMS + 1);
    assert_eq!(requests[MAX_FORMS], Variant { narrow: true, ..Variant::default() });
}

#[test]
fn given_overlapping_buffers_then_code_for_disjoint_ones_does_not_hold() {
    let assumes = Variant { narrow: true, disjoint: true, ..Variant::default() };
    assert!(holds(&assumes, &launch(1, 0)));
    assert!(!holds(&assumes, &Launch { disjoint: false, ..launch(1, 0) }));
    assert!(!holds(&assumes, &Launch { narrow: false, ..launch(1, 0) }));
}

#[test]
fn given_small_launches_of_many_shapes_then_few_variants_serve_them_all() {
    let small = |local_size| {
        let mut launch = launch(local_size, 0);
        launch.block.header_mut().global_size[0] = local_size.into();
        launch
    };
    let requests = requests((1..100).map(small), false);
    assert_eq!(requests.len(), MAX_SMALL_FORMS + 1);
    assert_eq!(requests[MAX_SMALL_FORMS].known_words, []);
}

#[test]
fn given_words_that_kept_changing_in_quick_code_then_a_small_range_needs_one_build() {
    let small = |local_size, scalar| {
        let mut launch = launch(local_size, scalar);
        launch.block.header_mut().global_size[0] = SMALL_RANGE - 1;
        launch
    };
    for sizes in [1, 5] {
        let launches = || (0..50).map(|i| small(1 + i % sizes, i));
        let mut changes = Changes::default();
        launches().for_each(|launch| changes.note(&launch));
        let [only] = &requests_after(&changes, launches(), false)[..] else {
            panic!("several builds")
        };
        assert_eq!(only.known_word(LOCAL_SIZE).is_some(), sizes == 1);
        let large = requests_after(&changes, [launch(1, 7)].into_iter(), false);
        assert_eq!(large[0].known_word(SCALAR), Some(7));
    }
}
