//! A guess at how long a work-item runs, from the bounds of its loops. It only ever affects speed.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Workload {
    /// Each comes before those inside it.
    pub loops: Vec<Loop>,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Loop {
    /// The index of the loop around it.
    pub outer: Option<usize>,
    /// Without those of inner loops.
    pub instructions: u32,
    /// `None` counts as one.
    pub passes: Option<Number>,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub enum Number {
    Constant(i64),
    /// A signed integer of the launch block.
    Field {
        offset: u32,
        bytes: u32,
    },
    Binary(Operator, Box<[Number; 2]>),
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    ShiftLeft,
    ShiftRight,
}

impl Workload {
    /// The instructions that one work-item runs in loops, if none of them ends early.
    pub fn instructions(&self, block: &[u8]) -> u64 {
        let (mut passes, mut total) = (Vec::<u64>::with_capacity(self.loops.len()), 0_u64);
        for each in &self.loops {
            let own = each.passes.as_ref().and_then(|number| number.value(block));
            let outer = each.outer.and_then(|outer| passes.get(outer).copied());
            let all = (own.unwrap_or(1).max(0) as u64).saturating_mul(outer.unwrap_or(1));
            passes.push(all);
            total = total.saturating_add(all.saturating_mul(each.instructions.into()));
        }
        total
    }
}

impl Number {
    fn value(&self, block: &[u8]) -> Option<i64> {
        match self {
            Self::Constant(value) => Some(*value),
            Self::Field { offset, bytes } => {
                let field = block.get(*offset as usize..)?.get(..*bytes as usize)?;
                let (&top, rest) = field.split_last()?;
                Some(
                    rest.iter()
                        .rfold((top as i8).into(), |high: i64, &low| high << 8 | i64::from(low)),
                )
            }
            Self::Binary(operator, operands) => {
                let (left, right) = (operands[0].value(block)?, operands[1].value(block)?);
                match operator {
                    Operator::Add => left.checked_add(right),
                    Operator::Subtract => left.checked_sub(right),
                    Operator::Multiply => left.checked_mul(right),
                    Operator::Divide => left.checked_div(right),
                    Operator::ShiftLeft => left.checked_shl(right.try_into().ok()?),
                    Operator::ShiftRight => left.checked_shr(right.try_into().ok()?),
                }
            }
        }
    }
}
