//! Moves program-scope variables out of the IR, into one block that all kernels share.
//!
//! Each kernel is compiled alone, so a variable that stayed in the IR would exist once per kernel.
//! Constants that hold addresses move too, with all that they point to; machine code then needs no
//! relocations in its data. So do constants that ask for more alignment than code is sure to get.

use std::mem::offset_of;

use anyhow::{Context as _, Result, bail, ensure};
use ferrule_binary::abi::{LaunchHeader, MAX_ALIGN};
use ferrule_binary::language::MAX_GLOBAL_VARIABLE_SIZE;
use ferrule_binary::program::{Globals, MAX_GLOBALS_SIZE, Variable};
use rustc_hash::{FxHashMap, FxHashSet};

use super::usage::find_variables;
use crate::llvm::{Builder, Layout, Module, Opcode, Type, Value};
use crate::spir;

/// The variables that belong in the block, those that start as zero last.
pub fn select(module: &Module) -> Vec<Value> {
    let mut chosen = FxHashSet::default();
    for variable in module.variables() {
        let Some(initializer) = variable.initializer() else { continue };
        let mut targets = Vec::new();
        find_variables(initializer, &mut FxHashSet::default(), &mut targets);
        let space = variable.ty().address_space();
        let is_mutable =
            space != spir::LOCAL && space != spir::CONSTANT && !variable.is_read_only();
        let is_overaligned = space == spir::CONSTANT && variable.align() > MAX_ALIGN;
        if space == spir::GLOBAL || is_mutable || is_overaligned || !targets.is_empty() {
            chosen.insert(variable);
            chosen.extend(targets);
        }
    }
    let mut variables: Vec<_> = module.variables().filter(|v| chosen.contains(v)).collect();
    variables.sort_by_key(|variable| variable.initializer().is_none_or(is_blank));
    variables
}

/// Replaces `variables` by places in the block, which it returns.
pub fn move_out(module: &Module, variables: &[Value]) -> Result<Globals> {
    let layout = module.layout();
    let mut block = Block { layout, offsets: FxHashMap::default(), globals: Globals::default() };
    for &variable in variables {
        block.place(variable)?;
    }
    for &variable in variables {
        let initializer = variable.initializer().context("it is never defined");
        (initializer.and_then(|constant| block.write(constant, block.offsets[&variable])))
            .with_context(|| format!("variable '{}'", variable.name()))?;
    }
    for function in module.functions().filter(|function| !function.is_declaration()) {
        let mut base = None;
        function.relocate_variables(&mut |builder, variable| {
            let offset = Value::i64(*block.offsets.get(&variable)? as i64);
            let base = *base.get_or_insert_with(|| block_address(module, builder));
            // The checker knows each variable by its offset, so that stays even if it is 0.
            Some(builder.pointer_cast(builder.gep(Type::i8(), base, &[offset]), variable.ty()))
        });
    }
    for &variable in variables {
        variable.replace(variable.ty().poison());
    }
    Ok(block.globals)
}

fn is_blank(constant: Value) -> bool {
    constant.is_zero() || constant.is_undef()
}

struct Block {
    layout: Layout,
    offsets: FxHashMap<Value, u64>,
    globals: Globals,
}

/// A number, or an address relative to the block.
struct Scalar {
    bits: u64,
    is_address: bool,
}

impl Block {
    fn place(&mut self, variable: Value) -> Result<()> {
        let ty = variable.value_type();
        let size = self.layout.size(ty);
        ensure!(
            size <= MAX_GLOBAL_VARIABLE_SIZE,
            "variable '{}' takes {size} bytes; the limit is {} MiB",
            variable.name(),
            MAX_GLOBAL_VARIABLE_SIZE >> 20
        );
        let align = self.layout.align(ty).max(variable.align());
        let offset = self.globals.size.next_multiple_of(align.into());
        self.offsets.insert(variable, offset);
        self.globals.align = self.globals.align.max(align);
        self.globals.size = offset + size + 1;
        self.globals.variables.push(Variable { name: variable.name(), offset, size });
        ensure!(
            self.globals.size <= MAX_GLOBALS_SIZE,
            "the program's variables take more than {} MiB",
            MAX_GLOBALS_SIZE >> 20
        );
        Ok(())
    }

