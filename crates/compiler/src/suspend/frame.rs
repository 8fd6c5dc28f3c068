//! Keeps what a suspended work-item needs in a *frame* of private memory.
//!
//! A frame starts with the number of the point at which the work-item stopped, counted from 1. The
//! values that are live there follow. Equal functions get equal frames, in any process.

use rustc_hash::{FxHashMap, FxHashSet};

use super::points::Cause;
use super::{SUSPEND, after_phis, calls, cut_before};
use crate::llvm::{Block, Builder, Layout, Opcode, Type, Value};

/// Of the frame, and the most that a value in it gets.
pub const ALIGN: u32 = 8;

pub struct Point {
    call: Value,
    pub cause: Cause,
    /// Each value, and its place in the frame.
    live: Vec<(Value, u64)>,
}

pub struct Frame {
    pub points: Vec<Point>,
    pub bytes: u64,
    layout: Layout,
}

impl Frame {
    /// The entry block runs on resuming too, so its values are left out. All variables are there.
    pub fn new(function: Value, layout: Layout) -> Self {
        let instructions = function.instructions();
        let suspensions = instructions.iter().filter(|&&it| calls(it, &[SUSPEND]));
        let point = |&call: &Value| {
            let cause = Cause::ALL[call.operand(0).as_uint().expect("a cause") as usize];
            Point { call, cause, live: Vec::new() }
        };
        let mut points: Vec<_> = suspensions.map(point).collect();
        let numbers: FxHashMap<Block, usize> =
            points.iter().map(|it| it.call.block()).zip(0..).collect();
        let mut predecessors = FxHashMap::<Block, Vec<Block>>::default();
        for block in function.blocks() {
            block.successors().for_each(|to| predecessors.entry(to).or_default().push(block));
        }

        let mut ends = vec![u64::from(ALIGN); points.len()];
        for &value in instructions.iter().filter(|value| value.block() != function.entry()) {
            // Goes back from each use to the definition.
            let (mut seen, mut pending) = (FxHashSet::default(), Vec::new());
            for user in value.users() {
                match user.is(Opcode::LLVMPHI) {
                    true => {
                        pending.extend(user.incoming().filter(|it| it.0 == value).map(|it| it.1))
                    }
                    false => pending.push(user.block()),
                }
            }
            while let Some(block) = pending.pop() {
                if block == value.block() || !seen.insert(block) {
                    continue;
                }
                pending.extend(predecessors.get(&block).into_iter().flatten());
                if let Some(&number) = numbers.get(&block) {
                    let place = ends[number].next_multiple_of(align(layout, value).into());
                    ends[number] = place + layout.size(stored_type(value));
                    points[number].live.push((value, place));
                }
            }
        }
        let bytes = ends.into_iter().max().unwrap_or(0).next_multiple_of(ALIGN.into());
        Self { points, bytes, layout }
    }

    /// Makes each point fill the frame at `base`, and go to `leave`. Returns the blocks at which the
    /// points go on, which nothing leads to now.
    pub fn save(&self, base: Value, leave: impl Fn(&Builder, Cause)) -> Vec<Block> {
        let save = |(point, number): (&Point, u32)| {
            let (builder, resumed) = cut_before(point.call);
            builder.store(Value::i32(number), base).with_align(ALIGN);
            for &(value, place) in &point.live {
                let (ty, address) =
                    (stored_type(value), builder.offset(base, Value::i64(place as i64)));
                let stored =
                    if ty == value.ty() { value } else { builder.resize_unsigned(value, ty) };
                builder.store(stored, address).with_align(align(self.layout, value));
            }
            leave(&builder, point.cause);
            point.call.erase();
            resumed
        };
        self.points.iter().zip(1..).map(save).collect()
    }

    /// Ends the builder's block by going on from the point that the frame names, or else to `otherwise`.
    /// `resumed` comes from [`Self::save`]. The values become variables, which `mem2reg` must remove.
    pub fn restore(&self, builder: &Builder, base: Value, resumed: &[Block], otherwise: Block) {
        let mut variables = FxHashMap::default();
        for &(value, _) in self.points.iter().flat_map(|point| &point.live) {
            variables.entry(value).or_insert_with(|| {
                let variable = demote(builder, value);
                // Nothing but the frame carries a value past this place.
                builder.store(value.ty().zero(), variable);
                variable
            });
        }
        let choice = builder.switch(builder.load(Type::i32(), base).with_align(ALIGN), otherwise);
        for ((point, &resumed), number) in self.points.iter().zip(resumed).zip(1..) {
            choice.add_case(Value::i32(number), resumed);
            let builder = Builder::at_start(resumed);
            for &(value, place) in &point.live {
                let (ty, address) =
                    (stored_type(value), builder.offset(base, Value::i64(place as i64)));
                let stored = builder.load(ty, address).with_align(align(self.layout, value));
                let loaded = if ty == value.ty() {
                    stored
                } else {
                    builder.resize_unsigned(stored, value.ty())
                };
                builder.store(loaded, variables[&value]);
            }
        }
    }
}

/// Integers of odd sizes take whole bytes.
fn stored_type(value: Value) -> Type {
    let (ty, scalar) = (value.ty(), value.ty().scalar());
    if scalar.is_int() {
        ty.with_scalar(Type::int(scalar.bits().next_power_of_two().max(8)))
    } else {
        ty
    }
}

fn align(layout: Layout, value: Value) -> u32 {
    layout.align(stored_type(value)).min(ALIGN)
}

/// Passes a value to all its users through a new variable.
fn demote(builder: &Builder, value: Value) -> Value {
    let variable = builder.variable(value.ty());
    let load_before = |place: Value| Builder::before(place).load(value.ty(), variable);
    for user in value.users() {
        // A phi must take one value from each block, however many edges come from there.
        let mut loads = FxHashMap::default();
        for (index, _) in
            (0..).zip(user.operands()).filter(|(_, it)| *it == value).collect::<Vec<_>>()
        {
            let edge =
                user.is(Opcode::LLVMPHI).then(|| user.incoming().nth(index as usize)).flatten();
            let place = edge.map_or(user, |(_, from)| from.terminator());
            user.set_operand(index, *loads.entry(place).or_insert_with(|| load_before(place)));
        }
    }
    let next =
        if value.is(Opcode::LLVMPHI) { Some(after_phis(value.block())) } else { value.next() };
    Builder::before(next.expect("a terminator follows")).store(value, variable);
    variable
}
