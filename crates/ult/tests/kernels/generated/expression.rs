//! Random `uint` expressions, each as OpenCL C and as a host function.

use super::model::{ARRAY, Dice, INPUT, Item, VARIABLES, World};

type Evaluate = Box<dyn Fn(&Item, &World) -> u32>;

pub struct Expression {
    pub text: String,
    pub value: Evaluate,
}

fn expression(
    text: impl Into<String>,
    value: impl Fn(&Item, &World) -> u32 + 'static,
) -> Expression {
    Expression { text: text.into(), value: Box::new(value) }
}

/// For each loop around an expression, whether its counter is the same in all work-items.
pub type Loops<'a> = &'a [bool];

type Operator = (&'static str, fn(u32, u32) -> u32);

const ARITHMETIC: [Operator; 15] = [
    ("(A + B)", u32::wrapping_add),
    ("(A + B)", u32::wrapping_add),
    ("(A - B)", u32::wrapping_sub),
    ("(A * B)", u32::wrapping_mul),
    ("(A ^ B)", |a, b| a ^ b),
    ("(A & B)", |a, b| a & b),
    ("(A | B)", |a, b| a | b),
    ("(A << B)", u32::wrapping_shl),
    ("(A >> B)", u32::wrapping_shr),
    ("min(A, B)", u32::min),
    ("(uint)max((int)A, (int)B)", |a, b| (a as i32).max(b as i32) as u32),
    ("(A / (B | 1u))", |a, b| a / (b | 1)),
    ("(uint)((int)A % (int)((B & 1023u) + 1u))", |a, b| {
        (a as i32 % ((b & 1023) as i32 + 1)) as u32
    }),
    ("(uint)(((long)(int)A * (long)B) >> 20)", |a, b| {
        ((i64::from(a as i32) * i64::from(b)) >> 20) as u32
    }),
    ("(uint)((float)(A & 1023u) * (float)(B & 1023u) + 0.5f)", |a, b| (a & 1023) * (b & 1023)),
];

const COMPARISONS: [Operator; 5] = [
    ("(uint)(A < B)", |a, b| (a < b).into()),
    ("(uint)((int)A >= (int)B)", |a, b| (a as i32 >= b as i32).into()),
    ("(uint)(A == B)", |a, b| (a == b).into()),
    ("(uint)((A & 3u) != 0 && (B & 1u) != 0)", |a, b| (a & 3 != 0 && b & 1 != 0).into()),
    ("((A + B) & 1u)", |a, b| a.wrapping_add(b) & 1),
];

fn combine((pattern, apply): Operator, a: Expression, b: Expression) -> Expression {
    let text = pattern.replace('A', &a.text).replace('B', &b.text);
    expression(text, move |item, world| apply((a.value)(item, world), (b.value)(item, world)))
}

fn counter(index: usize) -> Expression {
    expression(format!("i{index}"), move |item, _| item.counters[index])
}

/// The same in all work-items of a group.
pub fn uniform(dice: &mut Dice, loops: Loops, depth: u32) -> Expression {
    let shared: Vec<_> = (0..loops.len()).filter(|&index| loops[index]).collect();
    match dice.below(if depth == 0 { 6 } else { 9 }) {
        0 => expression("argument", |_, world| world.argument),
        1 => expression("group", |_, world| world.group),
        2 | 3 if !shared.is_empty() => counter(dice.pick(&shared)),
        2..=5 => {
            let any = dice.word();
            let constant = dice.pick(&[0, 1, 2, 3, 4, 5, 8, 16, 17, 31, 40, 64, u32::MAX, any]);
            expression(format!("{constant}u"), move |_, _| constant)
        }
        6 => load(uniform(dice, loops, depth - 1)),
        _ => combine(
            dice.pick(&ARITHMETIC),
            uniform(dice, loops, depth - 1),
            uniform(dice, loops, depth - 1),
        ),
    }
}

fn load(index: Expression) -> Expression {
    let text = format!("in[{} & {}u]", index.text, INPUT - 1);
    expression(text, move |item, world| world.input[(index.value)(item, world) as usize % INPUT])
}

fn id(dice: &mut Dice) -> Expression {
    match dice.below(6) {
        0 => expression("(uint)get_local_id(0)", |item, _| item.local[0]),
        1 => expression("(uint)get_local_id(1)", |item, _| item.local[1]),
        2 => expression("(uint)get_global_id(0)", |item, _| item.global[0]),
        3 => expression("(uint)get_global_id(1)", |item, _| item.global[1]),
        4 => expression("l", |item, _| item.l),
        _ => expression("g", |item, _| item.g),
    }
}

/// A load whose addresses have a stride, of any element type.
fn strided(dice: &mut Dice) -> Expression {
    let (stride, start) = (dice.pick(&[1, 1, 1, 2, 3, 4, 7, -1, -2]), 2048 + dice.below(9) as i32);
    let index = move |item: &Item| (start + stride * item.g as i32) as usize;
    let at = format!("{start} + {stride} * (int)g");
    let part = dice.below(4);
    match dice.below(7) {
        0 => expression(format!("(uint)((global const uchar*)in)[{at}]"), move |item, world| {
            world.input[index(item) / 4] >> (index(item) % 4 * 8) & 0xff
        }),
        1 => expression(format!("(uint)((global const ushort*)in)[{at}]"), move |item, world| {
            world.input[index(item) / 2] >> (index(item) % 2 * 16) & 0xffff
        }),
        2 => expression(
            format!("(uint)((global const uchar4*)in)[{at}].s{part}"),
            move |item, world| world.input[index(item)] >> (part * 8) & 0xff,
        ),
        3 => expression(format!("total(vload4(0, in + {at}))"), move |item, world| {
            total(&world.input[index(item)..][..4])
        }),
        4 => expression(
            format!("total(((global const uint2*)in)[{at}].xyyx)"),
            move |item, world| {
                let pair = &world.input[2 * index(item)..];
                total(&[pair[0], pair[1], pair[1], pair[0]])
            },
        ),
        // The first lane is off, and its index wraps.
        5 => expression("(g > 2u ? in[g - 3u] : 7u)", |item, world| {
            item.g.checked_sub(3).map_or(7, |at| world.input[at as usize])
        }),
        _ => expression(format!("in[{at}]"), move |item, world| world.input[index(item)]),
    }
}

/// As the kernel's function of this name.
pub fn total(quad: &[u32]) -> u32 {
    quad.iter().fold(0, |sum: u32, &part| sum.wrapping_mul(3).wrapping_add(part))
}

pub fn varying(dice: &mut Dice, loops: Loops, depth: u32) -> Expression {
    let inner = |dice: &mut Dice| varying(dice, loops, depth - 1);
    match dice.below(if depth == 0 { 9 } else { 19 }) {
        0..=2 => {
            let index = dice.below(VARIABLES);
            expression(format!("v{index}"), move |item, _| item.variables[index])
        }
        3 | 4 => id(dice),
        5 if !loops.is_empty() => counter(dice.below(loops.len())),
        5 | 6 => uniform(dice, loops, 1),
        7 => strided(dice),
        8 => {
            let part = dice.below(4);
            expression(format!("quad.s{part}"), move |item, _| item.quad[part])
        }
        9 => load(inner(dice)),
        10 => load(combine(dice.pick(&ARITHMETIC), id(dice), uniform(dice, loops, 0))),
        11 => {
            let index = inner(dice);
            let text = format!("array[{} % {ARRAY}u]", index.text);
            expression(text, move |item, world| {
                item.array[(index.value)(item, world) as usize % ARRAY]
            })
        }
        12 => {
            let index = inner(dice);
            expression(
                format!("(record.word + record.byte + record.halves[{} % 3u])", index.text),
                move |item, world| {
                    let half = item.record.halves[(index.value)(item, world) as usize % 3];
                    item.record.word.wrapping_add(u32::from(item.record.byte) + u32::from(half))
                },
            )
        }
        13 => {
            let (test, yes, no) = (condition(dice, loops), inner(dice), inner(dice));
            expression(
                format!("({} ? {} : {})", test.text, yes.text, no.text),
                move |item, world| {
                    (if (test.value)(item, world) != 0 { &yes } else { &no }.value)(item, world)
                },
            )
        }
        _ => combine(dice.pick(&ARITHMETIC), inner(dice), inner(dice)),
    }
}

pub fn uniform_condition(dice: &mut Dice, loops: Loops) -> Expression {
    combine(dice.pick(&COMPARISONS), uniform(dice, loops, 1), uniform(dice, loops, 0))
}

pub fn condition(dice: &mut Dice, loops: Loops) -> Expression {
    match dice.below(5) {
        0 => uniform_condition(dice, loops),
        1 | 2 => combine(dice.pick(&COMPARISONS), id(dice), uniform(dice, loops, 0)),
        _ => combine(dice.pick(&COMPARISONS), varying(dice, loops, 0), varying(dice, loops, 0)),
    }
}
