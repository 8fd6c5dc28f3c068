//! Constants, specialisation constants and program-scope variables.

use anyhow::{Result, bail, ensure};
use ferrule_binary::abi::sampler;
use rspirv::spirv::{Decoration, LinkageType, Op};

use super::instruction::{Id, Instruction, number};
use super::types::{Shape, is_numbers};
use super::{Operand, Reader};
use crate::analysis::effects::lanewise_operands;
use crate::llvm::{Linkage, Opcode, Type, Value};
use crate::spir;

impl Reader<'_> {
    pub(super) fn constant(&mut self, instruction: &Instruction) -> Result<Value> {
        let op = instruction.op;
        ensure!(op.is_constant() || op == Op::Undef, "this instruction is not supported here");
        let ty = self.result_type(instruction)?;
        let specialised = self.specialised(instruction.id);
        Ok(match (op, instruction.operands) {
            (Op::Undef, _) => ty.undef(),
            (Op::ConstantNull, _) => ty.zero(),
            (Op::ConstantTrue | Op::ConstantFalse, _) => Value::bool(op == Op::ConstantTrue),
            (Op::SpecConstantTrue | Op::SpecConstantFalse, _) => {
                Value::bool(specialised.map_or(op == Op::SpecConstantTrue, |bits| bits != 0))
            }
            (Op::Constant | Op::SpecConstant, words) if is_numbers(ty) && !ty.is_vector() => {
                ensure!(words.len() as u32 == ty.bits().div_ceil(32), "its value has a wrong size");
                let bits = specialised.filter(|_| op == Op::SpecConstant).unwrap_or(number(words));
                self.builder.bitcast(Type::int(ty.bits()).const_int(bits as i64), ty)
            }
            (Op::ConstantComposite | Op::SpecConstantComposite, _) => {
                ty.const_composite(&self.parts(instruction)?)
            }
            (Op::ConstantSampler, &[addressing @ 0..=4, normalised @ 0..=1, linear @ 0..=1]) => {
                let addressing = [
                    sampler::ADDRESS_NONE,
                    sampler::ADDRESS_CLAMP_TO_EDGE,
                    sampler::ADDRESS_CLAMP,
                    sampler::ADDRESS_REPEAT,
                    sampler::ADDRESS_MIRRORED_REPEAT,
                ][addressing as usize];
                let filter = [sampler::FILTER_NEAREST, sampler::FILTER_LINEAR][linear as usize];
                let bits = addressing | (normalised * sampler::NORMALIZED_COORDS) | filter;
                let handle = Type::ptr(spir::PRIVATE);
                self.builder.cast(Opcode::LLVMIntToPtr, Value::i64(bits.into()), handle)
            }
            (Op::SpecConstantOp, _) => self.compute(&instruction.inner()?)?,
            _ => bail!("this constant is malformed or not supported"),
        })
    }

    fn specialised(&self, id: Id) -> Option<u64> {
        let spec_id = self.notes.number(id, Decoration::SpecId)?;
        let place = self.spec_constants.binary_search_by_key(&spec_id, |constant| constant.0);
        Some(self.spec_constants[place.ok()?].1)
    }

    /// The operands of an instruction that lists each part of its result.
    pub(super) fn parts(&mut self, instruction: &Instruction) -> Result<Vec<Value>> {
        let count = match self.types.shape(instruction.ty)? {
            Shape::Sequence(_, length) => length as usize,
            Shape::Struct { members, .. } => members.len(),
            _ => bail!("its result type is no composite"),
        };
        ensure!(instruction.operands.len() == count, "its result type has {count} parts");
        let part = |index| {
            let ty = self.types.ir(self.types.part(instruction.ty, index as u64)?)?;
            self.value_of(instruction, index, ty)
        };
        (0..count).map(part).collect()
    }

    pub(super) fn global_variable(&mut self, instruction: &Instruction) -> Result<()> {
        let (id, pointer) = (instruction.id, instruction.ty);
        let ty = self.types.sized(self.types.pointee(pointer)?)?;
        // Older producers put these in constant or global memory.
        if self.notes.has(id, Decoration::BuiltIn) {
            self.inputs.insert(id, pointer);
            return Ok(());
        }
        let space = self.types.ir(pointer)?.address_space();
        ensure!(
            [spir::GLOBAL, spir::CONSTANT, spir::LOCAL].contains(&space),
            "a program-scope variable cannot have this storage class"
        );
        let (name, linkage) = self.symbol(id)?;
        let variable =
            self.module.add_variable(&name, ty, space).with_align(self.alignment(id, ty)?);
        variable.set_read_only(space == spir::CONSTANT);
        if let Some(linkage) = linkage {
            variable.set_linkage(linkage);
            variable.set_initializer(match instruction.operands.len() {
                _ if space == spir::LOCAL => ty.undef(),
                1 => ty.zero(),
                _ => self.value_of(instruction, 1, ty)?,
            });
        }
        self.globals.insert(id, Operand { value: variable, ty: pointer, is_packed: false });
        Ok(())
    }

    /// Of a variable that holds a `ty`.
    pub(super) fn alignment(&self, id: Id, ty: Type) -> Result<u32> {
        let asked = self.notes.number(id, Decoration::Alignment).unwrap_or(1);
        ensure!(asked.is_power_of_two() && asked <= 1 << 16, "its alignment is {asked}");
        Ok(asked.max(self.types.layout.align(ty)))
    }

    /// The name and linkage of a function or a variable in IR; no linkage for an import.
    pub(super) fn symbol(&self, id: Id) -> Result<(String, Option<Linkage>)> {
        let Some((mut name, kind)) = self.notes.linkage(id)? else {
            // The prefix keeps it apart from built-ins and intrinsics.
            return Ok((format!("%{}", self.notes.name(id)), Some(Linkage::LLVMInternalLinkage)));
        };
        if self.notes.kernel_names.contains(&name) {
            name.insert_str(0, spir::KERNEL_BODY_PREFIX);
        }
        if kind == LinkageType::Import && is_portable_intrinsic(&name) {
            ensure!(self.module.function(&name).is_none(), "the name '{name}' is taken");
            return Ok((name, None));
        }
        self.check_free(&name)?;
        let linkage = match kind {
            LinkageType::Import => None,
            LinkageType::LinkOnceODR => Some(Linkage::LLVMWeakODRLinkage),
            _ => Some(Linkage::LLVMExternalLinkage),
        };
        Ok((name, linkage))
    }

    pub(super) fn check_free(&self, name: &str) -> Result<()> {
        let is_taken = self.module.function(name).or_else(|| self.module.variable(name)).is_some();
        let is_reserved =
            name.is_empty() || name.starts_with("llvm.") || name.starts_with("__ferrule");
        ensure!(!is_taken && !is_reserved, "the name '{name}' is taken");
        Ok(())
    }
}

/// Some producers leave calls of LLVM's intrinsics as they are. The verifier checks their types.
fn is_portable_intrinsic(symbol: &str) -> bool {
    let Some(name) = symbol.strip_prefix("llvm.") else { return false };
    let mut stems = name.match_indices('.').map(|(end, _)| &name[..end]);
    stems.any(|stem| {
        lanewise_operands(stem).is_some()
            || matches!(stem, "fmuladd" | "memcpy" | "memmove" | "memset")
    })
}
