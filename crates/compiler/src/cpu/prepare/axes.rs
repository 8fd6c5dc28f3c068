//! Lays a group's work-items over columns, rows and planes, and derives the local ids from those.
//!
//! Lanes run along a row. Usually that is one dimension, but short rows are joined, and a row may be one
//! sub-group. For a group of 2 by 32:
//!
//! ```text
//! get_local_id(0), get_local_id(1)    =>    column % 2, column / 2
//! ```
//!
//! Needs: the local size, where the variant offers it. Linear in the calls that ask for ids.

use std::mem::offset_of;

use ferrule_binary::abi::LaunchHeader;
use ferrule_binary::code::cpu::dimension_order;

use crate::cpu::kernel::Kernel;
use crate::cpu::parameters::Parameter;
use crate::cpu::tuning::step::MIN_WIDTH;
use crate::library::primitive;
use crate::llvm::{Builder, Module, Type, Value};
use crate::lower::{Assumptions, read_block};

/// Where x leads, slots follow local linear ids.
#[derive(Clone, Copy, Debug, Default)]
pub struct Axes {
    /// The local size, in the dimensions where the code relies on it.
    local_size: [Option<u32>; 3],
    form: Form,
    /// The dimension along which lanes and lines of groups run.
    pub leading: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Form {
    /// The dimension that each of column, row and plane is.
    Dimensions([usize; 3]),
    /// One row holds the whole group.
    #[default]
    Linear,
    /// Each row is one sub-group of this width, so that a step can run several.
    SubGroups(u32),
}

pub fn map_ids(kernel: &mut Kernel) {
    let Kernel { lowered, found, isa, .. } = kernel;
    let assumptions = &mut lowered.assumptions;
    found.axes = match found.coroutines {
        Some(_) => Axes::linear(assumptions),
        None => Axes::choose(
            assumptions,
            found.leading,
            lowered.is_flat,
            found.sub_group,
            isa.native_width(),
        ),
    };
    found.axes.apply(&lowered.module, lowered.function, lowered.is_flat);
}

impl Axes {
    fn choose(
        assumptions: &mut Assumptions,
        leading: usize,
        is_flat: bool,
        sub_group: Option<u32>,
        lanes: u32,
    ) -> Self {
        let offered = assumptions.offered().known_word(size_offset(0));
        // A flat kernel's rows span many groups, so their size matters only if it spares a mask.
        let matters = !is_flat || leading != 0 || offered.is_some_and(|size| size % lanes == 0);
        let mut local_size =
            [0, 1, 2].map(|dimension| matters.then(|| assumptions.local_size(dimension)).flatten());
        let form = match (local_size, sub_group) {
            _ if is_flat || leading != 0 => Form::Dimensions(dimension_order(leading)),
            ([Some(columns), Some(_), Some(_)], Some(width)) if columns % width == 0 => {
                Form::SubGroups(width)
            }
            ([_, Some(1), Some(1)], _) => Form::Dimensions([0, 1, 2]),
            (_, Some(_)) => Form::Linear,
            ([Some(1), Some(1), _], None) => Form::Dimensions([2, 0, 1]),
            ([Some(1), Some(rows), _], None) if rows >= MIN_WIDTH => Form::Dimensions([1, 2, 0]),
            ([Some(columns), ..], None) if columns < MIN_WIDTH => Form::Linear,
            _ => Form::Dimensions([0, 1, 2]),
        };
        // Rows that are known to end within a vector would take a step to be the whole row.
        if is_flat && local_size[leading].is_some_and(|size| size % lanes != 0) {
            local_size[leading] = None;
        }
        Self { local_size, form, leading }
    }

    /// One row, whose columns are the local linear ids.
    fn linear(assumptions: &mut Assumptions) -> Self {
        let local_size = [0, 1, 2].map(|dimension| assumptions.local_size(dimension));
        let is_row = local_size[1..] == [Some(1); 2];
        let form = if is_row { Form::Dimensions([0, 1, 2]) } else { Form::Linear };
        Self { local_size, form, leading: 0 }
    }

    /// The numbers of columns, rows and planes in a group, where they are known.
    pub fn known_extents(&self) -> [Option<u32>; 3] {
        match self.form {
            Form::Dimensions(order) => order.map(|dimension| self.local_size[dimension]),
            Form::Linear => [self.local_size.into_iter().product(), Some(1), Some(1)],
            Form::SubGroups(width) => {
                let items: Option<u32> = self.local_size.into_iter().product();
                [Some(width), items.map(|items| items / width), Some(1)]
            }
        }
    }

    pub fn extents(&self, builder: &Builder, block: Value) -> [Value; 3] {
        let size = self.local_size(builder, block);
        match self.form {
            Form::Dimensions(order) => order.map(|dimension| size[dimension]),
            Form::Linear => {
                [builder.mul(builder.mul(size[0], size[1]), size[2]), Value::i32(1), Value::i32(1)]
            }
            Form::SubGroups(_) => {
                self.known_extents().map(|extent| Value::i32(extent.unwrap_or(1)))
            }
        }
    }

    fn local_size(&self, builder: &Builder, block: Value) -> [Value; 3] {
        [0, 1, 2].map(|dimension| match self.local_size[dimension] {
            Some(size) => Value::i32(size),
            None => read_block(builder, block, size_offset(dimension), Type::i32()),
        })
    }

    /// Expresses local ids through the column, the row and the plane.
    fn apply(&self, module: &Module, function: Value, is_flat: bool) {
        let builder = Builder::at_start(function.entry());
        let extents = self.known_extents();
        let axis_ids = [0, 1, 2].map(|axis| {
            let id = Parameter::ITEM[axis].call(module, &builder);
            let end = if is_flat {
                1 << 31
            } else {
                extents[axis].unwrap_or(ferrule_binary::abi::MAX_GROUP_SIZE)
            };
            id.set_result_range(32, end.into());
            id
        });
        let mut ids = axis_ids;
        match self.form {
            Form::Dimensions(order) => (0..3).for_each(|axis| ids[order[axis]] = axis_ids[axis]),
            Form::Linear => {
                let size = self.local_size(&builder, function.param(0));
                let row = builder.udiv(axis_ids[0], size[0]);
                ids = [
                    builder.urem(axis_ids[0], size[0]),
                    builder.urem(row, size[1]),
                    builder.udiv(row, size[1]),
                ];
            }
            Form::SubGroups(width) => {
                let (size, width) =
                    (self.local_size(&builder, function.param(0)), Value::i32(width));
                let across = builder.udiv(size[0], width);
                let first = builder.mul_nsw(builder.urem(axis_ids[1], across), width);
                let row = builder.udiv(axis_ids[1], across);
                ids = [
                    builder.add_nsw(first, axis_ids[0]),
                    builder.urem(row, size[1]),
                    builder.udiv(row, size[1]),
                ];
            }
        }
        for (name, id) in primitive::LOCAL_ID.into_iter().zip(ids) {
            module.calls_to(name).into_iter().for_each(|call| call.replace(id));
        }
    }
}

pub fn size_offset(dimension: usize) -> u32 {
    (offset_of!(LaunchHeader, local_size) + 4 * dimension) as u32
}
