//! Atomics: each work-item adds one to the bin that its key names.

use anyhow::Result;

use super::Cases;
use crate::bench::*;

struct Counting {
    name: &'static str,
    bins: usize,
    /// The C type of a bin.
    element: &'static str,
    /// Counts `key` in `bins`.
    body: &'static str,
    /// An extension that the case needs beside OpenCL C 3.0; with none, OpenCL C 1.2 will do.
    extension: Option<&'static str>,
}

const BASE: Counting =
    Counting { name: "", bins: 4096, element: "uint", body: "", extension: None };

#[rustfmt::skip]
const COUNTINGS: &[Counting] = &[
    Counting { name: "one_counter", bins: 1, body: "atomic_inc(bins);", ..BASE },
    Counting { name: "scattered", body: "atomic_add(bins + key, 1);", ..BASE },
    Counting {
        name: "compare_exchange",
        body: "uint old; do old = bins[key]; while (atomic_cmpxchg(bins + key, old, old + 1) != old);",
        ..BASE
    },
    Counting {
        name: "local",
        bins: 64,
        body: "local uint counts[64];
            uint lane = get_local_id(0);
            if (lane < 64) counts[lane] = 0;
            barrier(CLK_LOCAL_MEM_FENCE);
            atomic_inc(counts + key);
            barrier(CLK_LOCAL_MEM_FENCE);
            if (lane < 64) atomic_add(bins + lane, counts[lane]);",
        ..BASE
    },
    Counting {
        name: "long",
        element: "ulong",
        body: "atom_add(bins + key, 1UL);",
        extension: Some("cl_khr_int64_base_atomics"),
        ..BASE
    },
    Counting {
        name: "c11",
        element: "atomic_uint",
        body: "atomic_fetch_add_explicit(bins + key, 1, memory_order_relaxed, memory_scope_device);",
        extension: Some("cl_khr_global_int32_base_atomics"),
        ..BASE
    },
    Counting {
        name: "float",
        element: "atomic_float",
        body: "atomic_fetch_add_explicit(bins + key, 1.0f, memory_order_relaxed, memory_scope_device);",
        extension: Some("cl_ext_float_atomics"),
        ..BASE
    },
];

pub fn register(cases: &mut Cases) {
    for counting in COUNTINGS {
        cases.add(format!("atomics/{}", counting.name), |b| count(b, counting));
    }
}

fn count(b: &Bench, &Counting { bins, element, body, extension, .. }: &Counting) -> Result<()> {
    extension.map_or(Ok(()), |name| b.require_extension(&[name]))?;
    let source = format!(
        "#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
        kernel void count(global const int* keys, volatile global {element}* bins) {{
            int key = keys[get_global_id(0)];
            {body}
        }}"
    );
    let keys = integers(b.pick(8192, 1 << 20, 1 << 24), 0..int(bins));
    let words = if element == "ulong" { 2 } else { 1 };
    let mut counts = vec![0u32; bins * words];
    let (input, out) = (b.input(&keys)?, b.state(&counts)?);
    let program = b.build(&source, extension.map_or("", |_| "-cl-std=CL3.0"))?;
    b.time_launch(&program.kernel("count", &[&input, &out])?, &[keys.len()], &[256])?;
    keys.iter().for_each(|&key| counts[key as usize * words] += 1);
    b.check_equal(&out, |i| {
        if element == "atomic_float" { (counts[i] as f32).to_bits() } else { counts[i] }
    })
}
