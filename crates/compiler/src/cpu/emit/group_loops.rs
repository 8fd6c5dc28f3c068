//! Builds a kernel's [`GroupFn`](ferrule_binary::code::cpu::GroupFn): the loops over groups and
//! work-items, and the jumps from region to region.
//!
//! ```text
//! for each group in first..end:
//!     region 1:  for each plane, row and step of columns: the step
//!     region 2:  for each plane, row and step of columns: the step
//! ```
//!
//! A flat kernel has no loop over groups: its rows run through all of them.
//!
//! Needs: the planned regions. Linear in them.

use anyhow::Result;
use ferrule_binary::code::cpu::{SLOT_ALIGN, dimension_order, group_slots};

use crate::cpu::coroutines;
use crate::cpu::emit::widen::{self, Site, Wide};
use crate::cpu::kernel::Kernel;
use crate::cpu::parameters::Parameter;
use crate::cpu::plan::guards::Guard;
use crate::cpu::plan::step::Step;
use crate::cpu::plan::{Mode, Narrowing, PlannedRegion};
use crate::cpu::prepare::direction::range_extent;
use crate::cpu::regions::{END, Partition};
use crate::cpu::tuning::access::LONG_ROW;
use crate::cpu::tuning::step::{MAX_REPEATS, TINY_REGION};
use crate::llvm::{Block, Builder, IntPredicate, Module, Type, Value};

pub const ENTRY: &str = "run_groups";

pub fn emit(kernel: &mut Kernel) -> Result<()> {
    let loops = GroupLoops { kernel, regions: &kernel.found.regions };
    loops.build(&kernel.lowered.module, kernel.partition()?);
    kernel.function().erase();
    for planned in loops.regions {
        if matches!(planned.mode, Mode::Once) || kernel.is_optimised() || loops.has_coroutines() {
            planned.region.function.add_attribute("alwaysinline");
        }
    }
    Ok(())
}

/// The number of slots, unless it depends on the launch. Without barriers, steps reuse them.
pub fn slots(kernel: &Kernel) -> Option<u32> {
    match kernel.found.regions[0].step().lanes() {
        _ if keeps_state(kernel) => {
            kernel.found.axes.known_extents().into_iter().product::<Option<u32>>().map(group_slots)
        }
        1 => Some(1),
        lanes => Some(lanes.next_multiple_of(SLOT_ALIGN)),
    }
}

/// Whether work-items need their private memory after their step has ended.
fn keeps_state(kernel: &Kernel) -> bool {
    kernel.found.regions.len() > 1 || kernel.found.coroutines.is_some()
}

struct GroupLoops<'a> {
    kernel: &'a Kernel<'a>,
    regions: &'a [PlannedRegion],
}

/// What all regions of one group see.
struct Frame {
    builder: Builder,
    function: Value,
    slots: Value,
    group: [Value; 3],
    /// The first column, row and plane, and those after the last.
    starts: [Value; 3],
    ends: [Value; 3],
    next: Value,
    shared: Vec<Value>,
}

/// One row of a region, or as many as a step has.
#[derive(Clone, Copy)]
struct Row<'a> {
    frame: &'a Frame,
    planned: &'a PlannedRegion,
    /// The region's arguments but for the work-item's ids.
    args: &'a [Value],
    /// The row and the plane.
    ids: [Value; 2],
    /// The column after the last.
    end: Value,
}

