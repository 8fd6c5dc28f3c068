//! Calls into the built-in library, and the built-in variables.

use std::ops::RangeBounds;

use anyhow::{Context as _, Result, bail, ensure};
use ferrule_binary::program::ImageType;
use rspirv::spirv::{BuiltIn, Decoration};

use super::instruction::{Id, Instruction};
use super::types::{Shape, is_booleans, is_integers, is_numbers};
use super::{Operand, Reader};
use crate::library::mangling::{Qualifiers, Scalar};
use crate::library::{self, mangling};
use crate::llvm::{Builder, IntPredicate, Type, Value};
use crate::spir;

/// SPIR-V's integers have no sign, but the names of built-ins depend on one.
#[derive(Clone, Copy, Eq, PartialEq)]
pub enum Sign {
    Signed,
    Unsigned,
}

/// A value with its type in OpenCL C.
#[derive(Clone)]
pub struct Argument {
    pub value: Value,
    pub ty: mangling::Type<'static>,
}

pub fn scalar_type(ty: Type, sign: Sign) -> Result<Scalar> {
    let is_plain = is_numbers(ty) && !ty.is_vector() && [8, 16, 32, 64].contains(&ty.bits());
    ensure!(is_plain, "an operand has the wrong type");
    let by_sign = |signed, unsigned| if sign == Sign::Signed { signed } else { unsigned };
    Ok(match (ty.is_float(), ty.bits()) {
        (true, 16) => Scalar::Half,
        (true, 32) => Scalar::Float,
        (true, _) => Scalar::Double,
        (false, 8) => by_sign(Scalar::Char, Scalar::UChar),
        (false, 16) => by_sign(Scalar::Short, Scalar::UShort),
        (false, 32) => by_sign(Scalar::Int, Scalar::UInt),
        (false, _) => by_sign(Scalar::Long, Scalar::ULong),
    })
}

fn number_type(ty: Type, sign: Sign) -> Result<mangling::Type<'static>> {
    let scalar = scalar_type(ty.scalar(), sign)?;
    Ok(if ty.is_vector() {
        mangling::Type::Vector(scalar, ty.lanes())
    } else {
        mangling::Type::Scalar(scalar)
    })
}

pub fn number(value: Value, sign: Sign) -> Result<Argument> {
    Ok(Argument { value, ty: number_type(value.ty(), sign)? })
}

/// A `uint` constant.
pub fn uint(value: u32) -> Argument {
    Argument { value: Value::i32(value), ty: mangling::Type::Scalar(Scalar::UInt) }
}

/// A constant of the enumeration `name`.
pub fn enumerator(name: &'static str, value: u32) -> Argument {
    Argument { value: Value::i32(value), ty: mangling::Type::Named(name) }
}

pub fn pointer_to(value: Value, target: mangling::Type<'static>) -> Argument {
    let qualifiers = Qualifiers { space: value.ty().address_space(), ..Qualifiers::default() };
    Argument { value, ty: mangling::Type::Pointer(qualifiers, target.into()) }
}

