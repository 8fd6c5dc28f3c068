//! Work-items that cooperate: sub-group and work-group functions.

use anyhow::Result;
use ferrule_client::sys::{CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT, cl_bool};

use super::Cases;
use crate::bench::*;

const GROUP: usize = 128;
/// Each work-item applies the function this many times, so that memory does not set the time.
const ROUNDS: usize = 8;

/// A statement that changes `x`, and its result for one lane, given all the lanes' values.
type Function = (&'static str, &'static str, fn(&[u32], usize) -> u32);

fn sum(values: &[u32]) -> u32 {
    values.iter().fold(0, |sum, value| sum.wrapping_add(*value))
}

#[rustfmt::skip]
const SUB_GROUP: &[(&str, Function)] = &[
    ("cl_khr_subgroups", ("reduce_add", "x += sub_group_reduce_add(x)", |x, i| sum(&[x[i], sum(x)]))),
    ("cl_khr_subgroups", ("reduce_max", "x ^= (uint)sub_group_reduce_max((float)(x >> 8))",
        |x, i| x[i] ^ x.iter().fold(0, |most, x| most.max(x >> 8)))),
    ("cl_khr_subgroups", ("scan", "x = sub_group_scan_inclusive_add(x)", |x, i| sum(&x[..=i]))),
    ("cl_khr_subgroups", ("broadcast", "x += sub_group_broadcast(x, 0)", |x, i| sum(&[x[i], x[0]]))),
    ("cl_khr_subgroup_shuffle", ("shuffle", "x += sub_group_shuffle(x, x & (get_max_sub_group_size() - 1))",
        |x, i| sum(&[x[i], x[x[i] as usize % x.len()]]))),
    ("cl_khr_subgroup_ballot", ("ballot", "x += sub_group_ballot_bit_count(sub_group_ballot(x & 16))",
        |x, i| sum(&[x[i], x.iter().filter(|x| *x & 16 != 0).count() as u32]))),
];

#[rustfmt::skip]
const WORK_GROUP: &[Function] = &[
    ("reduce", "x += work_group_reduce_add(x)", |x, i| sum(&[x[i], sum(x)])),
    ("scan", "x = work_group_scan_inclusive_add(x)", |x, i| sum(&x[..=i])),
    ("broadcast", "x += work_group_broadcast(x, 5)", |x, i| sum(&[x[i], x[5]])),
    ("async_copy", "event_t copy = async_work_group_copy(staged, in + get_group_id(0) * 128, 128, 0);
        wait_group_events(1, &copy);
        x += staged[127 - get_local_id(0)] - in[i ^ 127] + 1;
        barrier(CLK_LOCAL_MEM_FENCE)", |x, i| x[i].wrapping_add(1)),
];

pub fn register(cases: &mut Cases) {
    for (extension, function) in SUB_GROUP {
        cases.add(format!("sub_groups/{}", function.0), move |b| {
            // Intel's runtime has the basic functions as a core feature, and omits the extension.
            let alternative =
                if *extension == "cl_khr_subgroups" { "cl_intel_subgroups" } else { extension };
            b.require_extension(&[extension, alternative])?;
            cooperate(b, function, "get_max_sub_group_size()")
        });
    }
    for function in WORK_GROUP {
        cases.add(format!("work_groups/{}", function.0), |b| {
            let offered = b
                .context
                .device
                .value::<cl_bool>(CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT);
            b.require(offered.is_ok_and(|offered| offered != 0), "work-group functions")?;
            cooperate(b, function, "get_local_size(0)")
        });
    }
}

/// `width` is an expression for the number of work-items that cooperate.
fn cooperate(b: &Bench, (_, statement, expected): &Function, width: &str) -> Result<()> {
    let source = format!(
        "kernel void apply(global const uint* in, global uint* out, global uint* width) {{
            local uint staged[{GROUP}];
            size_t i = get_global_id(0);
            uint x = in[i];
            for (int round = 0; round < {ROUNDS}; round++) {{ {statement}; }}
            out[i] = x;
            if (i == 0) *width = {width};
        }}"
    );
    let values = bits::<u32>(b.pick(8192, 1 << 19, 1 << 25));
    let (input, out, width) =
        (b.input(&values)?, b.output::<u32>(values.len())?, b.output::<u32>(1)?);
    let kernel = b.build(&source, "-cl-std=CL3.0")?.kernel("apply", &[&input, &out, &width])?;
    b.time_launch(&kernel, &[values.len()], &[GROUP])?;

    let width = b.queue.read(&width)?[0] as usize;
    anyhow::ensure!(GROUP.is_multiple_of(width), "{width} lanes do not divide a group");
    b.check(&out, 300, |i, got| {
        let mut lanes = values[i / width * width..][..width].to_vec();
        for _ in 0..ROUNDS {
            lanes = (0..width).map(|lane| expected(&lanes, lane)).collect();
        }
        expect_equal(i, got, lanes[i % width])
    })
}