impl GroupLoops<'_> {
    fn has_coroutines(&self) -> bool {
        self.kernel.found.coroutines.is_some()
    }

    fn build(&self, module: &Module, partition: &Partition) {
        let params = [
            [Parameter::Block, Parameter::Local, Parameter::Private].map(Parameter::ty).as_slice(),
            &[Type::i32(); 5],
            &coroutines::parameters()[..if self.has_coroutines() { 3 } else { 0 }],
        ]
        .concat();
        let function = module.add_function(ENTRY, Type::function(Type::void(), &params));
        function.add_attribute("nounwind");
        (0..3).for_each(|index| function.add_param_attribute(index, "noalias", 0));
        function.add_param_attribute(0, "dereferenceable", self.kernel.info.block_size.into());
        function.add_param_attribute(0, "align", 8);

        let builder = Builder::at_end(function.append_block());
        let [first, end, row, plane, slots] = [3, 4, 5, 6, 7].map(|index| function.param(index));
        let extents = self.kernel.found.axes.extents(&builder, function.param(0));
        let slots = self::slots(self.kernel).map_or(slots, Value::i32);
        let (order, line) = (dimension_order(self.kernel.found.axes.leading), [first, row, plane]);
        let mut group = line;
        (0..3).for_each(|axis| group[order[axis]] = line[axis]);
        let mut frame = Frame {
            slots: builder.resize_unsigned(slots, Type::i64()),
            next: builder.variable(Type::i32()),
            shared: partition.shared_types().map(|ty| builder.variable(ty)).collect(),
            group,
            starts: [Value::i32(0); 3],
            ends: extents,
            function,
            builder,
        };
        let builder = Builder::at_end(frame.builder.block());
        if self.kernel.lowered.is_flat {
            frame.starts = [0, 1, 2].map(|axis| builder.mul_nsw(line[axis], extents[axis]));
            frame.ends = [0, 1, 2].map(|axis| builder.add_nsw(frame.starts[axis], extents[axis]));
            frame.ends[0] = builder.mul_nsw(end, extents[0]);
        }
        if self.kernel.lowered.is_flat || self.has_coroutines() {
            self.run_group(&frame);
            builder.move_to_end(frame.builder.block());
        } else {
            builder.count(first, end, 1, |id| {
                frame.group[order[0]] = id;
                frame.builder.move_to_end(builder.block());
                self.run_group(&frame);
                builder.move_to_end(frame.builder.block());
            });
        }
        if let Some(streaming) = self.kernel.isa.streaming.filter(|_| self.kernel.found.streams) {
            (streaming.fence)(&builder);
        }
        builder.ret_void();
    }

    fn run_group(&self, frame: &Frame) {
        let builder = &frame.builder;
        let starts: Vec<Block> = self.regions.iter().map(|_| builder.new_block()).collect();
        let end = builder.new_block();
        let target = |exit: usize| if exit == END { end } else { starts[exit] };
        builder.br(starts[0]);
        for (planned, &start) in self.regions.iter().zip(&starts) {
            builder.move_to_end(start);
            builder.store(Value::i32(END as u32), frame.next);
            self.run_region(frame, planned);
            match planned.region.exits[..] {
                [] => drop(builder.br(end)),
                [only] => drop(builder.br(target(only))),
                [first, ref others @ ..] => {
                    let jump = builder.switch(builder.load(Type::i32(), frame.next), target(first));
                    others
                        .iter()
                        .for_each(|&exit| jump.add_case(Value::i32(exit as u32), target(exit)));
                }
            }
        }
        builder.move_to_end(end);
    }

    fn run_region(&self, frame: &Frame, planned: &PlannedRegion) {
        let (builder, region, step) = (&frame.builder, &planned.region, planned.step());
        let private = self.kernel.found.memory.start(builder, frame.function.param(2));
        let mut args = Parameter::ALL.map(|it| it.ty().zero()).to_vec();
        let group_wide = [frame.function.param(0), frame.function.param(1), private, frame.slots];
        group_wide
            .into_iter()
            .chain(frame.group)
            .zip(&mut args)
            .for_each(|(value, arg)| *arg = value);
        args.push(frame.next);
        // Inputs are read first, since a step may write the next value of one.
        args.extend(
            region.inputs.iter().map(|&input| {
                builder.load(frame.shared[input].allocated_type(), frame.shared[input])
            }),
        );
        args.extend(region.outputs.iter().map(|&output| frame.shared[output]));
        if matches!(planned.mode, Mode::Once) {
            builder.call(region.function, &args);
            return;
        }

        if self.has_coroutines() {
            let slot = coroutines::first_slot(frame.function);
            args[Parameter::Slot as usize] = slot;
            args[Parameter::Column as usize] = builder.resize_unsigned(slot, Type::i32());
            return self.call_or_widen(frame, planned, &args, frame.ends[0], step);
        }

        let known = self.kernel.found.axes.known_extents();
        let (mut ends, spans_groups) = (frame.ends, self.kernel.lowered.is_flat);
        if let Some(columns) = planned.columns.filter(|_| !spans_groups) {
            ends[0] = Value::i32(columns);
        }
        let steps = [step.columns(), step.rows, 1];
        let is_tiny = matches!(&planned.mode, Mode::Vector(plan) if plan.graph.blocks.len() == 1)
            && keeps_state(self.kernel)
            && step.parts() == 1
            && region.function.instructions().len() <= TINY_REGION;
        // `body` gets an id, and the block after the loop if there is a loop.
        let each_id = |axis: usize,
                       extent: Option<u32>,
                       body: &mut dyn FnMut(Value, Option<Block>)| {
            // A tiny body is repeated instead, so that its values can stay in registers between regions.
            let most = if axis == 0 && is_tiny { MAX_REPEATS } else { 1 };
            if let Some(extent) = extent.filter(|&extent| extent <= most * steps[axis]) {
                for first in (0..extent).step_by(steps[axis] as usize) {
                    body(builder.add(frame.starts[axis], Value::i32(first)), None);
                }
            } else {
                builder.count_until(frame.starts[axis], ends[axis], steps[axis], |id, after| {
                    body(id, Some(after))
                });
            }
        };
        each_id(2, known[2], &mut |plane, _| {
            each_id(1, known[1], &mut |row, _| {
                each_id(0, planned.columns.filter(|_| !spans_groups), &mut |column, after| {
                    let row = Row { frame, planned, args: &args, ids: [row, plane], end: ends[0] };
                    match planned.guard.as_ref().zip(after) {
                        Some((guard, after)) => self.run_guarded(&row, guard, column, after),
                        None => self.run_step(&row, column, step),
                    }
                });
            });
        });
    }

    /// Runs the step at `column`, or jumps to `after` if the rest of the row has no work.
    fn run_guarded(&self, row: &Row, guard: &Guard, column: Value, after: Block) {
        let (builder, step) = (&row.frame.builder, row.planned.step());
        let args = self.arguments(row, column);
        let run = |column: Value, step: Step| {
            let [fails, runs] = [(); 2].map(|()| builder.new_block());
            builder.likely_br(guard.passes(builder, &args, column), runs, fails);
            builder.move_to_end(fails);
            let mut is_done =
                guard.is_done(builder, &args, column, builder.sub(row.end, Value::i32(1)));
            if row.planned.region.has_results() {
                let has_run = builder.icmp(IntPredicate::LLVMIntNE, column, row.frame.starts[0]);
                is_done = builder.and(is_done, has_run);
            }
            builder.cond_br(is_done, after, runs);
            builder.move_to_end(runs);
            self.run_step(row, column, step);
        };
        let Narrowing { by_parts, scalar_columns } = row.planned.narrowing;
        let passes = |ahead| guard.passes(builder, &args, builder.add(column, Value::i32(ahead)));
        let next = builder.new_block();
        let in_pieces_if = |condition: Value, piece: Step| {
            let [in_pieces, otherwise] = [(); 2].map(|()| builder.new_block());
            builder.cond_br(condition, in_pieces, otherwise);
            builder.move_to_end(in_pieces);
            let step_end = builder.add(column, Value::i32(step.columns()));
            let end = builder.intrinsic("umin", &[Type::i32()], &[step_end, row.end]);
            builder.count(column, end, piece.width, |column| run(column, piece));
            builder.br(next);
            builder.move_to_end(otherwise);
        };
        if scalar_columns > 0 {
            in_pieces_if(builder.and(passes(0), builder.not(passes(scalar_columns))), Step::SCALAR);
        }
        if by_parts {
            let is_dense = builder.and(passes(0), passes(step.columns() / 2));
            in_pieces_if(builder.not(is_dense), Step::single(step.width));
            self.run_step(row, column, step);
        } else {
            run(column, step);
        }
        builder.br(next);
        builder.move_to_end(next);
    }

    /// The region's arguments for the work-item in a column.
    fn arguments(&self, row: &Row, column: Value) -> Vec<Value> {
        let (Row { frame, ids: [row_id, plane], .. }, mut args) = (*row, row.args.to_vec());
        for (parameter, id) in Parameter::ITEM.into_iter().zip([column, row_id, plane]) {
            args[parameter as usize] = id;
        }
        if keeps_state(self.kernel) {
            let builder = &frame.builder;
            let rows = builder.add_nsw(builder.mul_nsw(plane, frame.ends[1]), row_id);
            let linear = builder.add_nsw(builder.mul_nsw(rows, frame.ends[0]), column);
            args[Parameter::Slot as usize] = builder.resize_unsigned(linear, Type::i64());
        }
        args
    }

    fn run_step(&self, row: &Row, column: Value, step: Step) {
        self.call_or_widen(row.frame, row.planned, &self.arguments(row, column), row.end, step);
    }

    fn call_or_widen(
        &self,
        frame: &Frame,
        planned: &PlannedRegion,
        args: &[Value],
        end: Value,
        step: Step,
    ) {
        let (builder, function) = (&frame.builder, planned.region.function);
        let plan = match &planned.mode {
            Mode::Vector(plan) if step != Step::SCALAR => plan,
            _ => {
                builder.call(function, args);
                return;
            }
        };
        let column = args[Parameter::Column as usize];
        let row_slots = match keeps_state(self.kernel) {
            true => builder.resize_unsigned(frame.ends[0], Type::i64()),
            false => Value::i64(step.columns().into()),
        };
        let rows = |first: Value, pitch: Value| {
            (0..step.rows).map(move |row| {
                builder.add_nsw(first, builder.mul(pitch, pitch.ty().const_int(row.into())))
            })
        };
        let mut wide: Vec<_> = args.iter().copied().map(Wide::uniform).collect();
        wide[Parameter::Column as usize] = Wide::strided([column], 1);
        wide[Parameter::Row as usize] =
            Wide::strided(rows(args[Parameter::Row as usize], Value::i32(1)), 0);
        wide[Parameter::Slot as usize] =
            Wide::strided(rows(args[Parameter::Slot as usize], row_slots), 1);

        let columns_left = step.is_ragged(planned.columns).then(|| builder.sub(end, column));
        let row_length = range_extent(&self.kernel.lowered, self.kernel.found.axes.leading);
        let has_long_rows = self.kernel.lowered.is_flat
            && step.rows == 1
            && row_length.is_some_and(|length| length >= LONG_ROW);
        let site =
            Site { builder, step, spare: frame.function.param(2), columns_left, has_long_rows };
        widen::emit(function, wide, plan, site);
    }
}
