//! Launches that are large enough to get optimised code at once, and the liberties that it takes.

use ferrule_ult::api::{
    CL_MEM_SVM_FINE_GRAIN_BUFFER, clSVMAlloc, clSVMFree, clSetKernelArgSVMPointer,
};
use ferrule_ult::rig::Rig;

const HOT: usize = 1 << 19;

#[test]
fn given_more_bins_than_a_thread_keeps_when_accumulating_then_no_update_is_lost() {
    let source = "
        kernel void k(global uint* sums, global int* peaks, global ulong* total, uint bins) {
            uint i = get_global_id(0), bin = i * 2654435761u % bins;
            if (i % 7) atomic_sub(&sums[bin], i);
            atomic_max(&peaks[bin], (int)(i * 40503u));
            atom_add(total, (ulong)i);
        }";
    Rig::each(|rig| {
        for bins in [5u32, 50_000, 300_000] {
            let (mut sums, mut peaks) = (vec![0u32; bins as usize], vec![0i32; bins as usize]);
            let (got_sums, got_peaks, total) =
                (rig.buffer(&sums), rig.buffer(&peaks), rig.zeros::<u64>(1));
            rig.launch(
                &rig.build(source, "").kernel("k", &[&got_sums, &got_peaks, &total, &bins]),
                &[HOT],
                &[],
            );
            for i in 0..HOT as u32 {
                let bin = (i.wrapping_mul(2_654_435_761) % bins) as usize;
                sums[bin] = sums[bin].wrapping_sub(if i % 7 == 0 { 0 } else { i });
                peaks[bin] = peaks[bin].max(i.wrapping_mul(40503) as i32);
            }
            assert!(rig.read(&got_sums) == sums && rig.read(&got_peaks) == peaks);
            assert_eq!(rig.read(&total), [(HOT * (HOT - 1) / 2) as u64]);
        }
    });
}

#[test]
fn given_each_kind_of_update_in_turn_when_accumulating_then_none_is_left_over_for_the_next() {
    type Model = fn(i64, i64) -> i64;
    let kinds: [(&str, &str, Model); 9] = [
        ("add", "long", i64::wrapping_add),
        ("sub", "long", i64::wrapping_sub),
        ("and", "int", |a, b| a & b),
        ("or", "long", |a, b| a | b),
        ("xor", "int", |a, b| a ^ b),
        ("max", "long", i64::max),
        ("min", "int", i64::min),
        ("max", "uint", |a, b| if a as u32 > b as u32 { a } else { b }),
        ("min", "ulong", |a, b| (a as u64).min(b as u64) as i64),
    ];
    const BINS: usize = 40_000;
    let rig = Rig::cpu();
    for (name, ty, model) in kinds {
        let source = format!(
            "kernel void k(global {ty}* bins) {{
                uint i = get_global_id(0);
                atom_{name}(({ty} global*)((global long*)bins + i * 7 % {BINS}), ({ty})(int)(i * 2654435761u));
            }}"
        );
        let mut expected = vec![0x5555_5555_i64; BINS];
        let bins = rig.buffer(&expected);
        rig.launch(&rig.build(&source, "").kernel("k", &[&bins]), &[HOT], &[]);
        for i in 0..HOT {
            let bin = &mut expected[i * 7 % BINS];
            *bin = model(*bin, ((i as u32).wrapping_mul(2_654_435_761) as i32).into());
        }
        let mask = if ty.ends_with("int") { u32::MAX.into() } else { -1 };
        assert!(rig.read(&bins).into_iter().eq(expected.iter().map(|it| it & mask)), "{name} {ty}");
    }
}

#[test]
fn given_one_counter_when_lanes_take_tickets_then_each_gets_its_own() {
    let source = "
        kernel void k(global uint* next, global uint* owners) {
            uint i = get_global_id(0);
            if (i % 3) owners[atomic_inc(next)] = i;
        }";
    Rig::each(|rig| {
        let expected: Vec<u32> = (0..HOT as u32).filter(|i| i % 3 != 0).collect();
        let (next, owners) = (rig.zeros::<u32>(1), rig.zeros::<u32>(expected.len()));
        rig.launch(&rig.build(source, "").kernel("k", &[&next, &owners]), &[HOT], &[]);
        let mut owners = rig.read(&owners);
        owners.sort_unstable();
        assert!(owners == expected);
    });
}

