//! The `OpenCL.std` instruction set, whose names are nearly those of the built-ins.

use anyhow::{Context as _, Result, ensure};
use rspirv::spirv::OpenclStd100Op as Std;

use super::Reader;
use super::builtin::{Sign, number};
use super::convert::rounding_suffix;
use super::instruction::Instruction;
use crate::llvm::{Type, Value};
use crate::spir;

/// The index of the first operand after the set and the operation.
const FIRST: usize = 2;

impl Reader<'_> {
    pub(super) fn extended(&mut self, instruction: &Instruction) -> Result<Value> {
        ensure!(self.notes.is_opencl_set(instruction.word(0)?), "its instruction set is unknown");
        let code = instruction.word(1)?;
        let op =
            Std::from_u32(code).with_context(|| format!("OpenCL.std has no operation {code}"))?;
        self.standard(instruction, op).with_context(|| format!("{op:?}"))
    }

    fn standard(&mut self, instruction: &Instruction, op: Std) -> Result<Value> {
        let spelling = format!("{op:?}");
        let sign = match op {
            Std::nan | Std::shuffle | Std::shuffle2 => Sign::Unsigned,
            _ if spelling.starts_with("u_") => Sign::Unsigned,
            _ => Sign::Signed,
        };
        let name = match op {
            Std::printf => return self.printf(instruction),
            Std::prefetch => return self.value(instruction, FIRST),
            _ if spelling.starts_with("vload") => return self.vector_load(instruction, &spelling),
            _ if spelling.starts_with("vstore") => {
                return self.vector_store(instruction, &spelling);
            }
            Std::fclamp => "clamp",
            Std::fmax_common => "max",
            Std::fmin_common => "min",
            _ => spelling.strip_prefix("s_").or(spelling.strip_prefix("u_")).unwrap_or(&spelling),
        };
        let mut args = self.arguments(instruction, FIRST.., sign)?;
        if let (Std::s_upsample, [_, low]) = (op, &mut args[..]) {
            *low = number(low.value, Sign::Unsigned)?;
        }
        self.builtin(name, &args, self.result_type(instruction)?)
    }

    fn vector_load(&mut self, instruction: &Instruction, spelling: &str) -> Result<Value> {
        let ty = self.result_type(instruction)?;
        let offset = number(self.integer(instruction, FIRST, Type::i64())?, Sign::Unsigned)?;
        let pointer = self.argument(instruction, FIRST + 1, Sign::Signed)?;
        self.builtin(&with_width(spelling, ty), &[offset, pointer], ty)
    }

    fn vector_store(&mut self, instruction: &Instruction, spelling: &str) -> Result<Value> {
        let data = self.argument(instruction, FIRST, Sign::Signed)?;
        let offset = number(self.integer(instruction, FIRST + 1, Type::i64())?, Sign::Unsigned)?;
        let pointer = self.argument(instruction, FIRST + 2, Sign::Signed)?;
        let name = match spelling.strip_suffix("_r") {
            Some(plain) => {
                with_width(plain, data.value.ty()) + rounding_suffix(instruction.word(FIRST + 3)?)?
            }
            None => with_width(spelling, data.value.ty()),
        };
        self.builtin(&name, &[data, offset, pointer], Type::void())
    }

    /// A call as clang makes it, which the link lowers.
    fn printf(&mut self, instruction: &Instruction) -> Result<Value> {
        let signature = Type::variadic(Type::i32(), Type::ptr(spir::CONSTANT));
        let printf = self.module.declare("printf", signature);
        ensure!(printf.value_type() == signature, "the name 'printf' is taken");
        printf.set_calling_convention(spir::FUNCTION_CONVENTION);
        let mut args = vec![self.value_of(instruction, FIRST, Type::ptr(spir::CONSTANT))?];
        for index in FIRST + 1..instruction.operands.len() {
            args.push(self.value(instruction, index)?);
        }
        Ok(self.builder.call(printf, &args))
    }
}

/// Puts a vector's length in place of the `n` that ends a name.
fn with_width(spelling: &str, ty: Type) -> String {
    let name = spelling.trim_end_matches('n');
    if ty.is_vector() { format!("{name}{}", ty.lanes()) } else { name.into() }
}
