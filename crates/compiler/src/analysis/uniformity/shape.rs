//! How a value varies between work-items.

/// Across neighbouring work-items of one row.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Lanes {
    /// Each active lane holds the first lane's value plus so much a lane, modulo the type's range.
    Stride(i64),
    /// Usually so. Memory accesses test it when they run.
    Likely(i64),
    Any,
}

impl Lanes {
    pub fn guess(self) -> Option<i64> {
        match self {
            Self::Stride(stride) | Self::Likely(stride) => Some(stride),
            Self::Any => None,
        }
    }

    pub fn as_guess(self) -> Self {
        self.guess().map_or(Self::Any, Self::Likely)
    }

    pub fn stride(self) -> Option<i64> {
        if let Self::Stride(stride) = self { Some(stride) } else { None }
    }

    /// Combines two strides; the result is certain only if both are.
    pub fn zip(self, other: Self, combine: impl FnOnce(i64, i64) -> Option<i64>) -> Self {
        let stride = self.guess().zip(other.guess()).and_then(|(a, b)| combine(a, b));
        match (stride, self, other) {
            (None, ..) => Self::Any,
            (Some(stride), Self::Stride(_), Self::Stride(_)) => Self::Stride(stride),
            (Some(stride), ..) => Self::Likely(stride),
        }
    }

    pub fn map(self, change: impl FnOnce(i64) -> Option<i64>) -> Self {
        self.zip(Self::Stride(0), |stride, _| change(stride))
    }
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Shape {
    pub lanes: Lanes,
    /// Whether rows may differ from each other.
    pub per_row: bool,
}

impl Shape {
    pub const UNIFORM: Self = Self { lanes: Lanes::Stride(0), per_row: false };
    /// The id along a row.
    pub const COLUMN: Self = Self { lanes: Lanes::Stride(1), per_row: false };
    /// The id of a row.
    pub const ROW: Self = Self { lanes: Lanes::Stride(0), per_row: true };
    /// A number that counts through all rows.
    pub const LINEAR: Self = Self { lanes: Lanes::Stride(1), per_row: true };
    pub const VARYING: Self = Self { lanes: Lanes::Any, per_row: true };

    pub fn is_uniform(self) -> bool {
        self == Self::UNIFORM
    }

    pub fn join(self, other: Self) -> Self {
        let lanes = self.lanes.zip(other.lanes, |a, b| (a == b).then_some(a));
        Self { lanes, per_row: self.per_row || other.per_row }
    }
}
