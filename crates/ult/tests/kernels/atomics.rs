//! Atomic functions lose no update, and generic pointers know their memory.

use ferrule_ult::rig::Rig;

use crate::HOT_ITEMS;

/// Runs `body` in many work-items over 16 zeros of type `T` at `p`, and gives their final values.
fn totals<T: Copy>(rig: &Rig, ty: &str, body: &str) -> Vec<T> {
    let source = format!("kernel void k(global {ty}* p) {{ int i = get_global_id(0); {body} }}");
    let totals = rig.zeros::<T>(16);
    rig.launch(&rig.build(&source, "-cl-std=CL3.0").kernel("k", &[&totals]), &[HOT_ITEMS], &[64]);
    rig.read(&totals)
}

const COUNT: i64 = HOT_ITEMS as i64;

/// The work-items that retry until they win. On a GPU, the cost grows with their number squared.
const RIVALS: i64 = COUNT / 1024;

#[test]
fn legacy_functions_combine_every_work_item() {
    let body = "atom_inc(p); atom_sub(p + 1, (long)i); atom_max(p + 2, (long)i); atom_min(p + 3, -3L * i);
        atom_or(p + 4, 1L << i % 40); atom_add(p + 6, atom_inc(p + 5));
        long seen = 0, expected;
        if (i % 1024 == 0) do expected = seen; while ((seen = atom_cmpxchg(p + 7, expected, expected + 2)) != expected);
        local int in_group;
        in_group = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (atomic_dec(&in_group) == -63) atom_inc(p + 8);";
    let sum = COUNT * (COUNT - 1) / 2;
    let expected =
        [COUNT, -sum, COUNT - 1, 3 - 3 * COUNT, (1 << 40) - 1, COUNT, sum, 2 * RIVALS, COUNT / 64];
    Rig::each(|rig| assert_eq!(totals::<i64>(rig, "long", body)[..9], expected));
}

#[test]
fn floats_add_and_compare_atomically() {
    let body = "atomic_fetch_add(p, 0.5f); atomic_fetch_max(p + 1, (float)i);
        atomic_fetch_min_explicit(p + 2, (float)-i, memory_order_relaxed, memory_scope_device);
        float seen = atomic_load_explicit(p + 3, memory_order_acquire);
        while (i % 1024 == 0 && !atomic_compare_exchange_weak(p + 3, &seen, seen + 1)) {}
        local atomic_float step;
        atomic_store(&step, 1.0f);
        barrier(CLK_LOCAL_MEM_FENCE);
        atomic_fetch_sub(p + 4 + i % 2, atomic_load(&step));";
    let count = COUNT as f32;
    let expected = [count / 2., count - 1., 1. - count, RIVALS as f32, -count / 2., -count / 2.];
    Rig::each(|rig| assert_eq!(totals::<f32>(rig, "atomic_float", body)[..6], expected));
}

#[test]
fn floats_keep_denormals_and_their_extremes_pass_over_nan() {
    let source = "kernel void k(global atomic_float* p, global const float* x, global float* old) {
        int i = get_global_id(0);
        old[i] = i % 3 == 0 ? atomic_fetch_min(p + i, x[i])
            : i % 3 == 1 ? atomic_fetch_max(p + i, x[i]) : atomic_fetch_sub(p + i, x[i]);
    }";
    let values =
        [f32::NEG_INFINITY, -2.5, -1e-40, 0., 1.2e-38, 1.3e-38, 1., 7., f32::NAN, -f32::NAN];
    let pairs = values.into_iter().flat_map(|a| values.map(|b| [(a, b); 3])).flatten();
    let (stored, given): (Vec<_>, Vec<_>) = pairs.unzip();
    Rig::each(|rig| {
        let (place, old) = (rig.buffer(&stored), rig.zeros::<f32>(stored.len()));
        let operands = rig.buffer(&given);
        let kernel = rig.build(source, "-cl-std=CL3.0").kernel("k", &[&place, &operands, &old]);
        rig.launch(&kernel, &[stored.len()], &[]);
        for (i, (got, old)) in rig.read(&place).into_iter().zip(rig.read(&old)).enumerate() {
            let expected = [f32::min, f32::max, |a, b| a - b][i % 3](stored[i], given[i]);
            assert!(got == expected || (got.is_nan() && expected.is_nan()), "{i} gave {got}");
            assert_eq!(old.to_bits(), stored[i].to_bits());
        }
    });
}

#[test]
fn a_flag_guards_plain_memory() {
    let body = "for (bool is_done = i % 1024; !is_done;)
        if (!atomic_flag_test_and_set_explicit((global atomic_flag*)p, memory_order_acquire)) {
            p[1] += 3;
            is_done = true;
            atomic_flag_clear_explicit((global atomic_flag*)p, memory_order_release);
        }";
    Rig::each(|rig| assert_eq!(totals::<i32>(rig, "int", body)[..2], [0, 3 * RIVALS as i32]));
}

#[test]
fn generic_pointers_convert_only_to_their_own_space() {
    let body = "local int shared;
        int own;
        int* any = i % 4 == 0 ? (int*)p : i % 4 == 1 ? (int*)&shared : i % 4 == 2 ? (int*)&own : NULL;
        int spaces = (to_global(any) != NULL) + 2 * (to_local(any) != NULL) + 4 * (to_private(any) != NULL);
        atomic_or(p + i % 4, 1 << spaces);";
    Rig::each(|rig| assert_eq!(totals::<i32>(rig, "int", body)[..4], [1 << 1, 1 << 2, 1 << 4, 1]));
}

#[test]
fn given_bins_that_a_group_clears_and_then_counts_in_then_no_count_is_lost() {
    let source = "kernel void k(global uint* bins, global uint* copy) {
        global uint* own = bins + 16 * get_group_id(0);
        uint l = get_local_id(0);
        if (l < 16) own[l] = 100;
        barrier(CLK_GLOBAL_MEM_FENCE);
        atomic_add(own + l % 16, l);
    #if READS
        barrier(CLK_GLOBAL_MEM_FENCE);
        if (l < 16) copy[16 * get_group_id(0) + l] = own[l];
    #endif
    }";
    let count = crate::HOT_ITEMS / 4;
    let expected: Vec<_> = (0..count as u32).map(|bin| 100 + 4 * (bin % 16) + 96).collect();
    Rig::each(|rig| {
        for reads in [0, 1] {
            let buffers = [(); 2].map(|()| rig.zeros::<u32>(count));
            let program = rig.build(source, &format!("-DREADS={reads}"));
            rig.launch(
                &program.kernel("k", &[&buffers[0], &buffers[1]]),
                &[crate::HOT_ITEMS],
                &[64],
            );
            assert!(rig.read(&buffers[reads]) == expected, "reads: {reads}");
        }
    });
}