impl Reader<'_> {
    /// An operand as OpenCL C would pass it. Booleans become `int`.
    pub(super) fn argument(
        &mut self,
        instruction: &Instruction,
        index: usize,
        sign: Sign,
    ) -> Result<Argument> {
        let operand = self.operand(instruction, index)?;
        self.pass(operand, sign)
    }

    pub(super) fn arguments(
        &mut self,
        instruction: &Instruction,
        indices: impl RangeBounds<usize>,
        sign: Sign,
    ) -> Result<Vec<Argument>> {
        let indices = (0..instruction.operands.len()).filter(|index| indices.contains(index));
        indices.map(|index| self.argument(instruction, index, sign)).collect()
    }

    pub(super) fn pass(&self, Operand { value, ty, .. }: Operand, sign: Sign) -> Result<Argument> {
        let named = |name| Ok(Argument { value, ty: mangling::Type::Named(name) });
        match self.types.shape(ty)? {
            Shape::Pointer(pointee) => {
                Ok(pointer_to(value, number_type(self.types.ir(pointee)?, sign)?))
            }
            Shape::Image(kind, _) => named(image_class(kind)),
            Shape::Sampler => named("ocl_sampler"),
            Shape::Event => named("ocl_event"),
            Shape::Handle(name) => named(name),
            _ if is_booleans(value.ty()) => number(
                self.builder.resize_unsigned(value, value.ty().with_scalar(Type::i32())),
                Sign::Signed,
            ),
            _ => number(value, sign),
        }
    }

    /// Calls the overload of `name` that takes `args`. An `int` result can be asked for as a boolean.
    pub(super) fn builtin(&self, name: &str, args: &[Argument], result: Type) -> Result<Value> {
        if !is_booleans(result) {
            return self.exact_builtin(name, args, result);
        }
        // A test on a vector gives integers as wide as its components.
        let tested = args.first().filter(|_| result.is_vector()).map(|arg| arg.value.ty().scalar());
        let integers = result.with_scalar(tested.map_or(Type::i32(), |ty| Type::int(ty.bits())));
        let answer = self.exact_builtin(name, args, integers)?;
        Ok(self.builder.icmp(IntPredicate::LLVMIntNE, answer, integers.zero()))
    }

    pub(super) fn exact_builtin(
        &self,
        name: &str,
        args: &[Argument],
        result: Type,
    ) -> Result<Value> {
        ensure!(args.len() <= 8, "it has too many operands");
        let (values, types): (Vec<_>, Vec<_>) =
            args.iter().map(|arg| (arg.value, arg.ty.clone())).unzip();
        self.library_call(&mangling::mangle(name, &types), &values, result)
    }

    pub(super) fn library_call(&self, symbol: &str, args: &[Value], result: Type) -> Result<Value> {
        let signature =
            Type::function(result, &args.iter().map(|arg| arg.ty()).collect::<Vec<_>>());
        let function = self.module.function(symbol).or_else(|| {
            let is_provided = library::provides_as(symbol, signature);
            is_provided.then(|| self.module.add_function(symbol, signature))
        });
        let function = (function.filter(|function| function.value_type() == signature))
            .with_context(|| format!("no built-in has these types ({symbol})"))?;
        function.set_calling_convention(spir::FUNCTION_CONVENTION);
        function.add_attribute("convergent");
        Ok(self.builder.call(function, args))
    }

    /// Gives the current function a private copy of a built-in variable, on first use.
    pub(super) fn input_variable(&mut self, id: Id) -> Result<Operand> {
        let pointer = self.inputs[&id];
        let ty = self.types.sized(self.types.pointee(pointer)?)?;
        let pointer_type = self.types.ir(pointer)?;
        let at_start = Builder::at_start(self.builder.block().function().entry());
        let current = std::mem::replace(&mut self.builder, at_start);
        let variable = self.input_value(id, ty).map(|value| {
            let variable = self.builder.variable(ty);
            self.builder.store(value, variable);
            self.builder.pointer_cast(variable, pointer_type)
        });
        self.builder = current;
        let operand = Operand { value: variable?, ty: pointer, is_packed: false };
        self.body.values.insert(id, operand);
        Ok(operand)
    }

    fn input_value(&self, id: Id, ty: Type) -> Result<Value> {
        use BuiltIn::*;
        let kind = self.notes.number(id, Decoration::BuiltIn).and_then(BuiltIn::from_u32);
        let kind = kind.with_context(|| format!("%{id} is no built-in variable"))?;
        let (size, uint32, mask) = (Type::i64(), Type::i32(), Type::i32().vector(4));
        let (name, natural) = match kind {
            GlobalInvocationId => ("get_global_id", size.vector(3)),
            GlobalSize => ("get_global_size", size.vector(3)),
            GlobalOffset => ("get_global_offset", size.vector(3)),
            LocalInvocationId => ("get_local_id", size.vector(3)),
            WorkgroupSize => ("get_local_size", size.vector(3)),
            EnqueuedWorkgroupSize => ("get_enqueued_local_size", size.vector(3)),
            WorkgroupId => ("get_group_id", size.vector(3)),
            NumWorkgroups => ("get_num_groups", size.vector(3)),
            GlobalLinearId => ("get_global_linear_id", size),
            LocalInvocationIndex => ("get_local_linear_id", size),
            WorkDim => ("get_work_dim", uint32),
            SubgroupSize => ("get_sub_group_size", uint32),
            SubgroupMaxSize => ("get_max_sub_group_size", uint32),
            NumSubgroups => ("get_num_sub_groups", uint32),
            NumEnqueuedSubgroups => ("get_enqueued_num_sub_groups", uint32),
            SubgroupId => ("get_sub_group_id", uint32),
            SubgroupLocalInvocationId => ("get_sub_group_local_id", uint32),
            SubgroupEqMask => ("get_sub_group_eq_mask", mask),
            SubgroupGeMask => ("get_sub_group_ge_mask", mask),
            SubgroupGtMask => ("get_sub_group_gt_mask", mask),
            SubgroupLeMask => ("get_sub_group_le_mask", mask),
            SubgroupLtMask => ("get_sub_group_lt_mask", mask),
            _ => bail!("the built-in variable {kind:?} is not supported"),
        };
        ensure!(is_integers(ty) && ty.lanes() == natural.lanes(), "{kind:?} has the wrong type");
        let value = if natural.lanes() == 3 {
            let lanes = (0..3).map(|dimension| self.builtin(name, &[uint(dimension)], size));
            self.assemble(natural, &lanes.collect::<Result<Vec<_>>>()?)
        } else {
            self.builtin(name, &[], natural)?
        };
        Ok(self.builder.resize_unsigned(value, ty))
    }
}

/// The name in mangled symbols of an image type. The library's functions take any access.
fn image_class(kind: ImageType) -> &'static str {
    match kind {
        ImageType::D1 => "ocl_image1d_rw",
        ImageType::D1Array => "ocl_image1d_array_rw",
        ImageType::D1Buffer => "ocl_image1d_buffer_rw",
        ImageType::D2 => "ocl_image2d_rw",
        ImageType::D2Array => "ocl_image2d_array_rw",
        ImageType::D2Depth => "ocl_image2d_depth_rw",
        ImageType::D2ArrayDepth => "ocl_image2d_array_depth_rw",
        ImageType::D3 => "ocl_image3d_rw",
    }
}
