//! Work-items that are switched off must leave no trace on those that run.

use ferrule_ult::rig::Rig;

use crate::HOT_ITEMS;

#[test]
fn given_a_guarded_read_then_a_write_when_the_value_is_used_later_then_it_is_the_old_one() {
    let source = "
        kernel void k(global uint* out, global uint* pending, int group) {
            size_t i = get_global_id(0);
            uint taken = 7;
            if (out[i]) { taken = pending[i]; pending[i] = 0; }
            out[i] = taken;
        }
        kernel void along_a_row(global uint* restrict out, global uint* restrict pending, int n) {
            for (int i = 0; i < n && get_global_id(0) == 0; i++) {
                uint taken = 7;
                if (out[i]) { taken = pending[i]; pending[i] = 0; }
                out[i] = taken;
            }
        }";
    let flags: Vec<u32> = (0..HOT_ITEMS as u32).map(|i| i.count_ones() % 2).collect();
    let pending: Vec<u32> = (100..).take(HOT_ITEMS).collect();
    Rig::each(|rig| {
        let program = rig.build(source, "");
        for (name, group, checked) in [("k", 64, HOT_ITEMS), ("along_a_row", 1, 1000)] {
            let (out, taken) = (rig.buffer(&flags), rig.buffer(&pending));
            rig.launch(&program.kernel(name, &[&out, &taken, &1000]), &[HOT_ITEMS], &[group]);
            let expected = (0..checked).map(|i| if flags[i] == 1 { pending[i] } else { 7 });
            assert!(rig.read(&out).into_iter().take(checked).eq(expected), "{name}");
        }
    });
}

#[test]
fn given_an_index_that_only_a_guard_makes_valid_when_it_leaves_its_loop_then_lanes_keep_theirs() {
    type Index = fn(u32, u32) -> Option<u32>;
    let cases: [(&str, &str, Index); 3] = [
        ("l >= d", "l - d", |l, d| l.checked_sub(d)),
        ("(l + d) % 2 == 0", "(l + d + 1) % 1000", |l, d| ((l + d) % 2 == 0).then(|| l + d + 1)),
        ("l - d < 50", "(l - d) * 3", |l, d| (l.wrapping_sub(d) < 50).then(|| (l - d) * 3)),
    ];
    let table: Vec<u32> = (0..200u32).map(|i| i.wrapping_mul(2_654_435_761)).collect();
    Rig::each(|rig| {
        for (guard, index, model) in cases {
            let source = format!(
                "kernel void k(global uint* out, global const uint* a, uint n) {{
                    uint l = get_local_id(0), sum = 0;
                    for (uint d = 0; d < n; d++)
                        for (uint c = 0; c < n; c++) if ({guard}) sum += a[{index}] * a[c];
                    out[get_global_id(0)] = sum;
                }}"
            );
            let (out, a) = (rig.zeros::<u32>(HOT_ITEMS), rig.buffer(&table));
            rig.launch(&rig.build(&source, "").kernel("k", &[&out, &a, &40]), &[HOT_ITEMS], &[64]);
            let sum = |terms: &mut dyn Iterator<Item = u32>| terms.fold(0, u32::wrapping_add);
            let expected = (0..64).map(|l| {
                let mut picked = (0..40).filter_map(|d| Some(table[model(l, d)? as usize]));
                sum(&mut picked).wrapping_mul(sum(&mut table[..40].iter().copied()))
            });
            assert!(rig.read(&out).into_iter().eq(expected.cycle().take(HOT_ITEMS)), "{guard}");
        }
    });
}

#[test]
fn given_rows_that_need_a_slow_path_beside_rows_that_do_not_then_only_the_first_take_it() {
    let source = "
        kernel void k(global double* out) {
            size_t row = get_global_id(1);
            double x = sin(row % 2 ? 1e-9 * row : 1e22), y = get_global_id(0);
            for (int i = 0; i < 8; i++) y = y * 0.5 + x;
            out[row * get_global_size(0) + get_global_id(0)] = y > 99 ? 0 : x;
        }";
    Rig::each(|rig| {
        let out = rig.zeros::<f64>(HOT_ITEMS);
        rig.launch(&rig.build(source, "").kernel("k", &[&out]), &[8, HOT_ITEMS / 8], &[8, 8]);
        for (row, values) in rig.read(&out).chunks(8).enumerate() {
            let expected = (if row % 2 == 1 { 1e-9 * row as f64 } else { 1e22 }).sin();
            assert!(values.iter().all(|x| (x / expected - 1.0).abs() < 1e-15), "row {row}");
        }
    });
}

#[test]
fn given_a_loaded_limit_between_barriers_then_each_number_of_work_items_has_work() {
    let source = "kernel void k(global uint* out, global const int* lengths, int count) {
        local uint sums[300];
        int l = get_local_id(0);
        for (int i = l; i < 300; i += 128) sums[i] = 0;
        for (int g = 0; g < count && get_group_id(0) == 0; g++) {
            barrier(CLK_LOCAL_MEM_FENCE);
            for (int i = l, end = lengths[g]; i < end; i += 128) sums[g + i] += i + 1;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = l; i < 300 && get_group_id(0) == 0; i += 128) out[i] = sums[i];
    }";
    let lengths: Vec<i32> = (-1..140).collect();
    let mut expected = vec![0; 300];
    for (g, &length) in lengths.iter().enumerate() {
        (0..length).for_each(|i| expected[g + i as usize] += i as u32 + 1);
    }
    Rig::each(|rig| {
        let (out, limits) = (rig.zeros::<u32>(300), rig.buffer(&lengths));
        let program = rig.build(source, "");
        let kernel = program.kernel("k", &[&out, &limits, &(lengths.len() as i32)]);
        rig.launch(&kernel, &[HOT_ITEMS], &[128]);
        assert_eq!(rig.read(&out), expected);
    });
}

/// LLVM joins the pieces of these copies into one load with a mask of over 64 lanes.
#[test]
fn given_copies_of_a_struct_of_shorts_then_no_member_is_lost() {
    let source = "
        typedef struct { ushort first; ushort4 second, rest[4]; } Record;
        Record pass(Record record, ushort* flag) { *flag = 0; return record; }
        kernel void k(int index, global ushort* flags, global Record* out) {
            int id = get_global_id(1) * get_global_size(0) + get_global_id(0);
            Record start = {1, {2, 3, 4, 5}, {{6, 7, 8, 9}, {10, 11, 12, 13}, {14, 15, 16, 17}, {18, 19, 20, 21}}};
            Record record = start, passed;
            record.rest[clamp(index, 0, 3)].s021 = (ushort3)record.first;
            passed = pass(record, flags + id);
            record = passed;
            out[id] = record;
        }";
    let rig = Rig::cpu();
    let (flags, out) = (rig.zeros::<u16>(12), rig.zeros::<u16>(12 * 24));
    let program = rig.build(source, "-cl-std=CL3.0");
    rig.launch(&program.kernel("k", &[&3, &flags, &out]), &[4, 3], &[4, 3]);
    let expected: Vec<u16> = (2..18).chain([1, 1, 1, 21]).collect();
    assert!(rig.read(&out).chunks(24).all(|record| record[0] == 1 && record[4..] == expected));
}