#[test]
fn given_a_result_larger_than_the_cache_when_stored_at_any_alignment_then_it_is_whole() {
    let source = "kernel void k(global uint4* out) { vstore4((uint4)get_global_id(0), get_global_id(0), (global uint*)out + SHIFT); }";
    Rig::each(|rig| {
        let items = 5 << 20;
        let out = rig.zeros::<u32>(4 * items + 4);
        for shift in [0, 1, 4] {
            let program = rig.build(source, &format!("-DSHIFT={shift}"));
            rig.launch(&program.kernel("k", &[&out]), &[items], &[]);
            assert!(
                rig.read(&out)[shift..][..4 * items]
                    .chunks(4)
                    .zip(0..)
                    .all(|(got, i)| got == [i; 4])
            );
        }
    });
}

#[test]
fn given_one_buffer_as_two_arguments_after_disjoint_ones_then_each_write_is_seen() {
    let source = "kernel void k(global int* a, global int* b) { int i = get_global_id(0); a[i] = 1; b[i] = 2; a[i] += 10; }";
    Rig::each(|rig| {
        let (program, a, b) = (rig.build(source, ""), rig.zeros::<i32>(HOT), rig.zeros::<i32>(HOT));
        for (second, expected) in [(&b, 11), (&a, 12)] {
            rig.launch(&program.kernel("k", &[&a, second]), &[HOT], &[]);
            assert!(rig.read(&a).iter().all(|&value| value == expected));
        }
    });
}

#[test]
fn given_quick_and_specialised_code_then_float_results_have_the_same_bits() {
    let source = "
        kernel void k(global float* out, int n, float scale) {
            float x = get_global_id(0) * scale, sum = 0;
            for (int i = 1; i < n; i++) sum += sin(x * i) / i + x * sum * 1e-3f + native_rsqrt(x + i) + half_rsqrt(x + i);
            out[get_global_id(0)] = exp(sum * 0.1f) + (uchar)(x * 300);
        }";
    Rig::each(|rig| {
        for options in ["", "-cl-fast-relaxed-math"] {
            let (program, out) = (rig.build(source, options), rig.zeros::<u32>(HOT));
            let [first, specialised] = [256, HOT].map(|items| {
                rig.launch(&program.kernel("k", &[&out, &5, &0.01f32]), &[items], &[]);
                rig.read(&out)[..256].to_vec()
            });
            assert_eq!(first, specialised);
        }
    });
}

#[test]
fn given_a_short_vector_with_an_unset_element_when_stored_then_the_others_survive() {
    let source = "kernel void k(global char3* a, global char2* b) { int i = get_global_id(0); b[i] = a[i].hi; }";
    Rig::each(|rig| {
        let (a, b) = (rig.buffer(&vec![[1i8, 2, 3, 4]; HOT]), rig.zeros::<[i8; 2]>(HOT));
        rig.launch(&rig.build(source, "").kernel("k", &[&a, &b]), &[HOT], &[]);
        assert!(rig.read(&b).iter().all(|pair| pair[0] == 3));
    });
}

#[test]
fn given_one_lane_that_stores_a_narrowed_value_then_its_neighbours_keep_theirs() {
    let source = "
        kernel void k(global uchar* out, global const uint* in) {
            uint l = get_local_id(0), value = in[l] >> 3;
            if (l % 16 == 2) out[get_global_id(0)] = value + in[l + 1];
        }";
    Rig::each(|rig| {
        let (out, input) = (rig.buffer(&vec![9u8; HOT]), rig.buffer(&[0x800u32; 17]));
        rig.launch(&rig.build(source, "").kernel("k", &[&out, &input]), &[HOT], &[16]);
        assert!(
            rig.read(&out)
                .iter()
                .enumerate()
                .all(|(i, &byte)| byte == if i % 16 == 2 { 0 } else { 9 })
        );
    });
}

