//! Work-group and sub-group functions, in groups that are whole, short and ragged.

use ferrule_ult::rig::Rig;
use ferrule_ult::{api, try_query};

use crate::HOT_ITEMS;

/// From the values of all who take part, and one's own place among them, to one's result.
type Reference = fn(&[i64], usize) -> i64;

#[derive(Clone, Copy, PartialEq)]
enum Among {
    WorkGroup,
    SubGroup,
    /// The work-items of a sub-group whose value is not a multiple of 3.
    SomeLanes,
}

/// `expression` is over the value `x`, the type `T`, one's `place` and the `size` of one's group.
fn check(among: Among, types: &[&str], cases: &[(&str, Reference)]) {
    let (place, size) = match among {
        Among::WorkGroup => ("get_local_id(0)", "get_local_size(0)"),
        _ => ("get_sub_group_local_id()", "get_sub_group_size()"),
    };
    let takes_part = |value: i64| among != Among::SomeLanes || value % 3 != 0;
    let guard = if among == Among::SomeLanes { "if (values[i] % 3)" } else { "" };
    let mut random = fastrand::Rng::with_seed(1);
    let values: Vec<i64> = (0..3000 + 37).map(|_| random.i64(-9..=9)).collect();
    Rig::each(|rig| {
        let (input, width) = (rig.buffer(&values), rig.zeros::<u32>(1));
        let widths: Vec<usize> =
            try_query!(clGetDeviceInfo(rig.device.0, api::CL_DEVICE_SUB_GROUP_SIZES_INTEL))
                .unwrap();
        for (index, (expression, reference)) in cases.iter().enumerate() {
            // The default size has its turn too.
            let required = widths.iter().rev().nth(index % (widths.len() + 1));
            let attribute = required.map_or(String::new(), |size| {
                format!("__attribute__((intel_reqd_sub_group_size({size})))")
            });
            let source = format!(
                "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
                {attribute} kernel void k(global const long* values, global long* results, global uint* width) {{
                    if (get_global_id(1) > 0) return;
                    size_t i = get_global_id(0);
                    uint place = {place}, size = {size};
                    T x = values[i];
                    {guard} results[i] = {expression};
                    if (i == 0) *width = get_max_sub_group_size();
                }}"
            );
            let (ty, group) = (types[index % types.len()], [256, 75, 3, 1024][index % 4]);
            let results = rig.zeros::<i64>(values.len());
            let program = rig.build(&source, &format!("-cl-std=CL3.0 -DT={ty}"));
            rig.launch(
                &program.kernel("k", &[&input, &results, &width]),
                &[values.len(), HOT_ITEMS / 3000],
                &[group, 1],
            );

            let span = if among == Among::WorkGroup { group } else { rig.read(&width)[0] as usize };
            let results = rig.read(&results);
            let pairs = values.chunks(group).zip(results.chunks(group));
            for (values, results) in pairs.flat_map(|(a, b)| a.chunks(span).zip(b.chunks(span))) {
                let (values, results): (Vec<i64>, Vec<i64>) =
                    values.iter().zip(results).filter(|(value, _)| takes_part(**value)).unzip();
                let expected: Vec<_> =
                    (0..values.len()).map(|own| reference(&values, own)).collect();
                assert_eq!(results, expected, "{expression} of {ty} {values:?}");
            }
        }
    });
}

fn sum(values: &[i64]) -> i64 {
    values.iter().sum()
}

fn least(values: &[i64]) -> i64 {
    *values.iter().min().unwrap()
}

fn greatest(values: &[i64]) -> i64 {
    *values.iter().max().unwrap()
}

#[test]
fn work_groups() {
    let cases: &[(&str, Reference)] = &[
        ("work_group_reduce_add(x)", |all, _| sum(all)),
        ("work_group_reduce_min(x) * 100 + work_group_reduce_max(x)", |all, _| {
            least(all) * 100 + greatest(all)
        }),
        ("work_group_scan_inclusive_add(x)", |all, own| sum(&all[..=own])),
        ("work_group_scan_exclusive_add(x)", |all, own| sum(&all[..own])),
        ("work_group_scan_inclusive_max(x)", |all, own| greatest(&all[..=own])),
        ("min(work_group_scan_exclusive_min(x), (T)99)", |all, own| {
            if own == 0 { 99 } else { least(&all[..own]) }
        }),
        ("work_group_broadcast(x, size / 2) + work_group_reduce_add(x)", |all, _| {
            all[all.len() / 2] + sum(all)
        }),
        (
            "work_group_any(x == 9 && place == 1) + 2 * work_group_all(x > -9 || place > 2)",
            |all, _| {
                i64::from(all.get(1) == Some(&9))
                    + 2 * i64::from(least(&all[..all.len().min(3)]) > -9)
            },
        ),
    ];
    check(Among::WorkGroup, &["int", "double", "long", "float", "half"], cases);
}

#[test]
fn sub_groups() {
    let cases: &[(&str, Reference)] = &[
        ("sub_group_reduce_add(x)", |all, _| sum(all)),
        ("sub_group_reduce_max(x)", |all, _| greatest(all)),
        ("sub_group_scan_inclusive_min(x)", |all, own| least(&all[..=own])),
        ("sub_group_scan_exclusive_add(x)", |all, own| sum(&all[..own])),
        ("sub_group_broadcast((T)x, size - 1)", |all, _| all[all.len() - 1]),
        ("sub_group_shuffle(x, (place * 3 + 1) % size)", |all, own| all[(own * 3 + 1) % all.len()]),
        ("sub_group_ballot_exclusive_scan(sub_group_ballot(x > 0))", |all, own| {
            all[..own].iter().filter(|&&x| x > 0).count() as i64
        }),
        ("sub_group_ballot_bit_count((uint4)~0u) == get_max_sub_group_size()", |_, _| 1),
        ("sub_group_clustered_reduce_add(x, 4)", |all, own| {
            sum(all.chunks(4).nth(own / 4).unwrap())
        }),
        ("intel_sub_group_shuffle_up((float2)7, (float2)x, 1).y", |all, own| {
            if own == 0 { 7 } else { all[own - 1] }
        }),
    ];
    check(Among::SubGroup, &["float", "long", "char", "double", "half", "short", "int"], cases);
}

