//! Extensions that add a few built-ins. Each is used without `-cl-std`, as programs that find it listed do.

use ferrule_ult::rig::Rig;

/// Runs one group of 64, where `data` starts as 0 to 1023.
fn check(body: &str, expected: impl Fn(u32) -> u32) {
    let source = format!(
        "kernel void k(global uint* data, global uint* out) {{ uint i = get_local_id(0); {body} }}"
    );
    Rig::each(|rig| {
        let (data, out) = (rig.buffer(&Vec::from_iter(0..1024_u32)), rig.zeros::<u32>(64));
        rig.launch(&rig.build(&source, "").kernel("k", &[&data, &out]), &[64], &[64]);
        assert_eq!(rig.read(&out), Vec::from_iter((0..64).map(&expected)), "{body}");
    });
}

#[test]
fn later_functions_come_to_opencl_c_1_2_which_keeps_its_version() {
    let atomic =
        "atomic_fetch_add_explicit((global atomic_float*)out + i, 2, memory_order_relaxed);";
    check(atomic, |_| 2_f32.to_bits());
    check("out[i] = dot_4x8packed_uu_uint(i * 257, 0x0302) + __OPENCL_C_VERSION__;", |i| {
        5 * i + 120
    });
    check("out[i] = work_group_scan_inclusive_or(i & 33);", |i| i.min(1) | i & 32);
}

#[test]
fn bfloat16_rounds_to_even_and_keeps_a_nan() {
    let round =
        "out[i] = intel_convert_bfloat162_as_ushort2((float2)as_float(0x3f800000 + i * 0x4000)).y;";
    check(round, |i| 0x3f80 + (f64::from(i) / 4.0).round_ties_even() as u32);
    let nan = "out[i] = isnan(intel_convert_as_bfloat16_float(intel_convert_bfloat16_as_ushort(as_float(0x7f800000 + i))));";
    check(nan, |i| i.min(1));
}

#[test]
fn a_box_is_copied_with_both_sides_pitches() {
    let body = "local uint box[64];
        box[i] = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        event_t copy = async_work_group_copy_3D3D(box, 1, data, 7, 4, 3, 2, 4, 10, 100, 4, 16, 0);
        wait_group_events(1, &copy);
        out[i] = box[i];";
    check(body, |i| {
        if i % 4 > 0 && i % 16 < 8 { 6 + i % 4 + i % 16 / 4 * 10 + i / 16 * 100 } else { 0 }
    });
}

#[test]
fn intels_blocks_interleave_the_lanes_in_global_and_local_memory() {
    let body = "local uchar bytes[256];
        uint width = get_max_sub_group_size(), first = i / width * width;
        ulong2 pairs = intel_sub_group_block_read_ul2((global ulong*)data);
        intel_sub_group_block_write_uc4(bytes + 4 * first, (uchar4)(0, 0, i, 0));
        barrier(CLK_LOCAL_MEM_FENCE);
        out[i] = bytes[4 * first + 2 * width + i % width] + ((uint)pairs.y == 2 * (width + i % width));";
    check(body, |i| i + 1);
}