#[test]
fn given_work_items_that_return_before_a_barrier_then_the_rest_go_on() {
    let source = "
        kernel void k(global int* out, int n) {
            local int shared[64];
            int l = get_local_id(0), i = get_global_id(0);
            if (i >= n || l >= 40) return;
            shared[l] = i;
            barrier(CLK_LOCAL_MEM_FENCE);
            out[i] = shared[l ^ 1];
        }";
    // OpenCL leaves this undefined, so it is not tried on a GPU.
    let rig = Rig::cpu();
    for items in [128, HOT] {
        let (out, n) = (rig.zeros::<i32>(items), items as i32 - 50);
        rig.launch(&rig.build(source, "").kernel("k", &[&out, &n]), &[items], &[64]);
        assert!(
            rig.read(&out)
                .into_iter()
                .zip(0..)
                .all(|(got, i)| got == if i < n && i % 64 < 40 { i ^ 1 } else { 0 })
        );
    }
}

#[test]
fn given_lanes_that_choose_between_private_arrays_then_each_reads_its_own() {
    let source = "
        kernel void k(global int* out, int n) {
            int i = get_global_id(0), low[3] = {0}, high[3] = {0};
            if (i % 5 < 2) low[(i + n) % 3] = i; else high[(i + n) % 3] = -i;
            int* chosen = i % 5 < 2 ? low : high;
            out[i] = chosen[0] + chosen[1] + chosen[2];
        }";
    Rig::each(|rig| {
        let out = rig.zeros::<i32>(HOT);
        rig.launch(&rig.build(source, "").kernel("k", &[&out, &1]), &[HOT], &[]);
        assert!(
            rig.read(&out)
                .into_iter()
                .zip(0..)
                .all(|(got, i)| got == if i % 5 < 2 { i } else { -i })
        );
    });
}

#[test]
fn given_work_items_that_each_walk_a_row_then_every_length_is_summed_in_order() {
    let source = "
        kernel void k(global T* out, global const T* in, int length) {
            int i = get_global_id(0) % 100;
            T sum = 0;
            for (int j = 0; j < length + i % 3; j++) sum = sum * 3 / 4 + in[i * 16 + j];
            out[get_global_id(0)] = sum;
        }";
    Rig::each(|rig| {
        let input: Vec<u16> = (0..1600).map(|i| i * 7 % 251).collect();
        let (program, out, buffer) =
            (rig.build(source, "-DT=ushort"), rig.zeros::<u16>(HOT), rig.buffer(&input));
        for length in [0, 7, 13] {
            rig.launch(&program.kernel("k", &[&out, &buffer, &(length as i32)]), &[HOT], &[]);
            let row = |i: usize| {
                input[i * 16..][..length + i % 3].iter().fold(0, |sum, value| sum * 3 / 4 + value)
            };
            assert!(rig.read(&out).into_iter().enumerate().all(|(i, got)| got == row(i % 100)));
        }
    });
}

#[test]
fn given_char_arithmetic_under_a_condition_then_wide_vectors_keep_each_lane() {
    let source = "
        kernel void k(global uchar* out, global const uchar* in, int n) {
            int i = get_global_id(0);
            if (i < n && in[i] > 9) out[i] = add_sat(in[i], in[i + 1]) ^ in[2 * i];
        }";
    Rig::each(|rig| {
        let input: Vec<u8> = (0..2 * HOT).map(|i| (i * 37 % 241) as u8).collect();
        let (out, buffer, n) = (rig.zeros::<u8>(HOT), rig.buffer(&input), HOT - 37);
        rig.launch(&rig.build(source, "").kernel("k", &[&out, &buffer, &(n as i32)]), &[HOT], &[]);
        let expected = |i: usize| {
            if i < n && input[i] > 9 {
                input[i].saturating_add(input[i + 1]) ^ input[2 * i]
            } else {
                0
            }
        };
        assert!(rig.read(&out).into_iter().enumerate().all(|(i, got)| got == expected(i)));
    });
}

#[test]
fn given_a_pointer_into_shared_memory_when_accumulating_before_it_then_no_update_is_lost() {
    let rig = Rig::cpu();
    let source =
        "kernel void k(global int* middle) { atomic_inc(middle - (int)get_global_id(0) % 4); }";
    let kernel = rig.build(source, "").kernel("k", &[]);
    // SAFETY: the allocation holds four ints, and is freed after the launch has finished.
    unsafe {
        let counts = clSVMAlloc(rig.context.handle(), CL_MEM_SVM_FINE_GRAIN_BUFFER, 16, 0)
            .cast::<[i32; 4]>();
        counts.write([0; 4]);
        assert_eq!(
            clSetKernelArgSVMPointer(kernel.handle(), 0, counts.cast::<i32>().add(3).cast()),
            0
        );
        rig.launch(&kernel, &[HOT], &[]);
        rig.finish();
        assert_eq!(counts.read(), [HOT as i32 / 4; 4]);
        clSVMFree(rig.context.handle(), counts.cast());
    }
}

