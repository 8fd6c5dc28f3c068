//! What the GPU's back end treats specially. The results are the same on the CPU.

use ferrule_ult::api::*;
use ferrule_ult::rig::{Local, Rig, text};
use ferrule_ult::{bursts, reshaped_kernels, shared_loads, small_reads, traffic, try_query};

/// Enough work-items for coarse blocks, and a ragged end.
const MANY: usize = 5_000_011;

fn numbers(count: usize) -> Vec<u32> {
    (0..count as u32).map(|index| index.wrapping_mul(0x9e37_79b1) >> 12).collect()
}

#[test]
fn a_guarded_update_in_place_reaches_each_element_once() {
    let source = "kernel void k(global uint* data, uint n) {
        uint i = get_global_id(0);
        if (i >= n || i % 1000 == 7) return;
        data[i] += data[i] & 1 ? get_group_id(0) : get_local_id(0);
    }";
    Rig::each(|rig| {
        let (before, local) = (numbers(MANY), 96);
        let data = rig.buffer(&before);
        let kernel = rig.build(source, "").kernel("k", &[&data, &(MANY as u32)]);
        rig.launch(&kernel, &[MANY.next_multiple_of(local)], &[local]);
        let expected = before.iter().enumerate().map(|(i, &word)| match (i % 1000, word & 1) {
            (7, _) => word,
            (_, 1) => word + (i / local) as u32,
            _ => word + (i % local) as u32,
        });
        assert!(expected.eq(rig.read(&data)));
    });
}

#[test]
fn groups_that_share_a_block_keep_their_local_memory_apart() {
    let source =
        "kernel void k(global const uint* in, global uint* sums, uint n, local uint* part) {
        uint i = get_global_id(0), lane = get_local_id(0);
        part[lane] = i < n && i % 777 != 5 ? in[i] : 0;
        for (uint reach = get_local_size(0) / 2; reach > 0; reach /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            if (lane < reach) part[lane] += part[lane + reach];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane == get_local_size(0) - 1) sums[get_group_id(0)] = part[0];
    }";
    Rig::each(|rig| {
        let (mut values, local) = (numbers(MANY), 128);
        let (input, sums) = (rig.buffer(&values), rig.zeros::<u32>(MANY.div_ceil(local)));
        let kernel =
            rig.build(source, "").kernel("k", &[&input, &sums, &(MANY as u32), &Local(4 * local)]);
        rig.launch(&kernel, &[MANY.next_multiple_of(local)], &[local]);
        values.iter_mut().skip(5).step_by(777).for_each(|value| *value = 0);
        assert!(values.chunks(local).map(|group| group.iter().sum::<u32>()).eq(rig.read(&sums)));
    });
}

#[test]
fn a_pointer_that_is_less_aligned_than_the_last_gets_other_code() {
    let source = "kernel void k(global uint* p) { vstore4(vload4(1, p) + 1, 0, p); }";
    Rig::each(|rig| {
        let kernel = rig.build(source, "").kernel("k", &[]);
        // SAFETY: the allocation holds 16 words, and is used only while no launch runs.
        unsafe {
            let words =
                clSVMAlloc(rig.context.0, CL_MEM_SVM_FINE_GRAIN_BUFFER, 64, 0).cast::<[u32; 16]>();
            for shift in 0..3 {
                words.write(std::array::from_fn(|index| index as u32));
                let start = words.cast::<u32>().add(shift);
                assert_eq!(clSetKernelArgSVMPointer(kernel.handle(), 0, start.cast()), 0);
                rig.launch(&kernel, &[1], &[]);
                rig.finish();
                assert_eq!(start.cast::<[u32; 4]>().read(), [5, 6, 7, 8].map(|n| n + shift as u32));
            }
            clSVMFree(rig.context.0, words.cast());
        }
    });
}

#[test]
fn the_low_bits_of_a_float_are_stored_as_they_are() {
    let source =
        "kernel void k(global uchar* a, global ushort* b, global uint* c, float x, double y) {
        *a = as_uint(x + 1), *b = as_uint(x * 3), *c = as_ulong(y + 1);
    }";
    Rig::each(|rig| {
        let (a, b, c) = (rig.zeros::<u8>(1), rig.zeros::<u16>(1), rig.zeros::<u32>(1));
        rig.launch(&rig.build(source, "").kernel("k", &[&a, &b, &c, &0.1f32, &0.1f64]), &[1], &[]);
        assert_eq!(rig.read(&a), [(0.1f32 + 1.0).to_bits() as u8]);
        assert_eq!(rig.read(&b), [(0.1f32 * 3.0).to_bits() as u16]);
        assert_eq!(rig.read(&c), [(0.1f64 + 1.0).to_bits() as u32]);
    });
}

