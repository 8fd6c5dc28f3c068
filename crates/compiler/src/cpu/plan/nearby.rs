//! Finds loads whose lanes have no stride but probably lie close together, as those of `row[x / 3]`
//! and `row[(int)(x * scale)]` do. A few registers then hold all of them, and a permute replaces the
//! gather.
//!
//! The *slope* of a value is an estimate of how much it changes from one lane to the next. It is only
//! a guess, which the emitted code tests.
//!
//! Needs: uniformity. Visits a bounded number of instructions for each load.

use std::cell::Cell;

use super::fields::Fields;
use super::tables::Table;
use super::vector::VectorPlan;
use crate::cpu::tuning::access::{NEARBY_REGISTERS, UNKNOWN_SCALE};
use crate::cpu::tuning::build_time::MAX_SLOPE_VISITS;
use crate::llvm::{Opcode, Value};

/// The bytes, from the lowest lane on, in which all lanes probably lie.
pub fn window(pointer: Value, fields: Fields, region: &VectorPlan) -> Option<Table> {
    let slope = Slopes { region, visits_left: Cell::new(MAX_SLOPE_VISITS) }.of(pointer)?;
    let bytes = NEARBY_REGISTERS * region.isa.vector_bytes;
    let span = slope * (region.isa.native_width() - 1) as f32 + fields.size as f32;
    (span <= bytes as f32).then_some(Table { first: 0, bytes })
}

struct Slopes<'a> {
    region: &'a VectorPlan,
    visits_left: Cell<u32>,
}

impl Slopes<'_> {
    /// `None` for a value that jumps. The slope is infinite if only the launch knows a factor in it.
    fn of(&self, value: Value) -> Option<f32> {
        use Opcode::*;
        if let Some(stride) = self.region.uniformity.shape(value).lanes.guess() {
            return Some(stride.unsigned_abs() as f32);
        }
        self.visits_left.set(self.visits_left.get().checked_sub(1)?);
        let operand = |index| self.of(value.operand(index));
        let rounded = |slope: f32| if slope.is_finite() { slope } else { UNKNOWN_SCALE };
        let power = || value.operand(1).as_uint().map(|shift| (shift as f32).exp2());
        let steepest = |values: &mut dyn Iterator<Item = Value>| {
            values.map(|it| self.of(it)).try_fold(0f32, |most, slope| Some(most.max(slope?)))
        };
        match value.opcode()? {
            LLVMAdd | LLVMFAdd | LLVMSub | LLVMFSub | LLVMOr => Some(operand(0)? + operand(1)?),
            LLVMMul | LLVMFMul => self.product(value.operand(0), value.operand(1)),
            LLVMShl => scaled(operand(0)?, operand(1)?, power()),
            LLVMFDiv => scaled(operand(0)?, operand(1)?, size(value.operand(1)).map(f32::recip)),
            LLVMUDiv | LLVMSDiv => {
                scaled(operand(0)?, operand(1)?, size(value.operand(1)).map(f32::recip))
                    .map(rounded)
            }
            LLVMLShr | LLVMAShr => {
                scaled(operand(0)?, operand(1)?, power().map(f32::recip)).map(rounded)
            }
            LLVMFPToSI | LLVMFPToUI => operand(0).map(rounded),
            LLVMGetElementPtr => {
                let mut terms = value.gep_terms(self.region.premises.layout).1.into_iter();
                terms.try_fold(operand(0)?, |sum, (index, scale)| {
                    Some(sum + self.of(index)? * scale.unsigned_abs() as f32)
                })
            }
            LLVMCall if value.intrinsic()? == "fma" => {
                Some(self.product(value.operand(0), value.operand(1))? + operand(2)?)
            }
            // Clamping, rounding and taking the size make nothing steeper.
            LLVMCall => steepest(&mut value.args()),
            LLVMSelect => steepest(&mut value.operands().skip(1)),
            LLVMAnd | LLVMFreeze | LLVMFNeg => steepest(&mut value.operands()),
            _ => value.is_cast().then(|| operand(0)).flatten(),
        }
    }

    fn product(&self, left: Value, right: Value) -> Option<f32> {
        let (left_slope, right_slope) = (self.of(left)?, self.of(right)?);
        scaled(left_slope, right_slope, size(right))
            .or_else(|| scaled(right_slope, left_slope, size(left)))
    }
}

/// The slope after a factor, which must be the same in all lanes and is a constant if it has a `size`.
fn scaled(slope: f32, factor_slope: f32, size: Option<f32>) -> Option<f32> {
    let product = || if slope == 0.0 { 0.0 } else { slope * size.unwrap_or(f32::INFINITY) };
    (factor_slope == 0.0).then(product)
}

fn size(constant: Value) -> Option<f32> {
    constant.as_int().map(|it| it as f64).or_else(|| constant.as_float()).map(|it| it.abs() as f32)
}