#[test]
fn given_floats_out_of_range_when_converted_then_all_variants_agree() {
    let source = "
        #define CONVERT(x, at) \\
            out[at] = (int)(x); out[at + 1] = convert_uint4((float4)(x)).z; \\
            out[at + 2] = (long)(double)(x); out[at + 3] = (ulong)(x); out[at + 4] = (uchar)(x); \\
            out[at + 5] = (int)fmin(x, 5.0f); out[at + 6] = (uint)max(x, 1.0f); \\
            out[at + 7] = (int)((x) * 1.0000000001)
        kernel void k(global long* all, global const float* in) {
            global long* out = all + get_global_id(0) * 16;
            if (get_global_id(0) < 64) { CONVERT(in[get_global_id(0)], 0); CONVERT(KNOWN, 8); }
        }";
    // A GPU's instructions give other values.
    let rig = Rig::cpu();
    for (text, x) in [
        ("NAN", f32::NAN),
        ("0x1p31f", 2f32.powi(31)),
        ("-3e30f", -3e30),
        ("INFINITY", f32::INFINITY),
        ("-1.5f", -1.5),
    ] {
        let expected = |is_constant: bool| {
            let signed = |x: f32, bits: i32| match x.abs() < 2f32.powi(bits - 1) || is_constant {
                true => (x as i64).clamp(i64::MIN >> (64 - bits), i64::MAX >> (64 - bits)),
                false => i64::MIN >> (64 - bits),
            };
            [
                signed(x, 32),
                (x as u32).into(),
                signed(x, 64),
                x as u64 as i64,
                signed(x, 32) & 255,
                signed(x.min(5.0), 32),
                if x.is_nan() { 0 } else { (x.max(1.0) as u32).into() },
                signed(x, 32),
            ]
        };
        let expected = [false, true].map(expected);
        let (program, input) =
            (rig.build(source, &format!("-DKNOWN={text}")), rig.buffer(&[x; 64]));
        for items in [64, HOT] {
            let out = rig.zeros::<[[i64; 8]; 2]>(64);
            rig.launch(&program.kernel("k", &[&out, &input]), &[items], &[]);
            let wrong = rig.read(&out).into_iter().find(|got| *got != expected);
            assert_eq!(wrong, None, "{text} in {items} work-items should give {expected:?}");
        }
    }
}

#[test]
fn given_pointers_that_other_groups_stored_then_their_address_spaces_are_known() {
    let source = "
        int space(int* p) { return (to_global(p) != 0) + 2 * (to_local(p) != 0) + 4 * (to_private(p) != 0); }
        int* volatile global shared[3];
        local int* volatile global typed;
        kernel void k(global int* out, int turns) {
            local int in_local;
            int in_private, i = get_global_id(0), *own = &in_private;
            shared[0] = out, shared[1] = &in_local, shared[2] = own, typed = &in_local;
            for (int turn = 0; turn < turns + i % 3; turn++) own = turn % 2 ? (int*)out : &in_local;
            out[i] = space(shared[i % 3]) + 10 * space(typed) + 100 * space(own);
        }";
    // A pointer may outlive its group. Another test's kernel would lay out that worker's memory anew.
    ferrule_ult::process::alone(|| {
        // On a GPU, one group's local pointer means nothing to another.
        let rig = Rig::cpu();
        let program = rig.build(source, "-cl-std=CL3.0");
        for items in [HOT / 8, HOT] {
            let out = rig.zeros::<i32>(items);
            rig.launch(&program.kernel("k", &[&out, &0]), &[items], &[64]);
            assert!(
                rig.read(&out)
                    .into_iter()
                    .enumerate()
                    .all(|(i, got)| got == [421, 222, 124][i % 3])
            );
        }
    });
}
