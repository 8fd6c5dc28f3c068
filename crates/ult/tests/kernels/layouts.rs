//! Ways to walk memory for which optimised code has a form of its own.

use ferrule_ult::rig::Rig;

use crate::HOT_ITEMS;

fn noise(length: usize) -> Vec<u8> {
    (0..length as u32).map(|i| (i.wrapping_mul(2_654_435_761) >> 13) as u8).collect()
}

/// An element of an array of unsigned integers of `size` bytes.
fn entry(bytes: &[u8], index: usize, size: usize) -> u32 {
    bytes[index * size..][..size].iter().rev().fold(0, |all, &byte| all << 8 | u32::from(byte))
}

#[test]
fn given_any_dimension_as_the_contiguous_one_then_each_work_item_runs_once() {
    let source = "
        #define ID(d) (GROUPS ? get_group_id(d) * get_local_size(d) + get_local_id(d) : get_global_id(d))
        kernel void k(global uint* out) {
            uint place = (ID(A) * get_global_size(B) + ID(B)) * get_global_size(C) + ID(C);
            out[place] += place;
            if (GROUPS) barrier(CLK_GLOBAL_MEM_FENCE);
            out[place] += 1;
        }";
    let ranges: [(&[usize], &[usize]); 4] = [
        (&[96, 80, 72], &[4, 16, 8]),
        (&[96, 80, 72], &[]),
        (&[1, 1001, 531], &[1, 7, 9]),
        (&[1030, 510], &[]),
    ];
    Rig::each(|rig| {
        for order in ["-DA=2 -DB=0 -DC=1", "-DA=0 -DB=1 -DC=2"] {
            for (groups, (global, local)) in
                [0, 1].into_iter().flat_map(|it| ranges.map(|range| (it, range)))
            {
                let program = rig.build(source, &format!("{order} -DGROUPS={groups}"));
                let out = rig.zeros::<u32>(global.iter().product());
                rig.launch(&program.kernel("k", &[&out]), global, local);
                let is_right = rig.read(&out).into_iter().zip(1..).all(|(got, place)| got == place);
                assert!(is_right, "{order}, groups {groups}, {global:?} in {local:?}");
            }
        }
    });
}

#[test]
fn given_transposes_and_quarter_turns_then_each_element_lands_in_its_place() {
    const SIDE: usize = 736;
    let source = "
        kernel void k(global T* turned, global T* transposed, global const T* in, int n) {
            int x = get_global_id(0), y = get_global_id(1);
            if (x >= n || y >= n) return;
            turned[y * n + x] = in[x * n + n - 1 - y];
            transposed[x * n + y] = in[y * n + x];
        }";
    Rig::each(|rig| {
        for (ty, size, local) in [
            ("uchar", 1, &[16, 16][..]),
            ("float", 4, &[]),
            ("short2", 4, &[32, 4]),
            ("ulong", 8, &[8, 8]),
            ("int4", 16, &[16, 2]),
        ] {
            let (n, program) = (SIDE - 5, rig.build(source, &format!("-DT={ty}")));
            let input = noise(n * n * size);
            let [turned, transposed] = [(); 2].map(|()| rig.zeros::<u8>(input.len()));
            let (buffer, side) = (rig.buffer(&input), n as i32);
            rig.launch(
                &program.kernel("k", &[&turned, &transposed, &buffer, &side]),
                &[SIDE; 2],
                local,
            );
            let at = |row: usize, column: usize| &input[(row * n + column) * size..][..size];
            let places = || (0..n).flat_map(|y| (0..n).map(move |x| (y, x)));
            assert!(
                rig.read(&turned).chunks(size).eq(places().map(|(y, x)| at(x, n - 1 - y))),
                "{ty}"
            );
            assert!(rig.read(&transposed).chunks(size).eq(places().map(|(y, x)| at(x, y))), "{ty}");
        }
    });
}