#[test]
fn large_local_and_private_arrays_hold_their_values() {
    let source = "kernel void k(global uint* out, uint step, local uint* more) {
        local uint shared[15000];
        uint own[3000], lane = get_local_id(0), sum = 0;
        for (uint i = 0; i < 3000; i++) own[i] = i + get_global_id(0);
        for (uint i = lane; i < 15000; i += 64) shared[i] = i;
        more[lane] = 1;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint i = lane % 3; i < 3000; i += step) sum += own[i] + shared[5 * i] + more[i % 64];
        out[get_global_id(0)] = sum;
    }";
    Rig::each(|rig| {
        let out = rig.zeros::<u32>(64 * 300);
        rig.launch(
            &rig.build(source, "").kernel("k", &[&out, &3u32, &Local(256)]),
            &[64 * 300],
            &[64],
        );
        let expected = (0..64 * 300)
            .map(|id| (id % 64 % 3..3000).step_by(3).map(|i| 6 * i + id + 1).sum::<u32>());
        assert!(expected.eq(rig.read(&out)));
    });
}

#[test]
fn inline_ptx_runs_on_a_gpu_and_is_refused_by_the_cpu() {
    let source = r#"kernel void k(global uint* out) {
        asm("mov.u32 %0, %%laneid;" : "=r"(out[get_global_id(0)]));
    }"#;
    Rig::each(|rig| {
        if rig.is_cpu() {
            let (code, log) = rig.try_build(source, "").err().expect("the CPU has no PTX");
            assert_eq!(code, CL_BUILD_PROGRAM_FAILURE);
            assert!(log.contains("has inline assembly"), "{log}");
        } else {
            let out = rig.zeros::<u32>(64);
            rig.launch(&rig.build(source, "").kernel("k", &[&out]), &[64], &[64]);
            assert!((0..64).map(|id| id % 32).eq(rig.read(&out)));
        }
    });
}

#[test]
#[ignore = "it needs Hopper, and FERRULE_GPU=cuda"]
fn four_warps_multiply_matrices_in_local_memory() {
    let source = r#"#pragma OPENCL EXTENSION cl_khr_fp16 : enable
    // Tiles of 8 by 8 lie 128 bytes apart along the sum, and 256 bytes apart across it.
    ulong describe(local half* p) { return ((ulong)p & 0x3ffff) >> 4 | 8ul << 16 | 16ul << 32; }
    kernel __attribute__((reqd_work_group_size(128, 1, 1))) void k(global float4* out) {
        local half a[2048] __attribute__((aligned(128))), b[2048] __attribute__((aligned(128)));
        for (int i = get_local_id(0); i < 2048; i += 128) a[i] = i / 128 * 8 + i / 8 % 8, b[i] = 2;
        asm volatile("fence.proxy.async;" ::: "memory");
        barrier(CLK_LOCAL_MEM_FENCE);
        float w = 0, x = 0, y = 0, z = 0;
        asm volatile("wgmma.fence.sync.aligned;"
            "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %5, 1, 1, 1, 0, 0;"
            "wgmma.commit_group.sync.aligned;"
            "wgmma.wait_group.sync.aligned 0;"
            : "+f"(w), "+f"(x), "+f"(y), "+f"(z) : "l"(describe(a)), "l"(describe(b)) : "memory");
        out[get_local_id(0)] = (float4)(w, x, y, z);
    }"#;
    Rig::each(|rig| {
        let out = rig.zeros::<[f32; 4]>(128);
        rig.launch(&rig.build(source, "").kernel("k", &[&out]), &[128], &[128]);
        let rows = (0..128).map(|item| item / 32 * 16 + item % 32 / 4);
        let sums = rows.map(|row| [row, row, row + 8, row + 8].map(|it| 32.0 * it as f32));
        assert_eq!(rig.read(&out), sums.collect::<Vec<_>>());
    });
}

#[test]
fn bursts_of_launches_keep_their_order_and_reach_the_host() {
    Rig::each(|rig| {
        bursts::keep_their_order(rig, 1000);
        bursts::reach_host_memory(rig);
    });
}

#[test]
fn a_verbose_build_reports_registers_within_the_limit_that_it_was_given() {
    let source =
        "kernel void k(global uint16* g) { g[0] = g[1] * g[2] + g[3] * g[4].sfedcba9876543210; }";
    Rig::each(|rig| {
        let program = rig.build(source, "-cl-nv-maxrregcount 32 -cl-nv-verbose");
        let log = text(try_query!(clGetProgramBuildInfo(
            program.handle(),
            rig.device.0,
            CL_PROGRAM_BUILD_LOG
        )));
        let registers = log.strip_prefix("kernel 'k': ").and_then(|rest| rest.split(' ').next());
        let is_within = |count: &str| count.parse().is_ok_and(|count: u32| count <= 32);
        assert!(
            if rig.is_cpu() { log.is_empty() } else { registers.is_some_and(is_within) },
            "{log}"
        );
    });
}

