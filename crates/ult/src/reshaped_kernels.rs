//! Kernels that the GPU's back end reshapes, each checked on the host.
//!
//! Those that take a number of groups run with it and with two more. From the second launch on the range
//! is open, so even a small GPU gets coarse blocks, and they go in both directions.

use crate::rig::{Local, Rig};

const GROUP: usize = 64;

fn numbers(count: usize) -> Vec<u32> {
    (0..count as u32).map(|index| index.wrapping_mul(0x9e37_79b1) >> 12).collect()
}

pub fn groups_with_many_barriers(rig: &Rig, groups: usize) {
    let source =
        "kernel void k(global const uint* in, global uint* out, uint n, local uint* part) {
        local uint first;
        uint i = get_global_id(0), lane = get_local_id(0), own = 1;
        if (i < n) own = in[i] & 1 ? in[i / 2] : 7;
        part[lane] = own;
        if (lane == 0) first = own;
        for (uint reach = get_local_size(0) / 2; reach > 0; reach /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            if (lane < reach) part[lane] += part[lane + reach];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        if (i < n) out[i] = part[0] + 3 * first + own;
    }";
    let program = rig.build(source, "");
    for groups in groups..groups + 3 {
        let values = numbers(groups * GROUP - 5);
        let (input, out) = (rig.buffer(&values), rig.zeros::<u32>(values.len()));
        let kernel =
            program.kernel("k", &[&input, &out, &(values.len() as u32), &Local(4 * GROUP)]);
        rig.launch(&kernel, &[groups * GROUP], &[GROUP]);
        let own =
            |i: usize| values.get(i).map_or(1, |it| if it & 1 == 1 { values[i / 2] } else { 7 });
        let own: Vec<_> = (0..groups * GROUP).map(own).collect();
        let expected = own.chunks(GROUP).flat_map(|group| {
            let common = group.iter().sum::<u32>() + 3 * group[0];
            group.iter().map(move |own| common + own)
        });
        assert!(expected.take(values.len()).eq(rig.read(&out)));
    }
}

pub fn a_loop_over_a_table(rig: &Rig, groups: usize) {
    let source = "kernel void k(global uint* data, global const uint* table, uint n) {
        uint i = get_global_id(0);
        if (i >= n) return;
        uint own = data[i], nearest = UINT_MAX;
        for (int at = 0; at < 300; at++) nearest = min(nearest, abs_diff(own, table[at]));
        data[i] = nearest;
    }";
    let (program, table) = (rig.build(source, ""), numbers(300));
    let (values, entries) = (numbers(groups * GROUP - 70), rig.buffer(&table));
    let data = rig.buffer(&values);
    let kernel = program.kernel("k", &[&data, &entries, &(values.len() as u32)]);
    rig.launch(&kernel, &[groups * GROUP], &[GROUP]);
    let nearest = |own: &u32| table.iter().map(|it| it.abs_diff(*own)).min().expect("an entry");
    assert!(values.iter().map(nearest).eq(rig.read(&data)));
}

pub fn rows_with_edges(rig: &Rig, groups: usize) {
    let source = "kernel void k(global const uint* in, global uint* out, int width, int height) {
        int x = get_global_id(0), y = get_global_id(1), i = y * width + x;
        if (x >= width) return;
        out[i] += x > 0 && y > 0 && y < height - 1 ? in[i - 1] + in[i - width] + in[i + width] : y;
    }";
    let (width, height) = (2 * GROUP - 9, groups / 2);
    let values = numbers(width * height);
    let (input, out) = (rig.buffer(&values), rig.zeros::<u32>(values.len()));
    let kernel =
        rig.build(source, "").kernel("k", &[&input, &out, &(width as u32), &(height as u32)]);
    (0..3).for_each(|_| rig.launch(&kernel, &[2 * GROUP, height], &[GROUP, 1]));
    let once = |i: usize| match (i % width, i / width) {
        (x, y) if x == 0 || y == 0 || y == height - 1 => y as u32,
        _ => values[i - 1] + values[i - width] + values[i + width],
    };
    assert!((0..values.len()).map(|i| 3 * once(i)).eq(rig.read(&out)));
}

