//! Loops with several entries or wrapping indices, and barriers under conditions that only data decides.

use ferrule_ult::rig::{Local, Rig};

use crate::HOT_ITEMS;

#[test]
fn given_state_machines_made_of_gotos_then_each_takes_its_own_path() {
    const STEPS: u32 = 20;
    let values: Vec<u32> = (0..256u32).map(|i| i.wrapping_mul(2_654_435_761)).collect();
    let mut random = fastrand::Rng::with_seed(1);
    for states in [2, 3, 4, 7] {
        let mut pair = || [random.u32(0..states), random.u32(0..states)];
        let next: Vec<_> = (0..states).map(|_| pair()).collect();
        let state = |(at, [clear, set]): (usize, &[u32; 2])| {
            format!(
                "s{at}: sum = sum * 3 + {at}; if (!--left) goto end;
                 if (v >> left & 1) goto s{set}; else goto s{clear};"
            )
        };
        let entries: String = (0..states).map(|at| format!("case {at}: goto s{at};")).collect();
        let source = format!(
            "kernel void k(global uint* io) {{
                uint v = io[get_global_id(0)], sum = 0, left = {STEPS};
                BEFORE; switch (v % {states}) {{ {entries} }}
                {} end: io[get_global_id(0)] = sum;
            }}",
            next.iter().enumerate().map(state).collect::<String>()
        );
        let model = |&v: &u32| {
            let step = |(sum, at): (u32, u32), left: u32| {
                (sum.wrapping_mul(3).wrapping_add(at), next[at as usize][(v >> left & 1) as usize])
            };
            (0..STEPS).rev().fold((0, v % states), step).0
        };
        Rig::each(|rig| {
            for (before, items) in [("", HOT_ITEMS), ("barrier(0)", 256), ("barrier(0)", HOT_ITEMS)]
            {
                let io = rig.buffer(&values.repeat(items / 256));
                let program = rig.build(&source, &format!("-DBEFORE={before}"));
                rig.launch(&program.kernel("k", &[&io]), &[items], &[64]);
                let expected = values.iter().map(model).cycle().take(items);
                assert!(rig.read(&io).into_iter().eq(expected), "{source}");
            }
        });
    }
}

#[test]
fn given_many_barriers_behind_volatile_flags_then_the_group_takes_them_together() {
    const STEPS: usize = 48;
    let step = |i| {
        format!(
            "if (flags[{i}]) {{
                s[l] = v; barrier(CLK_LOCAL_MEM_FENCE); v += s[(l + {i}) % 64]; barrier(CLK_LOCAL_MEM_FENCE);
            }}
            v = v * 3 + (v >> 7) + (v >> 11) * (v >> 3);"
        )
    };
    let source = format!(
        "kernel void k(global uint* out, local uint* s, volatile global uint* flags) {{
            uint l = get_local_id(0), v = l; {} out[get_global_id(0)] = v;
        }}",
        (0..STEPS).map(step).collect::<String>()
    );
    let flags: Vec<u32> = (0..STEPS as u32).map(|i| i.count_ones() % 2).collect();
    let expected = (0..STEPS).fold((0..64).collect(), |v: Vec<u32>, i| {
        let exchanged = (0..64).map(|l| v[l].wrapping_add(flags[i] * v[(l + i) % 64]));
        let mix = |v: u32| v.wrapping_mul(3).wrapping_add(v >> 7);
        exchanged.map(|v| mix(v).wrapping_add((v >> 11).wrapping_mul(v >> 3))).collect()
    });
    Rig::each(|rig| {
        let (out, flags) = (rig.zeros::<u32>(128), rig.buffer(&flags));
        let kernel = rig.build(&source, "").kernel("k", &[&out, &Local(256), &flags]);
        rig.launch(&kernel, &[128], &[64]);
        assert_eq!(rig.read(&out), expected.repeat(2));
    });
}

#[test]
fn given_an_index_that_wraps_round_in_a_loop_then_it_stays_among_its_elements() {
    let source = "
        kernel void k(global uint* io, int n) {
            int id = get_global_id(0);
            if (id % 2) return;
            for (int i = 0; i < n; i++) io[id * 4 + (i & 3)] *= 3;
        }";
    let expected = [3u32.pow(11), 3u32.pow(10), 3u32.pow(10), 3u32.pow(10), 1, 1, 1, 1];
    Rig::each(|rig| {
        for group in [1, 16] {
            let io = rig.buffer(&vec![1u32; 4 * HOT_ITEMS]);
            rig.launch(&rig.build(source, "").kernel("k", &[&io, &41]), &[HOT_ITEMS], &[group]);
            assert!(rig.read(&io).chunks(8).all(|pair| pair == expected), "groups of {group}");
        }
    });
}

#[test]
fn given_a_sum_over_an_index_that_wraps_round_then_it_reads_only_its_elements() {
    let source = "
        kernel void k(global uint* out, global const uint* in) {
            int id = get_local_id(0);
            uint sum = 0;
            for (uint i = 0; i < 31; i++) sum += in[id + (int)(i % 4)];
            out[get_global_id(0)] = sum;
        }";
    Rig::each(|rig| {
        let (out, input) = (rig.zeros::<u32>(HOT_ITEMS), rig.buffer(&Vec::from_iter(0..64u32)));
        rig.launch(&rig.build(source, "").kernel("k", &[&out, &input]), &[HOT_ITEMS], &[2]);
        assert!(rig.read(&out).chunks(2).all(|pair| pair == [45, 76]));
    });
}
