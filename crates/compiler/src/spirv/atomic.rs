//! Atomics, barriers and fences.

use anyhow::{Result, bail};
use rspirv::spirv::{MemorySemantics, Op, Scope};

use super::Reader;
use super::builtin::{Argument, Sign, enumerator, number, pointer_to, scalar_type, uint};
use super::instruction::Instruction;
use crate::library::mangling;
use crate::llvm::{IntPredicate, Type, Value};
use crate::spir;

/// OpenCL C's `memory_order`, `memory_scope` and `cl_mem_fence_flags`.
mod c {
    pub const RELAXED: u32 = 0;
    pub const ACQUIRE: u32 = 2;
    pub const RELEASE: u32 = 3;
    pub const ACQUIRE_RELEASE: u32 = 4;
    pub const SEQUENTIAL: u32 = 5;

    pub const WORK_GROUP: u32 = 1;
    pub const DEVICE: u32 = 2;
    pub const ALL_DEVICES: u32 = 3;

    pub const LOCAL_FENCE: u32 = 1;
    pub const GLOBAL_FENCE: u32 = 2;
    pub const IMAGE_FENCE: u32 = 4;
}

impl Reader<'_> {
    pub(super) fn atomic(&mut self, instruction: &Instruction) -> Result<Option<Value>> {
        let (name, sign) = match instruction.op {
            Op::ControlBarrier | Op::ControlBarrierWaitINTEL => {
                let name = format!("{}_barrier", self.group_name(instruction, 0)?);
                let args =
                    [self.fence_flags(instruction, 2)?, self.scope(instruction, 1, c::WORK_GROUP)?];
                return self.builtin(&name, &args, Type::void()).map(Some);
            }
            Op::MemoryBarrier => {
                let (flags, order) =
                    (self.fence_flags(instruction, 1)?, self.order(instruction, 1)?);
                let args = [flags, order, self.scope(instruction, 0, c::WORK_GROUP)?];
                return self.builtin("atomic_work_item_fence", &args, Type::void()).map(Some);
            }
            Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => {
                return self.compare_exchange(instruction).map(Some);
            }
            Op::AtomicLoad => ("load", Sign::Signed),
            Op::AtomicStore | Op::AtomicFlagClear => ("store", Sign::Signed),
            Op::AtomicExchange | Op::AtomicFlagTestAndSet => ("exchange", Sign::Signed),
            Op::AtomicIAdd | Op::AtomicIIncrement | Op::AtomicFAddEXT => {
                ("fetch_add", Sign::Signed)
            }
            Op::AtomicISub | Op::AtomicIDecrement => ("fetch_sub", Sign::Signed),
            Op::AtomicSMin | Op::AtomicFMinEXT => ("fetch_min", Sign::Signed),
            Op::AtomicSMax | Op::AtomicFMaxEXT => ("fetch_max", Sign::Signed),
            Op::AtomicUMin => ("fetch_min", Sign::Unsigned),
            Op::AtomicUMax => ("fetch_max", Sign::Unsigned),
            Op::AtomicAnd => ("fetch_and", Sign::Signed),
            Op::AtomicOr => ("fetch_or", Sign::Signed),
            Op::AtomicXor => ("fetch_xor", Sign::Signed),
            _ => return Ok(None),
        };
        self.update(instruction, name, sign).map(Some)
    }

    fn update(&mut self, instruction: &Instruction, name: &str, sign: Sign) -> Result<Value> {
        let (object, ty, scope) = self.atomic_object(instruction, sign)?;
        let operand = match instruction.op {
            Op::AtomicLoad => None,
            Op::AtomicFlagClear => Some(ty.zero()),
            Op::AtomicIIncrement | Op::AtomicIDecrement | Op::AtomicFlagTestAndSet
                if ty.is_int() =>
            {
                Some(ty.const_int(1))
            }
            _ => Some(self.value_of(instruction, 3, ty)?),
        };
        let mut args = vec![object];
        args.extend(operand.map(|value| number(value, sign)).transpose()?);
        args.extend([self.order(instruction, 2)?, scope]);
        let result = if name == "store" { Type::void() } else { ty };
        let before = self.builtin(&format!("atomic_{name}_explicit"), &args, result)?;
        Ok(match instruction.op {
            Op::AtomicFlagTestAndSet if ty.is_int() => {
                self.builder.icmp(IntPredicate::LLVMIntNE, before, ty.zero())
            }
            _ => before,
        })
    }

    fn compare_exchange(&mut self, instruction: &Instruction) -> Result<Value> {
        let (object, ty, scope) = self.atomic_object(instruction, Sign::Signed)?;
        let desired = number(self.value_of(instruction, 4, ty)?, Sign::Signed)?;
        let (expected, found) = (self.value_of(instruction, 5, ty)?, self.builder.variable(ty));
        self.builder.store(expected, found);
        let (success, failure) = (self.order(instruction, 2)?, self.order(instruction, 3)?);
        let args =
            [object, pointer_to(found, desired.ty.clone()), desired, success, failure, scope];
        self.exact_builtin("atomic_compare_exchange_strong_explicit", &args, Type::i1())?;
        Ok(self.builder.load(ty, found))
    }

    /// The first operand, the type that it points to, and the scope.
    fn atomic_object(
        &mut self,
        instruction: &Instruction,
        sign: Sign,
    ) -> Result<(Argument, Type, Argument)> {
        let pointer = self.operand(instruction, 0)?;
        let ty = self.types.ir(self.types.pointee(pointer.ty)?)?;
        let object = pointer_to(pointer.value, mangling::Type::Atomic(scalar_type(ty, sign)?));
        // Producers give OpenCL 1.x atomics the work-group's scope, though programs rely on more.
        let is_local = pointer.value.ty().address_space() == spir::LOCAL;
        let least = if is_local { c::WORK_GROUP } else { c::DEVICE };
        Ok((object, ty, self.scope(instruction, 1, least)?))
    }

    /// How the built-ins of an execution scope begin.
    pub(super) fn group_name(
        &mut self,
        instruction: &Instruction,
        index: usize,
    ) -> Result<&'static str> {
        match Scope::from_u32(self.literal(instruction.word(index)?)? as u32) {
            Some(Scope::Workgroup) => Ok("work_group"),
            Some(Scope::Subgroup) => Ok("sub_group"),
            _ => bail!("its execution scope is neither a work-group nor a sub-group"),
        }
    }

    /// A scope that is not constant counts as the widest.
    fn scope(&mut self, instruction: &Instruction, index: usize, least: u32) -> Result<Argument> {
        let given = self.value(instruction, index)?.as_uint();
        let scope = match given.and_then(|scope| Scope::from_u32(scope as u32)) {
            Some(Scope::Invocation | Scope::Subgroup | Scope::Workgroup) => least,
            Some(Scope::Device) => c::DEVICE,
            _ => c::ALL_DEVICES,
        };
        Ok(enumerator("memory_scope", scope))
    }

    /// Semantics that are not constant count as the strongest.
    fn semantics(&mut self, instruction: &Instruction, index: usize) -> Result<MemorySemantics> {
        let given = self.value(instruction, index)?.as_uint();
        Ok(given
            .map_or(MemorySemantics::all(), |bits| MemorySemantics::from_bits_retain(bits as u32)))
    }

    fn order(&mut self, instruction: &Instruction, index: usize) -> Result<Argument> {
        let semantics = self.semantics(instruction, index)?;
        let orders = [
            (MemorySemantics::SEQUENTIALLY_CONSISTENT, c::SEQUENTIAL),
            (MemorySemantics::ACQUIRE_RELEASE, c::ACQUIRE_RELEASE),
            (MemorySemantics::ACQUIRE, c::ACQUIRE),
            (MemorySemantics::RELEASE, c::RELEASE),
        ];
        let strongest = orders.into_iter().find(|order| semantics.contains(order.0));
        Ok(enumerator("memory_order", strongest.map_or(c::RELAXED, |order| order.1)))
    }

    fn fence_flags(&mut self, instruction: &Instruction, index: usize) -> Result<Argument> {
        let semantics = self.semantics(instruction, index)?;
        let fences = [
            (MemorySemantics::WORKGROUP_MEMORY, c::LOCAL_FENCE),
            (MemorySemantics::CROSS_WORKGROUP_MEMORY, c::GLOBAL_FENCE),
            (MemorySemantics::IMAGE_MEMORY, c::IMAGE_FENCE),
        ];
        Ok(uint(
            fences
                .into_iter()
                .filter(|fence| semantics.contains(fence.0))
                .map(|fence| fence.1)
                .sum(),
        ))
    }

    pub(super) fn wait_for_group(&self) -> Result<Value> {
        self.builtin("barrier", &[uint(c::LOCAL_FENCE | c::GLOBAL_FENCE)], Type::void())
    }
}