    fn write(&mut self, constant: Value, at: u64) -> Result<()> {
        let ty = constant.ty();
        if is_blank(constant) {
        } else if let Some(bytes) = constant.raw_data() {
            self.copy(bytes, at);
        } else if ty.is_struct() || ty.is_array() || ty.is_vector() {
            let count = if ty.is_vector() { ty.lanes() } else { constant.operand_count() };
            for index in 0..count {
                let part = constant.element(index).context("its initialiser is not constant")?;
                self.write(part, at.wrapping_add(self.step(ty, index.into()).1))?;
            }
        } else {
            let Scalar { bits, is_address } = self.evaluate(constant)?;
            let size = self.layout.store_size(ty) as usize;
            ensure!(size == 8 || size < 8 && !is_address, "its initialiser is not constant");
            self.copy(&bits.to_le_bytes()[..size], at);
            self.globals.relocations.extend(is_address.then_some(at));
        }
        Ok(())
    }

    fn copy(&mut self, bytes: &[u8], at: u64) {
        let (initial, end) = (&mut self.globals.initial, at as usize + bytes.len());
        initial.resize(initial.len().max(end), 0);
        initial[at as usize..end].copy_from_slice(bytes);
    }

    /// The type and the offset of an aggregate's part.
    fn step(&self, aggregate: Type, index: i64) -> (Type, u64) {
        if aggregate.is_struct() {
            (aggregate.field(index as u32), self.layout.field_offset(aggregate, index as u32))
        } else {
            let element = aggregate.element();
            (element, self.layout.size(element).wrapping_mul(index as u64))
        }
    }

    fn evaluate(&self, constant: Value) -> Result<Scalar> {
        use Opcode::*;
        if let Some(&offset) = self.offsets.get(&constant) {
            return Ok(Scalar { bits: offset, is_address: true });
        }
        // A block literal names its function, though every call to it is direct.
        let blank = (is_blank(constant) || constant.is_function()).then_some(0);
        if let Some(bits) = blank.or_else(|| constant.as_bits()) {
            return Ok(Scalar { bits, is_address: false });
        }
        let operand = |index| self.evaluate(constant.operand(index));
        match constant.expression_opcode() {
            Some(LLVMAddrSpaceCast | LLVMBitCast | LLVMIntToPtr | LLVMPtrToInt) => operand(0),
            Some(LLVMGetElementPtr) => {
                let mut result = operand(0)?;
                let mut ty = constant.gep_source_type().array(0);
                for index in constant.operands().skip(1) {
                    let offset;
                    (ty, offset) =
                        self.step(ty, index.as_int().context("an index is not constant")?);
                    result.bits = result.bits.wrapping_add(offset);
                }
                Ok(result)
            }
            Some(opcode @ (LLVMAdd | LLVMSub)) => {
                let (a, b, sign) =
                    (operand(0)?, operand(1)?, if opcode == LLVMAdd { 1 } else { -1 });
                let addresses = i64::from(a.is_address) + sign * i64::from(b.is_address);
                ensure!(matches!(addresses, 0 | 1), "its initialiser is not constant");
                let bits = a.bits.wrapping_add(b.bits.wrapping_mul(sign as u64));
                Ok(Scalar { bits, is_address: addresses == 1 })
            }
            _ => bail!("its initialiser is not constant"),
        }
    }
}

fn block_address(module: &Module, builder: &Builder) -> Value {
    let signature = Type::function(Type::ptr(spir::PRIVATE), &[]);
    let launch = module.declare("__ferrule_launch", signature);
    launch.set_calling_convention(spir::FUNCTION_CONVENTION);
    launch.mark_pure();
    let field = Value::i64(offset_of!(LaunchHeader, globals) as i64);
    builder.load(Type::ptr(spir::GLOBAL), builder.offset(builder.call(launch, &[]), field))
}
