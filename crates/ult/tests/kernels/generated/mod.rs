//! Seeded random kernels with barriers, divergence, structs and vectors, against a host model.
//!
//! `FERRULE_TEST_SEEDS=FIRST..END` runs other seeds.

mod expression;
mod model;
mod statement;

use std::ops::Range;

use ferrule_ult::rig::{Local, Rig};

use self::expression::total;
use self::model::{ARRAY, Dice, INPUT, Item, OWNED, Record, World};
use self::statement::{Scope, Statement, block};
use crate::HOT_ITEMS;

const SEEDS: Range<u64> = 0..60;

const LOCAL_SIZES: [[usize; 2]; 12] = [
    [64, 1],
    [128, 1],
    [16, 4],
    [8, 8],
    [32, 2],
    [24, 1],
    [5, 3],
    [1, 12],
    [2, 8],
    [67, 1],
    [16, 1],
    [1, 1],
];

const TEMPLATE: &str = "
typedef struct { uint word; ushort halves[3]; uchar byte; } Record;
uint total(uint4 q) { return ((q.x * 3 + q.y) * 3 + q.z) * 3 + q.w; }
Record stir(Record r, uint by) {
    r.halves[by % 3] = r.word;
    r.word ^= by;
    r.byte += by;
    return r;
}
kernel void generated(global const uint* in, global uint* columns, global uint* records,
                      global uint* totals, local uint* shared, uint argument, uint items) {
    if (get_global_id(2) > 0) return;
    uint g = get_global_id(1) * get_global_size(0) + get_global_id(0), size = get_local_size(0) * get_local_size(1);
    uint l = get_local_id(1) * get_local_size(0) + get_local_id(0);
    uint group = get_group_id(1) * get_num_groups(0) + get_group_id(0);
    uint v0 = g, v1 = in[g], v2 = argument, v3 = 0, v4 = g * 3, array[8] = {0};
    uint4 quad = (uint4)(g, 1, 2, 3);
    Record record = {g};
    BODY
    records[g * 12] += total((uint4)(v0, v1, v2, v3)) + v4 + total(quad);
    columns[g] += record.word + record.halves[0] + record.halves[1] + record.halves[2] + record.byte + array[g % 8];
    end:;
}";

struct Case {
    body: Statement,
    local: [usize; 2],
    groups: [usize; 2],
    argument: u32,
    input: Vec<u32>,
}

impl Case {
    fn new(seed: u64) -> Self {
        let dice = &mut Dice(seed);
        let allows_barrier = dice.below(2) == 0;
        let body = block(
            dice,
            &Scope { allows_barrier, allows_return: !allows_barrier, ..Scope::default() },
            8,
        );
        let (local, groups) = (dice.pick(&LOCAL_SIZES), [1 + dice.below(2), 1 + dice.below(2)]);
        Self {
            body,
            local,
            groups,
            argument: dice.below(40) as u32,
            input: (0..INPUT).map(|_| dice.word()).collect(),
        }
    }

    fn global(&self) -> [usize; 2] {
        [0, 1].map(|axis| self.local[axis] * self.groups[axis])
    }

    fn item(&self, group: [usize; 2], l: usize) -> Item {
        let local = [l % self.local[0], l / self.local[0]];
        let global = [0, 1].map(|axis| (group[axis] * self.local[axis] + local[axis]) as u32);
        let g = global[1] * self.global()[0] as u32 + global[0];
        Item {
            local: local.map(|id| id as u32),
            global,
            l: l as u32,
            g,
            variables: [g, self.input[g as usize], self.argument, 0, g * 3],
            quad: [g, 1, 2, 3],
            record: Record { word: g, ..Record::default() },
            ..Item::default()
        }
    }

    fn expected(&self) -> [Vec<u32>; 3] {
        let (items, group_size) = (self.global().iter().product(), self.local[0] * self.local[1]);
        let mut world = World {
            input: self.input.clone(),
            argument: self.argument,
            group: 0,
            group_size: group_size as u32,
            items,
            local: Vec::new(),
            columns: vec![0; items * OWNED],
            records: vec![0; items * OWNED],
            totals: [0; 4],
        };
        for group in 0..self.groups[0] * self.groups[1] {
            world.group = group as u32;
            let mut members: Vec<_> = (0..group_size)
                .map(|l| self.item([group % self.groups[0], group / self.groups[0]], l))
                .collect();
            (self.body.run)(&mut members.iter_mut().collect::<Vec<_>>(), &mut world);
            for item in members.iter().filter(|item| item.status == model::Status::Running) {
                let (g, Record { word, halves, byte }) = (item.g as usize, item.record);
                let add = |place: &mut u32, terms: &[u32]| {
                    *place = terms.iter().fold(*place, |sum, &term| sum.wrapping_add(term))
                };
                add(
                    &mut world.records[g * OWNED],
                    &[total(&item.variables[..4]), item.variables[4], total(&item.quad)],
                );
                add(
                    &mut world.columns[g],
                    &[word, halves.map(u32::from).iter().sum(), byte.into(), item.array[g % ARRAY]],
                );
            }
        }
        [world.columns, world.records, world.totals.to_vec()]
    }
}

fn seeds() -> Range<u64> {
    let Ok(range) = std::env::var("FERRULE_TEST_SEEDS") else { return SEEDS };
    let (first, end) = range.split_once("..").expect("FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn given_random_kernels_when_run_quick_and_optimised_then_both_match_the_model() {
    Rig::each(|rig| {
        for seed in seeds() {
            let case = Case::new(seed);
            let (source, expected) = (TEMPLATE.replace("BODY", &case.body.text), case.expected());
            let (program, input) = (rig.build(&source, "-w"), rig.buffer(&case.input));
            let ([width, height], [columns, rows]) = (case.global(), case.local);
            for planes in [1, HOT_ITEMS.div_ceil(width * height)] {
                let outputs = expected.each_ref().map(|expected| rig.zeros::<u32>(expected.len()));
                let (shared, items) = (Local(4 * columns * rows), (width * height) as u32);
                let kernel = program.kernel(
                    "generated",
                    &[
                        &input,
                        &outputs[0],
                        &outputs[1],
                        &outputs[2],
                        &shared,
                        &case.argument,
                        &items,
                    ],
                );
                rig.launch(&kernel, &[width, height, planes], &[columns, rows, 1]);
                let matches =
                    outputs.iter().map(|output| rig.read(output)).eq(expected.iter().cloned());
                assert!(
                    matches,
                    "seed {seed}, {planes} planes, local size {:?}:{source}",
                    case.local
                );
            }
        }
    });
}
