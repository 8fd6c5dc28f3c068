//! Operators and built-in functions. Where one is printed by name, that is its name in snake case.

/// Works lane by lane, on operands of one type. C would promote scalar chars and shorts, so
/// operators get none.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Math {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    Negate,
    Complement,
    Min,
    Max,
    Clamp,
    AbsDiff,
    AddSat,
    SubSat,
    MadSat,
    Hadd,
    Rhadd,
    MulHi,
    Rotate,
    Clz,
    Ctz,
    Popcount,
    Bitselect,
    Fabs,
    Floor,
    Ceil,
    Trunc,
    Rint,
    Round,
    Sqrt,
    Fma,
    Fmin,
    Fmax,
    Copysign,
}

impl Math {
    pub fn arity(self) -> usize {
        use Math::*;
        match self {
            Negate | Complement | Clz | Ctz | Popcount => 1,
            Fabs | Floor | Ceil | Trunc | Rint | Round | Sqrt => 1,
            Clamp | MadSat | Bitselect | Fma => 3,
            _ => 2,
        }
    }

    pub fn symbol(self) -> Option<&'static str> {
        use Math::*;
        Some(match self {
            Add => "+",
            Subtract | Negate => "-",
            Multiply => "*",
            Divide => "/",
            Remainder => "%",
            And => "&",
            Or => "|",
            Xor => "^",
            ShiftLeft => "<<",
            ShiftRight => ">>",
            Complement => "~",
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Relation {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

/// A work-item function, less its `get_`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Query {
    GlobalId,
    GlobalSize,
    GlobalOffset,
    LocalId,
    LocalSize,
    EnqueuedLocalSize,
    GroupId,
    NumGroups,
    GlobalLinearId,
    LocalLinearId,
    SubGroupId,
    SubGroupLocalId,
    SubGroupSize,
    NumSubGroups,
}

impl Query {
    pub fn is_of_sub_groups(self) -> bool {
        use Query::*;
        matches!(self, SubGroupId | SubGroupLocalId | SubGroupSize | NumSubGroups)
    }

    pub fn has_axis(self) -> bool {
        !self.is_of_sub_groups() && !matches!(self, Query::GlobalLinearId | Query::LocalLinearId)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Atomic {
    Add,
    Sub,
    Min,
    Max,
    And,
    Or,
    Xor,
    Xchg,
    Cmpxchg,
}

/// Who takes part in a barrier or a collective function.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Team {
    WorkGroup,
    SubGroup,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Collective {
    Barrier { fences_local: bool, fences_global: bool },
    Reduce(Math),
    ScanInclusive(Math),
    ScanExclusive(Math),
    Any,
    All,
    Broadcast,
    Shuffle,
}
