//! Random statements, each as OpenCL C and as a host function that runs it for a whole group.

use super::expression::{Expression, condition, total, uniform, uniform_condition, varying};
use super::model::{ARRAY, Dice, Item, OWNED, Record, Status, VARIABLES, World};

/// Gets the work-items that reach the statement.
type Run = Box<dyn Fn(&mut [&mut Item], &mut World)>;

pub struct Statement {
    pub text: String,
    pub run: Run,
}

/// What may be generated at a place.
#[derive(Clone, Default)]
pub struct Scope {
    pub loops: Vec<bool>,
    /// The whole group gets here together.
    pub allows_barrier: bool,
    pub allows_return: bool,
    /// The innermost loop holds no barrier.
    pub allows_break: bool,
    pub depth: u32,
}

fn statement(text: String, run: impl Fn(&mut [&mut Item], &mut World) + 'static) -> Statement {
    Statement { text, run: Box::new(run) }
}

fn each(text: String, run: impl Fn(&mut Item, &mut World) + 'static) -> Statement {
    statement(text, move |items, world| items.iter_mut().for_each(|item| run(item, world)))
}

fn running<'a>(
    items: &'a mut [&mut Item],
    mut test: impl FnMut(&Item) -> bool,
) -> Vec<&'a mut Item> {
    items
        .iter_mut()
        .map(|item| &mut **item)
        .filter(|item| test(item) && item.status == Status::Running)
        .collect()
}

pub fn block(dice: &mut Dice, scope: &Scope, most: usize) -> Statement {
    let statements: Vec<_> = (0..=dice.below(most)).map(|_| any(dice, scope)).collect();
    let text = format!(
        "{{\n{}}}\n",
        statements.iter().map(|statement| statement.text.as_str()).collect::<String>()
    );
    statement(text, move |items, world| {
        statements
            .iter()
            .for_each(|statement| (statement.run)(&mut running(items, |_| true), world));
    })
}

fn any(dice: &mut Dice, scope: &Scope) -> Statement {
    let together = Scope { depth: scope.depth + 1, ..scope.clone() };
    let apart = Scope { allows_barrier: false, ..together.clone() };
    let loops = &scope.loops[..];
    match dice.below(if scope.depth < 3 { 16 } else { 10 }) {
        0 | 1 if scope.allows_barrier => exchange(dice, loops),
        2 if scope.allows_break || scope.allows_return => leave(dice, scope),
        0..=9 => simple(dice, loops),
        10 => choice(
            uniform_condition(dice, loops),
            [(); 2].map(|()| block(dice, &together, 3)).into(),
        ),
        11 | 12 => choice(condition(dice, loops), [(); 2].map(|()| block(dice, &apart, 3)).into()),
        13 => choice(
            varying(dice, loops, 1),
            [(); 3]
                .map(|()| block(dice, &Scope { allows_break: false, ..apart.clone() }, 2))
                .into(),
        ),
        14 => repeat(uniform(dice, loops, 1), dice, together),
        _ => repeat(varying(dice, loops, 1), dice, apart),
    }
}

fn simple(dice: &mut Dice, loops: &[bool]) -> Statement {
    let (Expression { text, value }, index) = (varying(dice, loops, 2), varying(dice, loops, 0));
    let (variable, field, at) = (dice.below(VARIABLES), dice.below(OWNED), index.text.clone());
    match dice.below(11) {
        0 => each(format!("array[{at} % {ARRAY}u] = {text};\n"), move |item, world| {
            item.array[(index.value)(item, world) as usize % ARRAY] = value(item, world);
        }),
        1 => each(
            format!("quad = quad.yzwx * 3u + (uint4)({text}, 1u, {at}, 2u);\n"),
            move |item, world| {
                let added = [value(item, world), 1, (index.value)(item, world), 2];
                item.quad = std::array::from_fn(|part| {
                    item.quad[(part + 1) % 4].wrapping_mul(3).wrapping_add(added[part])
                });
            },
        ),
        2 => each(format!("record = stir(record, {text});\n"), move |item, world| {
            let (Record { word, mut halves, byte }, by) = (item.record, value(item, world));
            halves[by as usize % 3] = word as u16;
            item.record = Record { word: word ^ by, halves, byte: byte.wrapping_add(by as u8) };
        }),
        3 => each(format!("columns[{field} * items + g] += {text};\n"), move |item, world| {
            let place = field * world.items + item.g as usize;
            world.columns[place] = world.columns[place].wrapping_add(value(item, world));
        }),
        4 => each(format!("records[g * {OWNED} + {field}] ^= {text};\n"), move |item, world| {
            world.records[item.g as usize * OWNED + field] ^= value(item, world);
        }),
        5 => each(format!("atomic_add(totals + ({at} & 3u), {text});\n"), move |item, world| {
            let place = (index.value)(item, world) as usize & 3;
            world.totals[place] = world.totals[place].wrapping_add(value(item, world));
        }),
        6 => each(format!("v{variable} += total(quad);\n"), move |item, _| {
            item.variables[variable] = item.variables[variable].wrapping_add(total(&item.quad));
        }),
        7 => each(format!("v{variable} = {text};\n"), move |item, world| {
            item.variables[variable] = value(item, world)
        }),
        _ => each(format!("v{variable} = v{variable} * 5u + {text};\n"), move |item, world| {
            item.variables[variable] =
                item.variables[variable].wrapping_mul(5).wrapping_add(value(item, world));
        }),
    }
}