#[test]
fn sub_groups_with_lanes_missing() {
    let cases: &[(&str, Reference)] = &[
        ("sub_group_non_uniform_reduce_add(x)", |all, _| sum(all)),
        ("sub_group_non_uniform_scan_inclusive_max(x)", |all, own| greatest(&all[..=own])),
        ("sub_group_non_uniform_scan_exclusive_add(x)", |all, own| sum(&all[..own])),
        ("sub_group_non_uniform_reduce_xor(x)", |all, _| all.iter().fold(0, |a, b| a ^ b)),
        ("sub_group_broadcast_first(x) + sub_group_elect()", |all, own| {
            all[0] + i64::from(own == 0)
        }),
        ("sub_group_non_uniform_scan_inclusive_logical_and(x > -8)", |all, own| {
            (least(&all[..=own]) > -8).into()
        }),
    ];
    check(Among::SomeLanes, &["int", "float", "long", "short"], cases);
}

#[test]
fn lanes_that_leave_a_retry_loop_one_by_one_meet_again() {
    let source = "kernel void k(global uint* counts, global uint* out, int rounds) {
        volatile global uint* count = counts + get_group_id(0);
        uint size = get_sub_group_size(), old, right = 0;
        #define RETRY do old = *count; while (atomic_cmpxchg(count, old, old + 1) != old);
        for (int round = 0; round < rounds; round++) {
            RETRY right += sub_group_reduce_add(1u) == size;
            RETRY right += work_group_scan_exclusive_add(1u) == get_local_id(0);
        }
        RETRY right += sub_group_ballot_bit_count(sub_group_ballot(1)) == size;
        out[get_global_id(0)] = right;
    }";
    Rig::each(|rig| {
        let (counts, out) = (rig.zeros::<u32>(4), rig.zeros::<u32>(4 * 80));
        let kernel = rig.build(source, "-cl-std=CL3.0").kernel("k", &[&counts, &out, &20]);
        rig.launch(&kernel, &[4 * 80], &[80]);
        assert_eq!((rig.read(&counts), rig.read(&out)), (vec![41 * 80; 4], vec![41; 4 * 80]));
    });
}

#[test]
fn asynchronous_copies_gather_and_scatter() {
    let source = "kernel void k(global const short3* in, global short3* out) {
        local short3 staged[100];
        if (get_global_id(2) > 0) return;
        size_t first = get_group_id(0) * 300;
        event_t events[] = {async_work_group_strided_copy(staged, in + first, 100, 3, 0)};
        wait_group_events(1, events);
        events[0] = async_work_group_copy(out + get_group_id(0) * 100, staged, 100, 0);
        wait_group_events(1, events);
    }";
    let groups = 100;
    let input: Vec<_> = (0..groups * 300).map(|i| [i as i16, 1, (i >> 16) as i16, 3]).collect();
    Rig::each(|rig| {
        let (from, to) = (rig.buffer(&input), rig.zeros::<[i16; 4]>(groups * 100));
        rig.launch(
            &rig.build(source, "").kernel("k", &[&from, &to]),
            &[groups * 12, 4, HOT_ITEMS / 4000],
            &[12, 4, 1],
        );
        assert!(rig.read(&to).iter().eq(input.iter().step_by(3)));
    });
}

#[test]
fn a_sub_group_may_wait_for_a_later_one() {
    let source = "kernel void k(global uint* order) {
        local atomic_uint turns[2];
        #define turn turns[get_group_id(0) % 2]
        uint own[2] = {get_local_id(0), 0}, last = get_num_sub_groups() - 1;
        atomic_store(&turn, last);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (get_sub_group_local_id() == 0) {
            while (atomic_load(&turn) != get_sub_group_id()) {}
            atomic_fetch_sub(&turn, 1);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        order[get_global_id(0)] += own[order[get_global_id(0)]] - atomic_load(&turn);
    }";
    Rig::each(|rig| {
        let order = rig.zeros::<u32>(600);
        rig.launch(&rig.build(source, "-cl-std=CL3.0").kernel("k", &[&order]), &[600], &[200]);
        assert_eq!(rig.read(&order), (1..=200).cycle().take(600).collect::<Vec<_>>());
    });
}

#[test]
fn a_work_group_has_products_and_bitwise_and_logical_operations() {
    check(
        Among::WorkGroup,
        &["int", "long"],
        &[
            ("work_group_reduce_mul(x < 0 ? (T)-1 : 1)", |all, _| {
                all.iter().map(|x| if *x < 0 { -1 } else { 1 }).product()
            }),
            ("work_group_scan_inclusive_xor(x)", |all, own| {
                all[..=own].iter().fold(0, |a, b| a ^ b)
            }),
            ("work_group_scan_exclusive_and(x | 6)", |all, own| {
                all[..own].iter().fold(-1, |a, b| a & (b | 6))
            }),
            ("work_group_reduce_or(x & 5)", |all, _| all.iter().fold(0, |a, b| a | b & 5)),
            ("work_group_scan_exclusive_logical_and(x + 9)", |all, own| {
                all[..own].iter().all(|&x| x != -9).into()
            }),
            ("work_group_reduce_logical_xor(x)", |all, _| {
                all.iter().filter(|&&x| x != 0).count() as i64 % 2
            }),
        ],
    );
}