#[test]
fn given_small_tables_anywhere_in_a_page_then_each_lane_gets_its_entry() {
    let source = "
        constant float WEIGHTS[5] = {3, 1, 4, 15, 9};
        kernel void k(global uint* out, global const uchar* in, global const uchar* tables) {
            uint i = get_global_id(1) * 16 + get_global_id(0), x = in[i];
            global const uchar* table = tables + get_global_id(1) % 1100 * 4;
            if (x % 7 == 0 || get_global_id(1) % 5 == 0) return;
            out[i] = table[x] + 3 * ((global const ushort*)table)[(x >> 2) + 9]
                + 5 * ((global const uint*)table)[x & 15] + (uint)WEIGHTS[(int)x % 5];
        }";
    let (input, tables) = (noise(HOT_ITEMS), noise(4400 + 256));
    let expected = |i: usize| {
        let (x, row) = (usize::from(input[i]), i / 16);
        let table = &tables[row % 1100 * 4..];
        let entry = |index, size| entry(table, index, size);
        let small = entry(x, 1) + 3 * entry(x / 4 + 9, 2) + [3, 1, 4, 15, 9][x % 5];
        if x % 7 == 0 || row % 5 == 0 {
            0
        } else {
            entry(x % 16, 4).wrapping_mul(5).wrapping_add(small)
        }
    };
    Rig::each(|rig| {
        let (input, tables) = (rig.buffer(&input), rig.buffer(&tables));
        for local in [[16, 4], [4, 1]] {
            let out = rig.zeros::<u32>(HOT_ITEMS);
            let kernel = rig.build(source, "").kernel("k", &[&out, &input, &tables]);
            rig.launch(&kernel, &[16, HOT_ITEMS / 16], &local);
            assert!(rig.read(&out).into_iter().eq((0..HOT_ITEMS).map(expected)));
        }
    });
}

#[test]
fn given_a_row_resampled_at_any_scale_then_each_lane_reads_its_own_element() {
    let source = "
        kernel void k(global uint* out, global const uchar* in, float scale, float origin) {
            int x = get_global_id(0), at = origin + x * scale;
            if (x % 200 == 7) return;
            out[x] = in[at] + 3 * ((global const ushort*)in)[at] + ((global const uint*)in)[at];
        }";
    let input = noise(20 * HOT_ITEMS);
    Rig::each(|rig| {
        let (program, buffer) = (rig.build(source, ""), rig.buffer(&input));
        for (scale, origin) in
            [(0.375f32, 0.0f32), (2.125, 1.0), (4.5, 0.0), (-0.75, HOT_ITEMS as f32)]
        {
            let out = rig.zeros::<u32>(HOT_ITEMS);
            rig.launch(&program.kernel("k", &[&out, &buffer, &scale, &origin]), &[HOT_ITEMS], &[]);
            let expected = |x: usize| {
                let at = |size| entry(&input, (origin + x as f32 * scale) as usize, size);
                if x % 200 == 7 { 0 } else { at(4).wrapping_add(at(1) + 3 * at(2)) }
            };
            assert!(rig.read(&out).into_iter().eq((0..HOT_ITEMS).map(expected)), "scale {scale}");
        }
    });
}

#[test]
fn given_a_kernel_that_is_built_both_ways_then_each_work_item_runs_in_just_one() {
    let source = "
        kernel void k(global uint* sums, global const uchar* in) {
            uint i = get_global_id(0), sum = 0;
            for (uint j = 0; j < (in[i] > 250 ? 90 : in[i] % 3); j++) sum += in[in[i / 2 + j] * j];
            sums[i] += sum;
        }";
    let input = noise(HOT_ITEMS);
    let expected = |i: usize| {
        let count = if input[i] > 250 { 90 } else { usize::from(input[i] % 3) };
        (0..count).map(|j| 3 * u32::from(input[usize::from(input[i / 2 + j]) * j])).sum::<u32>()
    };
    Rig::each(|rig| {
        let (sums, input) = (rig.zeros::<u32>(HOT_ITEMS), rig.buffer(&input));
        let kernel = rig.build(source, "").kernel("k", &[&sums, &input]);
        (0..3).for_each(|_| rig.launch(&kernel, &[HOT_ITEMS], &[]));
        assert!(rig.read(&sums).into_iter().eq((0..HOT_ITEMS).map(expected)));
    });
}

#[test]
fn given_a_sort_of_a_private_array_then_unrolled_code_finds_the_median() {
    let source = "
        kernel void k(global uchar* out, global const uchar* in) {
            uchar v[15];
            for (int i = 14; i >= 0; i--) v[i] = in[get_global_id(0) + i];
            for (int i = 0; i < 8; i++)
                for (int j = i + 1; j < 15; j++)
                    if (v[j] < v[i]) { uchar least = v[j]; v[j] = v[i]; v[i] = least; }
            out[get_global_id(0)] = v[7];
        }";
    let input = noise(HOT_ITEMS + 14);
    Rig::each(|rig| {
        let (out, buffer) = (rig.zeros::<u8>(HOT_ITEMS), rig.buffer(&input));
        rig.launch(&rig.build(source, "").kernel("k", &[&out, &buffer]), &[HOT_ITEMS], &[]);
        let median = |window: &[u8]| *window.to_vec().select_nth_unstable(7).1;
        assert!(rig.read(&out).into_iter().eq(input.windows(15).map(median)));
    });
}