/// Passes values through local memory, with a step between in which only some work-items add.
fn exchange(dice: &mut Dice, loops: &[bool]) -> Statement {
    let (sent, source, reach) =
        (varying(dice, loops, 1), varying(dice, loops, 1), uniform(dice, loops, 0));
    let variable = dice.below(VARIABLES);
    let text = format!(
        "shared[l] = {};\nbarrier(CLK_LOCAL_MEM_FENCE);\n\
         if ((int)l < (int)({reach} % (size / 2 + 1))) shared[l] += shared[l + {reach} % (size / 2 + 1)];\n\
         barrier(CLK_LOCAL_MEM_FENCE);\nv{variable} ^= shared[{} % size];\nbarrier(CLK_LOCAL_MEM_FENCE);\n",
        sent.text,
        source.text,
        reach = reach.text,
    );
    statement(text, move |items, world| {
        let Some(first) = items.first() else { return };
        let reach = ((reach.value)(first, world) % (world.group_size / 2 + 1)) as usize;
        world.local = items.iter().map(|item| (sent.value)(item, world)).collect();
        (0..reach)
            .for_each(|l| world.local[l] = world.local[l].wrapping_add(world.local[l + reach]));
        for item in items {
            item.variables[variable] ^=
                world.local[((source.value)(item, world) % world.group_size) as usize];
        }
    })
}

fn leave(dice: &mut Dice, scope: &Scope) -> Statement {
    let ways =
        [("break", Status::Broke), ("continue", Status::Continued), ("goto end", Status::Returned)];
    let ways =
        &ways[if scope.allows_break { 0 } else { 2 }..if scope.allows_return { 3 } else { 2 }];
    let ((word, status), test) = (dice.pick(ways), condition(dice, &scope.loops));
    each(format!("if ({}) {word};\n", test.text), move |item, world| {
        if (test.value)(item, world) != 0 {
            item.status = status;
        }
    })
}

/// An `if` for two arms, and a `switch` for three.
fn choice(selector: Expression, arms: Vec<Statement>) -> Statement {
    let text = match &arms[..] {
        [no, yes] => format!("if ({}) {} else {}", selector.text, yes.text, no.text),
        _ => format!(
            "switch ({} % 3u) {{\ncase 0: {} break;\ncase 1: {} break;\ndefault: {}}}\n",
            selector.text, arms[0].text, arms[1].text, arms[2].text
        ),
    };
    statement(text, move |items, world| {
        let chosen: Vec<_> =
            items.iter().map(|item| (selector.value)(item, world) as usize % arms.len()).collect();
        for (index, arm) in arms.iter().enumerate() {
            let mut chosen = chosen.iter();
            (arm.run)(&mut running(items, |_| chosen.next() == Some(&index)), world);
        }
    })
}

fn repeat(count: Expression, dice: &mut Dice, mut scope: Scope) -> Statement {
    let level = scope.loops.len();
    scope.allows_barrier &= dice.below(3) > 0;
    scope.allows_break = !scope.allows_barrier;
    scope.loops.push(scope.allows_barrier);
    let body = block(dice, &scope, 4);
    let text = format!(
        "for (uint i{level} = 0, n{level} = {} % 5u; i{level} < n{level}; i{level}++) {}",
        count.text, body.text
    );
    statement(text, move |items, world| {
        let counts: Vec<_> = items.iter().map(|item| (count.value)(item, world) % 5).collect();
        for pass in 0..5 {
            items.iter_mut().for_each(|item| item.counters.push(pass));
            let mut counts = counts.iter();
            (body.run)(
                &mut running(items, |_| counts.next().is_some_and(|&count| pass < count)),
                world,
            );
            for item in items.iter_mut() {
                item.counters.pop();
                if item.status == Status::Continued {
                    item.status = Status::Running;
                }
            }
        }
        items
            .iter_mut()
            .filter(|item| item.status == Status::Broke)
            .for_each(|item| item.status = Status::Running);
    })
}
