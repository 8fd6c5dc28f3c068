//! Generated kernels whose loads overlap, adjoin or wrap round, under guards and in loops, each checked on the host.

use std::fmt::Write;

use crate::rig::Rig;

const ITEMS: usize = 32;

/// No index is further than this from the pointer.
const REACH: usize = 4096;

/// Takes the work-item's id and the loop's counter.
type Guard = fn(u32, u32) -> bool;

const GUARDS: [(&str, Guard); 4] = [
    ("1", |_, _| true),
    ("id % 3 != 0", |id, _| id % 3 != 0),
    ("id % 3 == 0", |id, _| id % 3 == 0),
    ("(id + i) % 5 < 3", |id, i| (id + i) % 5 < 3),
];

type Wrap = fn(u32) -> isize;

/// The types in which an index is summed, and what they make of a sum.
const INDICES: [(&str, Wrap); 5] = [
    ("int", |sum| sum as isize),
    ("uint", |sum| sum as isize),
    ("long", |sum| sum as isize),
    ("uchar", |sum| (sum as u8).into()),
    ("char", |sum| (sum as i8).into()),
];

struct Load {
    guard: usize,
    index: usize,
    offset: u32,
    /// A part of the offset that is added to the pointer instead.
    shift: u32,
}

pub fn give_their_values(rig: &Rig, seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let (row, stride) = (4 * random.u32(..20) + random.u32(..5) / 4, random.u32(1..7));
    let (first, end) = (random.u32(..3) * random.u32(..5), random.u32(9..60));
    let (usual, ty) = (random.usize(..INDICES.len()), ["uint", "ulong"][random.usize(..3) / 2]);
    let loads: Vec<_> = (0..random.u32(2..14))
        .map(|_| Load {
            guard: random.usize(..7).saturating_sub(3),
            index: if random.u32(..4) == 0 { random.usize(..INDICES.len()) } else { usual },
            offset: random.u32(..stride + 2),
            shift: random.u32(..3) / 2,
        })
        .collect();
    let limit = if random.bool() { "end".into() } else { end.to_string() };
    let mut source = format!(
        "kernel void k(global const {ty}* in, global uint* out, int end) {{
            int id = get_global_id(0);
            uint sum = 1;
            in += {REACH};
            for (int i = {first}; i < {limit}; i++) {{"
    );
    for Load { guard, index, offset, shift } in &loads {
        let (guard, index) = (GUARDS[*guard].0, INDICES[*index].0);
        let value =
            format!("(in + {shift})[({index})(({index}){row} * id + {stride} * i + {offset})]");
        _ = match random.bool() {
            true => writeln!(source, "sum = sum * 31 + ({guard} ? {value} : 7);"),
            false => {
                writeln!(source, "if ({guard}) sum = sum * 31 + {value}; else sum = sum * 31 + 7;")
            }
        };
    }
    source += "} out[id] = sum; }";

    let words: Vec<_> = (0..4 * REACH).map(|_| random.u32(..)).collect();
    let (input, out) = (rig.buffer(&words), rig.zeros::<u32>(ITEMS));
    rig.launch(&rig.build(&source, "").kernel("k", &[&input, &out, &end]), &[ITEMS], &[ITEMS]);
    let value = |id, i, load: &Load| {
        let wrapped = INDICES[load.index].1(row * id + stride * i + load.offset);
        let index = (REACH + load.shift as usize).wrapping_add_signed(wrapped);
        let word = words[index * if ty == "ulong" { 2 } else { 1 }];
        if GUARDS[load.guard].1(id, i) { word } else { 7 }
    };
    let sum = |id| {
        let values = (first..end).flat_map(|i| loads.iter().map(move |load| value(id, i, load)));
        values.fold(1_u32, |sum, value| sum.wrapping_mul(31).wrapping_add(value))
    };
    assert_eq!(rig.read(&out), (0..ITEMS as u32).map(sum).collect::<Vec<_>>(), "{source}");
}
