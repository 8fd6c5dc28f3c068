//! Variables, loads, stores and address arithmetic.

use anyhow::{Context as _, Result, bail, ensure};
use rspirv::spirv::{MemoryAccess, Op};

use super::Reader;
use super::instruction::Instruction;
use super::types::Shape;
use crate::llvm::{IntPredicate, Opcode, Type, Value};

impl Reader<'_> {
    pub(super) fn memory(&mut self, instruction: &Instruction) -> Result<Option<Value>> {
        Ok(Some(match instruction.op {
            Op::Variable => {
                let ty = self.types.sized(self.types.pointee(instruction.ty)?)?;
                let variable =
                    self.builder.variable(ty).with_align(self.alignment(instruction.id, ty)?);
                if instruction.operands.len() > 1 {
                    let initial = self.value_of(instruction, 1, ty)?;
                    self.builder.store(initial, variable);
                }
                variable
            }
            Op::Load => {
                let ty = self.result_type(instruction)?;
                let pointer = self.value_if(instruction, 0, Type::is_ptr)?;
                self.qualify(self.builder.load(ty, pointer), ty, instruction, 1)?
            }
            Op::Store => {
                let pointer = self.value_if(instruction, 0, Type::is_ptr)?;
                let value = self.value(instruction, 1)?;
                self.qualify(self.builder.store(value, pointer), value.ty(), instruction, 2)?
            }
            Op::CopyMemory | Op::CopyMemorySized => self.copy_memory(instruction)?,
            Op::AccessChain
            | Op::InBoundsAccessChain
            | Op::PtrAccessChain
            | Op::InBoundsPtrAccessChain => self.access_chain(instruction)?,
            Op::PtrEqual | Op::PtrNotEqual | Op::PtrDiff => self.compare_pointers(instruction)?,
            Op::SizeOf => {
                let size = self.pointee_size(instruction)?;
                let ty = self.result_type(instruction)?;
                ensure!(ty.is_int(), "its result type is no integer");
                ty.const_int(size as i64)
            }
            _ => return Ok(None),
        }))
    }

    /// Applies the memory operands, which begin at `index`, to a load or a store of a `ty`.
    fn qualify(
        &mut self,
        access: Value,
        ty: Type,
        instruction: &Instruction,
        index: usize,
    ) -> Result<Value> {
        let natural =
            if self.operand(instruction, 0)?.is_packed { 1 } else { self.types.layout.align(ty) };
        let (is_volatile, align, _) = memory_operands(instruction.rest(index))?;
        access.set_volatile(is_volatile);
        Ok(access.with_align(align.unwrap_or(natural)))
    }

    fn copy_memory(&mut self, instruction: &Instruction) -> Result<Value> {
        let to = self.value_if(instruction, 0, Type::is_ptr)?;
        let from = self.value_if(instruction, 1, Type::is_ptr)?;
        let (bytes, rest) = match instruction.op {
            Op::CopyMemory => {
                (Value::i64(self.pointee_size(instruction)? as i64), instruction.rest(2))
            }
            _ => (self.integer(instruction, 2, Type::i64())?, instruction.rest(3)),
        };
        let (_, to_align, rest) = memory_operands(rest)?;
        let from_align = if rest.is_empty() { to_align } else { memory_operands(rest)?.1 };
        Ok(self.builder.memcpy(to, from, bytes, to_align.min(from_align).unwrap_or(1)))
    }

    /// Of the first operand.
    fn pointee_size(&mut self, instruction: &Instruction) -> Result<u64> {
        let pointer = self.operand(instruction, 0)?.ty;
        Ok(self.types.layout.size(self.types.sized(self.types.pointee(pointer)?)?))
    }

    fn access_chain(&mut self, instruction: &Instruction) -> Result<Value> {
        let base = self.operand(instruction, 0)?;
        let mut current = self.types.pointee(base.ty)?;
        let start = self.types.sized(current)?;
        let mut indices = Vec::new();
        if matches!(instruction.op, Op::AccessChain | Op::InBoundsAccessChain) {
            indices.push(Value::i64(0));
        }
        for place in 1..instruction.operands.len() {
            let index = self.value_if(instruction, place, Type::is_int)?;
            let index = self.builder.resize_signed(index, Type::i64());
            match self.types.shape(current)? {
                _ if indices.is_empty() => indices.push(index),
                Shape::Sequence(element, _) => {
                    current = element;
                    indices.push(index);
                }
                Shape::Struct { .. } => {
                    let member = index.as_uint().context("a member's index is not constant")?;
                    current = self.types.part(current, member)?;
                    indices.push(Value::i32(member as u32));
                }
                _ => bail!("it has too many indices"),
            }
        }
        Ok(match instruction.op {
            Op::AccessChain | Op::PtrAccessChain => self.builder.gep(start, base.value, &indices),
            _ => self.builder.gep_in_bounds(start, base.value, &indices),
        })
    }

    /// Whether the result of an instruction is a pointer that may have lost its alignment.
    pub(super) fn leads_into_packed(&mut self, instruction: &Instruction) -> bool {
        use Op::*;
        let is_chain = matches!(
            instruction.op,
            AccessChain | InBoundsAccessChain | PtrAccessChain | InBoundsPtrAccessChain
        );
        let derives = is_chain || matches!(instruction.op, Bitcast | CopyObject | PtrCastToGeneric);
        derives
            && self.operand(instruction, 0).is_ok_and(|base| {
                let pointee = self.types.pointee(base.ty);
                base.is_packed || pointee.is_ok_and(|pointee| self.types.holds_packed(pointee))
            })
    }

    fn compare_pointers(&mut self, instruction: &Instruction) -> Result<Value> {
        let a = self.value_if(instruction, 0, Type::is_ptr)?;
        let b = self.value_of(instruction, 1, a.ty())?;
        match instruction.op {
            Op::PtrEqual => return Ok(self.builder.icmp(IntPredicate::LLVMIntEQ, a, b)),
            Op::PtrNotEqual => return Ok(self.builder.icmp(IntPredicate::LLVMIntNE, a, b)),
            _ => {}
        }
        let (size, ty) = (self.pointee_size(instruction)?.max(1), self.result_type(instruction)?);
        ensure!(ty.is_int(), "its result type is no integer");
        let [a, b] = [a, b].map(|pointer| self.builder.pointer_cast(pointer, Type::i64()));
        let count =
            self.builder.binary(Opcode::LLVMSDiv, self.builder.sub(a, b), Value::i64(size as i64));
        Ok(self.builder.resize_signed(count, ty))
    }
}

/// Whether an access is volatile, its stated alignment, and the words that follow.
fn memory_operands(words: &[u32]) -> Result<(bool, Option<u32>, &[u32])> {
    let Some((&mask, mut rest)) = words.split_first() else { return Ok((false, None, words)) };
    let mask = MemoryAccess::from_bits_retain(mask);
    let mut align = None;
    if mask.contains(MemoryAccess::ALIGNED) {
        let stated = rest.split_off_first().filter(|align| align.is_power_of_two());
        align = Some(*stated.context("its alignment is missing or no power of two")?);
    }
    let with_ids = MemoryAccess::MAKE_POINTER_AVAILABLE
        | MemoryAccess::MAKE_POINTER_VISIBLE
        | MemoryAccess::ALIAS_SCOPE_INTEL_MASK
        | MemoryAccess::NO_ALIAS_INTEL_MASK;
    let rest = rest.get((mask & with_ids).bits().count_ones() as usize..);
    Ok((mask.contains(MemoryAccess::VOLATILE), align, rest.context("an operand is missing")?))
}
