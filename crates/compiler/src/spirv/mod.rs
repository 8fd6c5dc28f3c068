//! Reads SPIR-V into the IR that clang makes of source, with calls into the same built-in library.
//!
//! Three passes go over the instructions: notes (names, decorations, entry points), declarations
//! (types, constants, variables, function signatures), and function bodies. Each is linear.
//!
//! The module is untrusted and LLVM's builders check nothing, so every operand's type is checked
//! before use. LLVM's verifier then checks the control flow.

mod arithmetic;
mod atomic;
mod builtin;
mod composite;
mod constant;
mod convert;
mod enqueue;
mod extended;
mod function;
mod group;
mod image;
mod instruction;
mod kernel;
mod lines;
mod memory;
mod notes;
mod pipe;
mod types;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use ferrule_binary::language::Language;
use rspirv::spirv::Op;
use rustc_hash::FxHashMap;

use self::function::Body;
use self::instruction::{Id, Instruction};
use self::notes::Notes;
use self::types::Types;
use crate::llvm::{Builder, Module, Type, Value};
use crate::spir;

/// Translates a module in the current context. `constants` are the bits of specialisation
/// constants, by ascending id.
pub fn read(bytes: &[u8], constants: &[(u32, u64)], language: &Language) -> Result<Module> {
    let words = ferrule_binary::spirv::words(bytes).map_err(|why| anyhow!(why))?;
    let minor = ferrule_binary::spirv::version(&words).1;
    ensure!(
        language.spirv_minor_versions.contains(&minor),
        "the device does not take SPIR-V 1.{minor}"
    );
    let instructions = instruction::decode(&words)?;
    let notes = Notes::collect(&instructions, &language.spirv_capabilities)?;

    let module = Module::empty();
    module.set_target(spir::TRIPLE, spir::DATA_LAYOUT);
    // Constant expressions are built like code, and fold before they reach this function.
    let scratch = module.add_function("", Type::function(Type::void(), &[]));
    let mut reader = Reader {
        module: &module,
        builder: Builder::at_end(scratch.append_block()),
        notes: &notes,
        lines: lines::Lines::collect(&module, &instructions),
        spec_constants: constants,
        types: Types::new(module.layout()),
        globals: FxHashMap::default(),
        inputs: FxHashMap::default(),
        functions: FxHashMap::default(),
        block_kernels: FxHashMap::default(),
        body: Body::default(),
    };
    let code = instructions.iter().position(|instruction| instruction.op == Op::Function);
    let (declarations, code) = instructions.split_at(code.unwrap_or(instructions.len()));
    for instruction in declarations {
        reader.declare(instruction).with_context(|| instruction.describe())?;
    }
    reader.define_functions(code)?;
    for entry in &notes.entry_points {
        reader.add_kernel(entry).with_context(|| format!("OpEntryPoint '{}'", entry.name))?;
    }
    drop(reader);
    scratch.erase();
    module.verify()?;
    Ok(module)
}

/// The value of an id.
#[derive(Clone, Copy)]
struct Operand {
    value: Value,
    ty: Id,
    /// For a pointer: whether it leads into a packed struct, and so may be unaligned.
    is_packed: bool,
}

struct Reader<'a> {
    module: &'a Module,
    builder: Builder,
    notes: &'a Notes<'a>,
    lines: Option<lines::Lines>,
    spec_constants: &'a [(u32, u64)],
    types: Types,
    /// Constants and program-scope variables.
    globals: FxHashMap<Id, Operand>,
    /// The pointer types of built-in variables.
    inputs: FxHashMap<Id, Id>,
    functions: FxHashMap<Id, function::Function>,
    /// The kernel of each function that is enqueued as a block.
    block_kernels: FxHashMap<Id, Value>,
    /// The function that is being read.
    body: Body,
}

impl Reader<'_> {
    /// An instruction before the first function.
    fn declare(&mut self, instruction: &Instruction) -> Result<()> {
        match instruction.op {
            _ if self.notes.covers(instruction) => Ok(()),
            Op::Variable => self.global_variable(instruction),
            op if op.is_type() || op == Op::TypeForwardPointer => self.declare_type(instruction),
            _ => {
                let value = self.constant(instruction)?;
                ensure!(value.is_constant(), "its value cannot be computed while building");
                let operand = self.result(instruction, value)?;
                self.globals.insert(instruction.id, operand);
                Ok(())
            }
        }
    }

    /// Any instruction that neither starts nor ends a block.
    fn compute(&mut self, instruction: &Instruction) -> Result<Value> {
        /// Gives `None` for an instruction of another family.
        type Family<'a> = fn(&mut Reader<'a>, &Instruction) -> Result<Option<Value>>;
        let families: [Family; 9] = [
            Self::memory,
            Self::arithmetic,
            Self::composite,
            Self::convert,
            Self::atomic,
            Self::group,
            Self::image,
            Self::pipe,
            Self::enqueue,
        ];
        match instruction.op {
            Op::ExtInst => return self.extended(instruction),
            Op::FunctionCall => return self.call(instruction),
            Op::Undef => return Ok(self.result_type(instruction)?.undef()),
            Op::CopyObject | Op::CopyLogical | Op::ExpectKHR | Op::ArithmeticFenceEXT => {
                return self.value(instruction, 0);
            }
            _ => {}
        }
        for family in families {
            if let Some(value) = family(self, instruction)? {
                return Ok(value);
            }
        }
        bail!("this instruction is not supported")
    }

    /// Pairs a value with the instruction's result type, which it must have.
    fn result(&self, instruction: &Instruction, value: Value) -> Result<Operand> {
        ensure!(value.ty() == self.result_type(instruction)?, "its result type is wrong");
        Ok(Operand { value, ty: instruction.ty, is_packed: false })
    }

    fn result_type(&self, instruction: &Instruction) -> Result<Type> {
        self.types.sized(instruction.ty)
    }

    fn lookup(&mut self, id: Id) -> Result<Operand> {
        match self.body.values.get(&id).or_else(|| self.globals.get(&id)) {
            Some(&operand) => Ok(operand),
            None if self.inputs.contains_key(&id) => self.input_variable(id),
            None => bail!("%{id} is not a value here"),
        }
    }

    fn operand(&mut self, instruction: &Instruction, index: usize) -> Result<Operand> {
        self.lookup(instruction.word(index)?)
    }

    fn value(&mut self, instruction: &Instruction, index: usize) -> Result<Value> {
        Ok(self.operand(instruction, index)?.value)
    }

    /// An operand whose type passes `test`.
    fn value_if(
        &mut self,
        instruction: &Instruction,
        index: usize,
        test: impl FnOnce(Type) -> bool,
    ) -> Result<Value> {
        let value = self.value(instruction, index)?;
        ensure!(test(value.ty()), "operand %{} has the wrong type", instruction.word(index)?);
        Ok(value)
    }

    fn value_of(&mut self, instruction: &Instruction, index: usize, ty: Type) -> Result<Value> {
        self.value_if(instruction, index, |found| found == ty)
    }

    /// A scalar integer operand, zero-extended or truncated to `ty`.
    fn integer(&mut self, instruction: &Instruction, index: usize, ty: Type) -> Result<Value> {
        let value = self.value_if(instruction, index, Type::is_int)?;
        Ok(self.builder.resize_unsigned(value, ty))
    }

    /// The value of an integer constant.
    fn literal(&mut self, id: Id) -> Result<u64> {
        self.lookup(id)?.value.as_uint().with_context(|| format!("%{id} is no integer constant"))
    }
}
