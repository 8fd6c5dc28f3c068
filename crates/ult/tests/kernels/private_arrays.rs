//! Private arrays that stay in memory.

use ferrule_ult::rig::Rig;

use crate::HOT_ITEMS;

#[test]
fn given_a_pointer_that_moves_through_an_array_then_it_reads_its_own_work_items_elements() {
    let source = "kernel void k(global uint* out) {
        uint id = get_global_id(0), sum = 0;
        ushort t[40];
        for (int i = 0; i < 40; i++) t[i] = id % 1000 + i + 1;
        t[id % 40] = 0;
        ushort* end = t;
        while (*end) sum += *end++;
        out[id] = sum * 64 + (end - t);
    }";
    let expected = |id: u32| (0..id % 40).map(|i| id % 1000 + i + 1).sum::<u32>() * 64 + id % 40;
    Rig::each(|rig| {
        let out = rig.zeros::<u32>(HOT_ITEMS);
        rig.launch(&rig.build(source, "").kernel("k", &[&out]), &[HOT_ITEMS], &[64]);
        assert!(rig.read(&out).into_iter().eq((0..HOT_ITEMS as u32).map(expected)));
    });
}

#[test]
fn given_a_row_for_each_work_item_with_an_array_between_two_loops_then_each_row_is_right() {
    const ROWS: usize = 300;
    const WIDTH: usize = 101;
    let source = "kernel void k(global uint* out, global const uint* in, int width, int rows) {
        int y = get_global_id(0);
        if (y >= rows) return;
        uint sums[128];
        for (int x = 0; x < width; x++) sums[x] = in[y * width + x] + in[(y + 1) * width + x];
        for (int x = 1; x < width; x++) out[y * width + x] = sums[x] * 3 + sums[x - 1];
    }";
    let input: Vec<u32> = (0..((ROWS + 1) * WIDTH) as u32).map(|i| i * i % 9973).collect();
    let sum = |at: usize| input[at] + input[at + WIDTH];
    let expected = |at: usize| if at.is_multiple_of(WIDTH) { 0 } else { sum(at) * 3 + sum(at - 1) };
    Rig::each(|rig| {
        let (out, input) = (rig.zeros::<u32>(ROWS * WIDTH), rig.buffer(&input));
        let program = rig.build(source, "");
        let kernel = program.kernel("k", &[&out, &input, &(WIDTH as i32), &(ROWS as i32)]);
        rig.launch(&kernel, &[HOT_ITEMS], &[64]);
        assert!(rig.read(&out).into_iter().eq((0..ROWS * WIDTH).map(expected)));
    });
}