#[test]
fn the_kernels_that_copy_and_fill_touch_only_their_rows() {
    // 37 elements of 4 bytes in 3 rows and 2 slices, with gaps after each.
    let (width, height, row, slice) = (37u64, 3u64, 160u64, 640u64);
    let is_inside = |word: usize| word % 40 < 37 && word % 160 / 40 < 3;
    let (global, local) = ([16, 4, 2], [8, 2, 1]);
    Rig::each(|rig| {
        let program = rig.build(include_str!("../../../nvidia/src/common/movers.cl"), "");
        let (values, pattern) = (numbers(320), [1u32, 2, 3, 4, 5, 6, 7, 8]);
        let (from, to) = (rig.buffer(&values), rig.zeros::<u32>(320));
        let copy =
            program.kernel("copy_4", &[&to, &row, &slice, &width, &height, &from, &row, &slice]);
        rig.launch(&copy, &global, &local);
        assert!(
            (0..320).map(|word| if is_inside(word) { values[word] } else { 0 }).eq(rig.read(&to))
        );
        rig.launch(
            &program.kernel("fill_4", &[&to, &row, &slice, &width, &height, &pattern]),
            &global,
            &local,
        );
        assert!(
            (0..320)
                .map(|word| if is_inside(word) { pattern[word % 8] } else { 0 })
                .eq(rig.read(&to))
        );
    });
}

#[test]
fn reshaped_kernels_give_their_results() {
    Rig::each(|rig| {
        reshaped_kernels::null_pointers(rig);
        reshaped_kernels::a_hash(rig);
        reshaped_kernels::long_values(rig);
        reshaped_kernels::roots_of_sums(rig);
        for groups in [70, 70_001] {
            reshaped_kernels::groups_with_many_barriers(rig, groups);
            reshaped_kernels::a_loop_over_a_table(rig, groups);
            reshaped_kernels::rows_with_edges(rig, groups);
        }
    });
}

#[test]
fn shared_loads_give_their_values() {
    Rig::each(|rig| (0..20).for_each(|seed| shared_loads::give_their_values(rig, seed)));
}

#[test]
fn reads_of_single_elements_see_every_write() {
    Rig::each(|rig| {
        small_reads::see_every_write(
            rig,
            &rig.build(traffic::SOURCE, "").kernel("advance", &[]),
            4000,
        );
    });
}

#[test]
fn the_upper_half_of_a_pair_of_shorts_keeps_its_constant() {
    let source = "kernel void k(global const short2* in, global short4* out) {
        short2 x = in[0];
        out[0] = (short4)((x + (short2)135).yy, x + (short2)(135, 0));
        out[1] = (short4)(max(x, (short2)500).yy, max(x, (short2)(500, 0)));
    }";
    Rig::each(|rig| {
        let (input, out) = (rig.buffer(&[-1_i16, 9]), rig.zeros::<i16>(8));
        rig.launch(&rig.build(source, "").kernel("k", &[&input, &out]), &[1], &[1]);
        assert_eq!(rig.read::<i16>(&out), [144, 144, 134, 9, 500, 500, 500, 9]);
    });
}

#[test]
fn a_vote_on_a_test_of_a_whole_vector_keeps_its_sense() {
    let source = "kernel void k(global const uint4* in, global int* out) {
        uint id = get_global_id(0);
        out[id] = !!sub_group_any(all(in[id] > (uint4)id));
    }";
    Rig::each(|rig| {
        let program = rig.build(source, "-cl-std=CL3.0");
        for (value, expected) in [(0_u32, 0), (100, 1)] {
            let (input, out) = (rig.buffer(&[value; 4 * 32]), rig.zeros::<i32>(32));
            rig.launch(&program.kernel("k", &[&input, &out]), &[32], &[32]);
            assert_eq!(rig.read::<i32>(&out), [expected; 32]);
        }
    });
}

#[test]
fn lanes_that_part_in_a_cycle_with_two_entries_all_make_each_pass_of_the_loop_around_it() {
    let source = "kernel void k(global const ulong* passes, global uint* out) {
        uint id = get_global_id(0);
        #pragma nounroll
        for (ulong pass = 0; pass < *passes; pass++) {
            int left = 3 + id % 5;
            if (id & 1) goto third;
        first:
            out[id] += 0x101;
            if (--left <= 0) continue;
        second:
            out[id] += 0x201;
            if (--left <= 0) continue;
            if (id & 2) goto first;
        third:
            out[id] += 0x401;
            if (--left > 0) goto second;
        }
    }";
    Rig::each(|rig| {
        let (passes, out) = (rig.buffer(&[6_u64]), rig.zeros::<u32>(32));
        rig.launch(&rig.build(source, "").kernel("k", &[&passes, &out]), &[32], &[32]);
        let steps = rig.read::<u32>(&out).into_iter().map(|sum| sum & 0xff);
        assert!(steps.eq((0..32).map(|id| 6 * (3 + id % 5))));
    });
}
