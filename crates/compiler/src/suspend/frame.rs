//! Keeps what a suspended work-item needs in a *frame* of private memory.
//!
//! A frame starts with the number of the point at which the work-item stopped, counted from 1. The values
//! that are live there follow:
//!
//! ```text
//! x = f();                 switch (frame.point) { case 1: goto resume; }
//! suspend();        =>     x = f(); frame = {1, x}; leave;
//! g(x);                    resume: g(frame.x);
//! ```
//!
//! Equal functions get equal frames in any process, so code that resumes can be built later.
//!
//! Needs: the suspension points, and liveness. Cost: that of liveness, and a store and a load for each
//! value at each point.

use rustc_hash::FxHashMap;

use super::SUSPEND;
use super::points::Cause;
use crate::analysis::live_values;
use crate::llvm::{Block, Builder, Layout, Type, Value};

/// The frame's alignment, and the greatest that a value in it gets.
pub const ALIGN: u32 = 8;

pub struct Point {
    call: Value,
    pub cause: Cause,
    /// Each value, and its offset in the frame.
    live: Vec<(Value, u64)>,
}

pub struct Frame {
    pub points: Vec<Point>,
    pub bytes: u64,
    layout: Layout,
}

impl Frame {
    /// The entry block runs on resuming too, so its values need no saving. It must hold all allocas.
    pub fn new(function: Value, layout: Layout) -> Self {
        let mut values = function.instructions();
        let calls: Vec<_> = values.iter().copied().filter(|it| it.is_call_to(&[SUSPEND])).collect();
        let starts: Vec<_> = calls.iter().map(|call| call.block()).collect();
        values.retain(|value| value.block() != function.entry());

        let (mut points, mut ends) = (Vec::new(), Vec::new());
        for (call, live) in calls.into_iter().zip(live_values(function, &values, &starts)) {
            let mut end = u64::from(ALIGN);
            let place = |value: Value| {
                let offset = end.next_multiple_of(align(layout, value).into());
                end = offset + layout.size(value.ty().stored());
                (value, offset)
            };
            let cause = Cause::ALL[call.operand(0).as_uint().expect("a cause") as usize];
            points.push(Point { call, cause, live: live.into_iter().map(place).collect() });
            ends.push(end);
        }
        let bytes = ends.into_iter().max().unwrap_or(0).next_multiple_of(ALIGN.into());
        Self { points, bytes, layout }
    }

    /// Makes each point fill the frame at `base`, and go to `leave`. Returns the blocks at which the
    /// points go on, which nothing leads to now.
    pub fn save(&self, base: Value, leave: impl Fn(&Builder, Cause)) -> Vec<Block> {
        let save = |(point, number): (&Point, u32)| {
            let (builder, resumed) = Builder::cut_before(point.call);
            builder.store(Value::i32(number), base).with_align(ALIGN);
            for &(value, place) in &point.live {
                let (ty, address) =
                    (value.ty().stored(), builder.offset(base, Value::i64(place as i64)));
                let stored = builder.resize_unsigned(value, ty);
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
                let variable = builder.block().function().demote(value);
                // Values come from the frame alone, so `mem2reg` must find no older one to keep alive.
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
                    (value.ty().stored(), builder.offset(base, Value::i64(place as i64)));
                let stored = builder.load(ty, address).with_align(align(self.layout, value));
                builder.store(builder.resize_unsigned(stored, value.ty()), variables[&value]);
            }
        }
    }
}

fn align(layout: Layout, value: Value) -> u32 {
    layout.align(value.ty().stored()).min(ALIGN)
}
