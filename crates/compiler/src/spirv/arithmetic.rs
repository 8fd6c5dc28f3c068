//! Arithmetic, bit operations, comparisons and logic.

use anyhow::{Result, ensure};
use rspirv::spirv::{Decoration, Op};

use super::Reader;
use super::builtin::{Sign, number};
use super::instruction::Instruction;
use super::types::{is_booleans, is_floats, is_integers};
use crate::llvm::FloatPredicate::{self, *};
use crate::llvm::IntPredicate::{self, *};
use crate::llvm::Opcode::{self, *};
use crate::llvm::{Type, Value};

type TypeTest = fn(Type) -> bool;

/// The operations that are one IR instruction, with the operands that each takes.
fn plain_binary(op: Op) -> Option<(Opcode, TypeTest)> {
    Some(match op {
        Op::IAdd => (LLVMAdd, is_integers),
        Op::ISub => (LLVMSub, is_integers),
        Op::IMul => (LLVMMul, is_integers),
        Op::UDiv => (LLVMUDiv, is_integers),
        Op::SDiv => (LLVMSDiv, is_integers),
        Op::UMod => (LLVMURem, is_integers),
        Op::SRem => (LLVMSRem, is_integers),
        Op::BitwiseAnd => (LLVMAnd, is_integers),
        Op::BitwiseOr => (LLVMOr, is_integers),
        Op::BitwiseXor => (LLVMXor, is_integers),
        Op::FAdd => (LLVMFAdd, is_floats),
        Op::FSub => (LLVMFSub, is_floats),
        Op::FMul => (LLVMFMul, is_floats),
        Op::FDiv => (LLVMFDiv, is_floats),
        Op::LogicalAnd => (LLVMAnd, is_booleans),
        Op::LogicalOr => (LLVMOr, is_booleans),
        _ => return None,
    })
}

fn int_predicate(op: Op) -> Option<IntPredicate> {
    Some(match op {
        Op::IEqual | Op::LogicalEqual => LLVMIntEQ,
        Op::INotEqual | Op::LogicalNotEqual => LLVMIntNE,
        Op::UGreaterThan => LLVMIntUGT,
        Op::SGreaterThan => LLVMIntSGT,
        Op::UGreaterThanEqual => LLVMIntUGE,
        Op::SGreaterThanEqual => LLVMIntSGE,
        Op::ULessThan => LLVMIntULT,
        Op::SLessThan => LLVMIntSLT,
        Op::ULessThanEqual => LLVMIntULE,
        Op::SLessThanEqual => LLVMIntSLE,
        _ => return None,
    })
}

fn float_predicate(op: Op) -> Option<FloatPredicate> {
    Some(match op {
        Op::FOrdEqual => LLVMRealOEQ,
        Op::FUnordEqual => LLVMRealUEQ,
        Op::FOrdNotEqual | Op::LessOrGreater => LLVMRealONE,
        Op::FUnordNotEqual => LLVMRealUNE,
        Op::FOrdLessThan => LLVMRealOLT,
        Op::FUnordLessThan => LLVMRealULT,
        Op::FOrdGreaterThan => LLVMRealOGT,
        Op::FUnordGreaterThan => LLVMRealUGT,
        Op::FOrdLessThanEqual => LLVMRealOLE,
        Op::FUnordLessThanEqual => LLVMRealULE,
        Op::FOrdGreaterThanEqual => LLVMRealOGE,
        Op::FUnordGreaterThanEqual => LLVMRealUGE,
        Op::Ordered => LLVMRealORD,
        Op::Unordered => LLVMRealUNO,
        _ => return None,
    })
}

