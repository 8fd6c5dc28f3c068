//! Conversions between numbers, and between pointers.

use anyhow::{Context as _, Result, ensure};
use rspirv::spirv::{Decoration, Op};

use super::Reader;
use super::builtin::{Sign, number, pointer_to};
use super::instruction::Instruction;
use super::types::{is_floats, is_integers, is_numbers};
use crate::library::mangling::{self, Scalar};
use crate::llvm::{Opcode, Type, Value};
use crate::spir::{self, number_type_name};

/// The `CLK_*_MEM_FENCE` bits, shifted by this, are those of SPIR-V's memory semantics.
const FENCE_SHIFT: u32 = 8;

/// The suffix of a built-in for an `FPRoundingMode`.
pub fn rounding_suffix(mode: u32) -> Result<&'static str> {
    ["_rte", "_rtz", "_rtp", "_rtn"]
        .get(mode as usize)
        .copied()
        .context("its rounding mode is unknown")
}

/// A side of a conversion: integers of a sign, or else floats.
type Side = Option<Sign>;

impl Reader<'_> {
    pub(super) fn convert(&mut self, instruction: &Instruction) -> Result<Option<Value>> {
        let (signed, unsigned, float) = (Some(Sign::Signed), Some(Sign::Unsigned), None);
        Ok(Some(match instruction.op {
            Op::ConvertFToU => self.convert_number(instruction, float, unsigned)?,
            Op::ConvertFToS => self.convert_number(instruction, float, signed)?,
            Op::ConvertSToF => self.convert_number(instruction, signed, float)?,
            Op::ConvertUToF => self.convert_number(instruction, unsigned, float)?,
            Op::UConvert => self.convert_number(instruction, unsigned, unsigned)?,
            Op::SConvert => self.convert_number(instruction, signed, signed)?,
            Op::FConvert => self.convert_number(instruction, float, float)?,
            Op::SatConvertSToU => self.convert_number(instruction, signed, unsigned)?,
            Op::SatConvertUToS => self.convert_number(instruction, unsigned, signed)?,
            Op::ConvertPtrToU | Op::PtrCastToGeneric | Op::GenericCastToPtr => {
                let (pointer, ty) =
                    (self.value_if(instruction, 0, Type::is_ptr)?, self.result_type(instruction)?);
                ensure!(ty.is_ptr() || ty.is_int(), "its result type is wrong");
                self.builder.pointer_cast(pointer, ty)
            }
            Op::ConvertUToPtr => {
                let (address, ty) =
                    (self.integer(instruction, 0, Type::i64())?, self.result_type(instruction)?);
                ensure!(ty.is_ptr(), "its result type is no pointer");
                self.builder.cast(Opcode::LLVMIntToPtr, address, ty)
            }
            Op::GenericCastToPtrExplicit => {
                let pointer = self.value_of(instruction, 0, Type::ptr(spir::GENERIC))?;
                let ty = self.result_type(instruction)?;
                let names = [
                    ("__to_global", spir::GLOBAL),
                    ("__to_local", spir::LOCAL),
                    ("__to_private", spir::PRIVATE),
                ];
                let name = names.into_iter().find(|&(_, space)| ty == Type::ptr(space));
                self.library_call(name.context("its result type is wrong")?.0, &[pointer], ty)?
            }
            Op::GenericPtrMemSemantics => {
                let value = self.value_of(instruction, 0, Type::ptr(spir::GENERIC))?;
                let pointer = pointer_to(value, mangling::Type::Scalar(Scalar::Void));
                let fence = self.builtin("get_fence", &[pointer], Type::i32())?;
                self.builder.shl(fence, Value::i32(FENCE_SHIFT))
            }
            Op::ConvertFToBF16INTEL | Op::ConvertBF16ToFINTEL => {
                let ty = self.result_type(instruction)?;
                let n = if ty.is_vector() { ty.lanes().to_string() } else { String::new() };
                let name = match instruction.op {
                    Op::ConvertFToBF16INTEL => format!("intel_convert_bfloat16{n}_as_ushort{n}"),
                    _ => format!("intel_convert_as_bfloat16{n}_float{n}"),
                };
                let source = self.argument(instruction, 0, Sign::Unsigned)?;
                self.builtin(&name, &[source], ty)?
            }
            Op::Bitcast => self.bitcast(instruction)?,
            _ => return Ok(None),
        }))
    }

    fn convert_number(&mut self, instruction: &Instruction, from: Side, to: Side) -> Result<Value> {
        let suits = |side: Side, ty| if side.is_some() { is_integers(ty) } else { is_floats(ty) };
        let ty = self.result_type(instruction)?;
        ensure!(suits(to, ty), "its result type is wrong");
        let value = self
            .value_if(instruction, 0, |found| suits(from, found) && found.lanes() == ty.lanes())?;

        let changes_sign = from.zip(to).is_some_and(|(from, to)| from != to);
        let saturates =
            changes_sign || self.notes.has(instruction.id, Decoration::SaturatedConversion);
        let rounding = self.notes.number(instruction.id, Decoration::FPRoundingMode);
        if saturates || rounding.is_some() {
            let name = format!(
                "convert_{}{}{}",
                number_type_name(ty, to != Some(Sign::Unsigned)),
                if saturates { "_sat" } else { "" },
                rounding.map_or(Ok(""), rounding_suffix)?
            );
            return self.builtin(&name, &[number(value, from.unwrap_or(Sign::Signed))?], ty);
        }
        let narrows = ty.scalar().bits() < value.ty().scalar().bits();
        let opcode = match (from, to) {
            (None, None) if narrows => Opcode::LLVMFPTrunc,
            (None, None) => Opcode::LLVMFPExt,
            (None, Some(Sign::Signed)) => Opcode::LLVMFPToSI,
            (None, Some(Sign::Unsigned)) => Opcode::LLVMFPToUI,
            (Some(Sign::Signed), None) => Opcode::LLVMSIToFP,
            (Some(Sign::Unsigned), None) => Opcode::LLVMUIToFP,
            _ if narrows => Opcode::LLVMTrunc,
            (Some(Sign::Signed), _) => Opcode::LLVMSExt,
            (Some(Sign::Unsigned), _) => Opcode::LLVMZExt,
        };
        Ok(self.builder.cast(opcode, value, ty))
    }

    fn bitcast(&mut self, instruction: &Instruction) -> Result<Value> {
        let bits =
            |ty: Type| (ty.is_ptr() || is_numbers(ty)).then(|| ty.scalar().bits() * ty.lanes());
        let ty = self.result_type(instruction)?;
        let value = self.value_if(instruction, 0, |from| {
            from == ty || bits(from).is_some() && bits(from) == bits(ty)
        })?;
        let builder = &self.builder;
        Ok(match (value.ty().is_ptr(), ty.is_ptr()) {
            (true, true) => builder.pointer_cast(value, ty),
            (true, false) => builder.bitcast(builder.pointer_cast(value, Type::i64()), ty),
            (false, true) => {
                builder.cast(Opcode::LLVMIntToPtr, builder.bitcast(value, Type::i64()), ty)
            }
            (false, false) => builder.bitcast(value, ty),
        })
    }
}