pub fn a_hash(rig: &Rig) {
    let source = "kernel void k(global uint* data) {
        uint a = data[get_global_id(0)], b = 1, c = 2;
        _Pragma(\"unroll\") for (uint i = 0; i < 40; i++) a += rotate(b, 5u) ^ b >> 3, b = rotate(a, 9u) + (a & b | (a ^ b) & c), c += a;
        data[get_global_id(0)] = a + b;
    }";
    let (values, round) = (numbers(GROUP), |(a, b, c): (u32, u32, u32), _| {
        let a = a.wrapping_add(b.rotate_left(5) ^ b >> 3);
        (a, a.rotate_left(9).wrapping_add(a & b | (a ^ b) & c), c.wrapping_add(a))
    });
    let data = rig.buffer(&values);
    rig.launch(&rig.build(source, "").kernel("k", &[&data]), &[GROUP], &[GROUP]);
    let hashes =
        values.iter().map(|&a| (0..40).fold((a, 1, 2), round)).map(|(a, b, _)| a.wrapping_add(b));
    assert!(hashes.eq(rig.read(&data)));
}

pub fn long_values(rig: &Rig) {
    for element in ["ushort", "uint", "uint4"] {
        let source = format!(
            "typedef struct {{ {element} parts[528 / sizeof({element})]; }} Record;
            kernel void k(global Record* all, int at) {{
                Record own = all[1], cleared = {{0}};
                ((uchar*)&own)[at]++, ((uchar*)&cleared)[at]++;
                all[0] = own, all[2] = cleared;
            }}"
        );
        let mut words = numbers(4 * 132);
        let all = rig.buffer(&words);
        for at in [4, 400] {
            rig.launch(&rig.build(&source, "").kernel("k", &[&all, &at]), &[1], &[1]);
        }
        words.copy_within(132..264, 0);
        words[264..396].fill(0);
        [100, 364].into_iter().for_each(|at| words[at] += 1);
        assert_eq!(rig.read(&all), words);
    }
}

pub fn roots_of_sums(rig: &Rig) {
    let source = "kernel void k(global float* data, float floor, int n) {
        for (int i = 0; i < n; i++) data[i] = rsqrt(data[i] * data[i] + floor);
    }";
    let program = rig.build(source, "");
    for floor in [0.25_f32, f32::MIN_POSITIVE / 4.0] {
        let data = rig.zeros::<f32>(1000);
        rig.launch(&program.kernel("k", &[&data, &floor, &1000]), &[1], &[1]);
        assert!(rig.read(&data).iter().all(|root| (root * floor.sqrt() - 1.0).abs() < 1e-6));
    }
}

pub fn null_pointers(rig: &Rig) {
    let source = "typedef struct { int table[9]; local int* l; global int* g; int* any; } Record;
    kernel void k(global int* out, local int* first) {
        Record all[2] = {{{1, 2, 3, 4, 5, 6, 7, 8, 9}, NULL, NULL, NULL}, {{9, 8, 7, 6, 5, 4, 3, 2, 1}}};
        int i = get_global_id(0), zero = out[8 * i];
        all[i].table[zero] = 0;
        Record own = all[i + zero];
        local int* volatile real = first;
        int* volatile widened = own.l;
        local int* volatile narrowed = (local int*)own.any;
        int8 tests = (int8)(!own.l, !own.g, !widened, !narrowed, !!real, real != own.l, !!(int*)real, !own.table[0]);
        vstore8(tests, i, out);
    }";
    let out = rig.zeros::<i32>(16);
    rig.launch(&rig.build(source, "-cl-std=CL3.0").kernel("k", &[&out, &Local(4)]), &[2], &[1]);
    assert_eq!(rig.read(&out), [1; 16]);
}