impl Reader<'_> {
    pub(super) fn arithmetic(&mut self, instruction: &Instruction) -> Result<Option<Value>> {
        let op = instruction.op;
        if let Some((opcode, test)) = plain_binary(op) {
            let (a, b) = self.pair(instruction, test)?;
            return Ok(Some(self.binary(instruction, opcode, a, b)));
        }
        if let Some(predicate) = int_predicate(op) {
            let (a, b) = self.pair(instruction, |ty| ty.scalar().is_int())?;
            return Ok(Some(self.builder.icmp(predicate, a, b)));
        }
        if let Some(predicate) = float_predicate(op) {
            let (a, b) = self.pair(instruction, is_floats)?;
            return Ok(Some(self.builder.fcmp(predicate, a, b)));
        }
        Ok(Some(match op {
            Op::SNegate => {
                let a = self.value_if(instruction, 0, is_integers)?;
                self.binary(instruction, LLVMSub, a.ty().zero(), a)
            }
            Op::FNegate => {
                let a = self.value_if(instruction, 0, is_floats)?;
                self.builder.fneg(a)
            }
            Op::Not | Op::LogicalNot => {
                let a = self.value_if(instruction, 0, |ty| ty.scalar().is_int())?;
                self.builder.not(a)
            }
            Op::ShiftLeftLogical => self.shift(instruction, LLVMShl)?,
            Op::ShiftRightLogical => self.shift(instruction, LLVMLShr)?,
            Op::ShiftRightArithmetic => self.shift(instruction, LLVMAShr)?,
            Op::SMod => self.signed_modulo(instruction)?,
            Op::FRem | Op::FMod => self.float_modulo(instruction)?,
            Op::VectorTimesScalar => {
                let a = self.value_if(instruction, 0, |ty| ty.is_vector() && is_floats(ty))?;
                let b = self.value_of(instruction, 1, a.ty().scalar())?;
                self.builder.fmul(a, self.builder.splat(b, a.ty().lanes()))
            }
            Op::Dot => self.float_dot(instruction)?,
            Op::SDot | Op::UDot | Op::SUDot | Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat => {
                self.integer_dot(instruction)?
            }
            Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended | Op::SMulExtended => {
                self.extended_precision(instruction)?
            }
            Op::Any | Op::All => {
                let a =
                    self.value_if(instruction, 0, |ty| ty.is_vector() && ty.scalar().is_int())?;
                // Clang 22 passes the integers of OpenCL C's `any` and `all`, whose top bits count.
                let a = self.builder.icmp(LLVMIntSLT, a, a.ty().zero());
                self.fold_lanes(a, if op == Op::Any { LLVMOr } else { LLVMAnd })
            }
            Op::Select => self.select(instruction)?,
            Op::IsNan => self.same_name(instruction, "isnan")?,
            Op::IsInf => self.same_name(instruction, "isinf")?,
            Op::IsFinite => self.same_name(instruction, "isfinite")?,
            Op::IsNormal => self.same_name(instruction, "isnormal")?,
            Op::SignBitSet => self.same_name(instruction, "signbit")?,
            Op::BitReverse => self.same_name(instruction, "bit_reverse")?,
            Op::BitCount => {
                let (a, ty) = (self.value(instruction, 0)?, self.result_type(instruction)?);
                ensure!(
                    is_integers(ty) && ty.lanes() == a.ty().lanes(),
                    "its result type is wrong"
                );
                let count = self.builtin("popcount", &[number(a, Sign::Unsigned)?], a.ty())?;
                self.builder.resize_unsigned(count, ty)
            }
            Op::BitFieldInsert => self.bit_field(instruction, "bitfield_insert", 2)?,
            Op::BitFieldSExtract => self.bit_field(instruction, "bitfield_extract_signed", 1)?,
            Op::BitFieldUExtract => self.bit_field(instruction, "bitfield_extract_unsigned", 1)?,
            _ => return Ok(None),
        }))
    }

    /// The first two operands, which have one type.
    fn pair(&mut self, instruction: &Instruction, test: TypeTest) -> Result<(Value, Value)> {
        let a = self.value_if(instruction, 0, test)?;
        Ok((a, self.value_of(instruction, 1, a.ty())?))
    }

    fn binary(&self, instruction: &Instruction, opcode: Opcode, a: Value, b: Value) -> Value {
        let result = self.builder.binary(opcode, a, b);
        if result.is(opcode) && matches!(opcode, LLVMAdd | LLVMSub | LLVMMul | LLVMShl) {
            let has = |decoration| self.notes.has(instruction.id, decoration);
            result.set_no_wrap(has(Decoration::NoSignedWrap), has(Decoration::NoUnsignedWrap));
        }
        result
    }

    /// The count wraps as in OpenCL C, where IR would give poison.
    fn shift(&mut self, instruction: &Instruction, opcode: Opcode) -> Result<Value> {
        let a = self.value_if(instruction, 0, is_integers)?;
        let ty = a.ty();
        let count = self.value_if(instruction, 1, |b| is_integers(b) && b.lanes() == ty.lanes())?;
        let mask = ty.const_int(i64::from(ty.scalar().bits()) - 1);
        let count = self.builder.and(self.builder.resize_unsigned(count, ty), mask);
        Ok(self.binary(instruction, opcode, a, count))
    }

    /// A remainder with the sign of the divisor.
    fn signed_modulo(&mut self, instruction: &Instruction) -> Result<Value> {
        let (a, b) = self.pair(instruction, is_integers)?;
        let (builder, zero) = (&self.builder, a.ty().zero());
        let rest = builder.binary(LLVMSRem, a, b);
        let signs_differ = builder.icmp(LLVMIntSLT, builder.xor(rest, b), zero);
        let is_wrong = builder.and(signs_differ, builder.icmp(LLVMIntNE, rest, zero));
        Ok(builder.select(is_wrong, builder.add(rest, b), rest))
    }

    fn float_modulo(&mut self, instruction: &Instruction) -> Result<Value> {
        let (a, b) = self.pair(instruction, is_floats)?;
        let rest = self.same_name(instruction, "fmod")?;
        ensure!(rest.ty() == a.ty(), "its result type is wrong");
        if instruction.op == Op::FRem {
            return Ok(rest);
        }
        let with_sign = [number(rest, Sign::Signed)?, number(b, Sign::Signed)?];
        let with_sign = self.builtin("copysign", &with_sign, a.ty())?;
        let is_wrong = self.builder.fcmp(LLVMRealONE, rest, with_sign);
        Ok(self.builder.select(is_wrong, self.builder.fadd(rest, b), with_sign))
    }

    fn fold_lanes(&self, vector: Value, opcode: Opcode) -> Value {
        let lane = |index| self.builder.extract_element(vector, Value::i32(index));
        (1..vector.ty().lanes())
            .fold(lane(0), |sum, index| self.builder.binary(opcode, sum, lane(index)))
    }

    fn float_dot(&mut self, instruction: &Instruction) -> Result<Value> {
        let (a, b) = self.pair(instruction, |ty| ty.is_vector() && is_floats(ty))?;
        match a.ty().lanes() {
            ..=4 => self.same_name(instruction, "dot"),
            _ => Ok(self.fold_lanes(self.builder.fmul(a, b), LLVMFAdd)),
        }
    }

    fn integer_dot(&mut self, instruction: &Instruction) -> Result<Value> {
        let (a, b) =
            self.pair(instruction, |ty| ty == Type::i32() || ty.is_vector() && is_integers(ty))?;
        let (op, ty) = (instruction.op, self.result_type(instruction)?);
        ensure!(ty.is_int() && is_integers(ty), "its result type is no integer");
        let is_unsigned = matches!(op, Op::UDot | Op::UDotAccSat);
        let widen = |value: Value, signed| {
            let packed = Type::i8().vector(4);
            let vector =
                if value.ty().is_vector() { value } else { self.builder.bitcast(value, packed) };
            let wide = vector.ty().with_scalar(ty);
            if signed {
                self.builder.resize_signed(vector, wide)
            } else {
                self.builder.resize_unsigned(vector, wide)
            }
        };
        let (a, b) = (widen(a, !is_unsigned), widen(b, matches!(op, Op::SDot | Op::SDotAccSat)));
        let sum = self.fold_lanes(self.builder.mul(a, b), LLVMAdd);
        if matches!(op, Op::SDot | Op::UDot | Op::SUDot) {
            return Ok(sum);
        }
        let sign = if is_unsigned { Sign::Unsigned } else { Sign::Signed };
        let start = self.value_of(instruction, 2, ty)?;
        self.builtin("add_sat", &[number(sum, sign)?, number(start, sign)?], ty)
    }

    /// The operations whose result is a struct of a low and a high part.
    fn extended_precision(&mut self, instruction: &Instruction) -> Result<Value> {
        let (a, b) = self.pair(instruction, is_integers)?;
        let (builder, ty) = (&self.builder, a.ty());
        let below = |a, b| builder.resize_unsigned(builder.icmp(LLVMIntULT, a, b), ty);
        let high_product = |sign| self.builtin("mul_hi", &[number(a, sign)?, number(b, sign)?], ty);
        let (low, high) = match instruction.op {
            Op::IAddCarry => (builder.add(a, b), below(builder.not(a), b)),
            Op::ISubBorrow => (builder.sub(a, b), below(a, b)),
            Op::UMulExtended => (builder.mul(a, b), high_product(Sign::Unsigned)?),
            _ => (builder.mul(a, b), high_product(Sign::Signed)?),
        };
        let both = Type::structure(&[ty; 2], false).poison();
        Ok(builder.insert_value(builder.insert_value(both, low, 0), high, 1))
    }

    fn select(&mut self, instruction: &Instruction) -> Result<Value> {
        let yes = self.value(instruction, 1)?;
        let no = self.value_of(instruction, 2, yes.ty())?;
        let fits = |ty| ty == Type::i1() || ty == yes.ty().with_scalar(Type::i1());
        let condition = self.value_if(instruction, 0, fits)?;
        Ok(self.builder.select(condition, yes, no))
    }

    /// `values` operands, then an offset and a count.
    fn bit_field(&mut self, instruction: &Instruction, name: &str, values: usize) -> Result<Value> {
        let mut args = Vec::new();
        for index in 0..values + 2 {
            let value = match index < values {
                true => self.value(instruction, index)?,
                false => self.integer(instruction, index, Type::i32())?,
            };
            args.push(number(value, Sign::Unsigned)?);
        }
        self.builtin(name, &args, self.result_type(instruction)?)
    }

    /// A built-in that takes the instruction's operands as they are.
    fn same_name(&mut self, instruction: &Instruction, name: &str) -> Result<Value> {
        let args = self.arguments(instruction, 0.., Sign::Signed)?;
        self.builtin(name, &args, self.result_type(instruction)?)
    }
}
