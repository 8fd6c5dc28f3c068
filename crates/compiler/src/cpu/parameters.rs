//! The values that the loops around a region give it: its memories, and the work-item's ids.

use crate::library::{primitive, space};
use crate::llvm::{Builder, Module, Type, Value};

/// A region function's first parameters, in order. Until the kernel is cut into regions they are
/// calls to pure functions.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Parameter {
    Block,
    /// The group's local memory.
    Local,
    /// The thread's private memory: an array of `Slots` entries for each variable.
    Private,
    Slots,
    GroupX,
    GroupY,
    GroupZ,
    /// The id that lanes run along.
    Column,
    Row,
    Plane,
    /// The work-item's entry in each array of private memory.
    Slot,
    Lane,
}

impl Parameter {
    pub const ALL: [Self; 12] = {
        use Parameter::*;
        [Block, Local, Private, Slots, GroupX, GroupY, GroupZ, Column, Row, Plane, Slot, Lane]
    };
    pub const ITEM: [Self; 3] = [Self::Column, Self::Row, Self::Plane];

    pub fn function_name(self) -> &'static str {
        match self {
            Self::Block => primitive::LAUNCH,
            Self::Local => "__ferrule_local",
            Self::Private => "__ferrule_private",
            Self::Slots => "__ferrule_slots",
            Self::GroupX => primitive::GROUP_ID[0],
            Self::GroupY => primitive::GROUP_ID[1],
            Self::GroupZ => primitive::GROUP_ID[2],
            Self::Column => "__ferrule_column",
            Self::Row => "__ferrule_row",
            Self::Plane => "__ferrule_plane",
            Self::Slot => "__ferrule_slot",
            Self::Lane => primitive::LANE,
        }
    }

    pub fn ty(self) -> Type {
        match self {
            Self::Block | Self::Private => Type::ptr(space::PRIVATE),
            Self::Local => Type::ptr(space::LOCAL),
            Self::Slots | Self::Slot => Type::i64(),
            _ => Type::i32(),
        }
    }

    pub fn call(self, module: &Module, builder: &Builder) -> Value {
        let function = module.declare(self.function_name(), Type::function(self.ty(), &[]));
        function.mark_pure();
        builder.call(function, &[])
    }

    /// The parameter that an instruction asks for.
    pub fn asked_by(instruction: Value) -> Option<Self> {
        let callee = instruction.callee().filter(|_| instruction.operand_count() == 1)?.name();
        Self::ALL.into_iter().find(|it| it.function_name() == callee)
    }

    pub fn param(self, region: Value) -> Value {
        region.param(self as u32)
    }

    pub fn shape(self) -> crate::analysis::uniformity::Shape {
        use crate::analysis::uniformity::Shape;
        match self {
            Self::Column => Shape::COLUMN,
            Self::Row | Self::Plane => Shape::ROW,
            Self::Slot => Shape::LINEAR,
            Self::Lane => Shape::VARYING,
            _ => Shape::UNIFORM,
        }
    }
}
