//! Entry points. Each becomes a kernel that calls its function and has clang's metadata.

use anyhow::{Result, bail, ensure};
use rspirv::spirv::{Decoration, ExecutionMode, FunctionParameterAttribute};

use super::Reader;
use super::function::Function;
use super::instruction::Id;
use super::notes::EntryPoint;
use super::types::{QUEUE, Shape, is_booleans, is_numbers};
use crate::llvm::{Builder, Value};
use crate::spir::{self, image_type_name, number_type_name};

impl Reader<'_> {
    pub(super) fn add_kernel(&mut self, entry: &EntryPoint) -> Result<()> {
        let Function { value: body, params } = self.function(entry.function)?.clone();
        if spir::is_block(body) {
            return Ok(());
        }
        self.check_free(&entry.name)?;
        let kernel = self.wrap_in_kernel(&entry.name, body)?;
        self.add_attributes(kernel, &params)?;
        if self.lines.is_some() {
            kernel.set_string_attribute(spir::DEBUGGED, "true");
        }

        let mut rows = Vec::new();
        for (index, (id, ty)) in (0..).zip(params) {
            ensure!(!is_booleans(self.types.ir(ty)?), "argument {index} is a boolean");
            if self.is_restrict(id) && self.types.pointee(ty).is_ok() {
                kernel.add_param_attribute(index, "noalias", 0);
            }
            rows.push(self.describe_param(id, ty)?);
        }
        for (place, column) in spir::ARGUMENT_COLUMNS.into_iter().enumerate() {
            let texts: Vec<_> =
                rows.iter().map(|row| Value::metadata_string(&row[place])).collect();
            kernel.set_function_metadata(column, &texts);
        }
        self.notes.modes(entry.function).iter().try_for_each(|mode| self.apply_mode(kernel, mode))
    }

    pub(super) fn wrap_in_kernel(&self, name: &str, body: Value) -> Result<Value> {
        ensure!(body.value_type().result().is_void(), "it returns a value");
        let kernel = self.module.add_function(name, body.value_type());
        kernel.set_calling_convention(spir::KERNEL_CONVENTION);
        let builder = Builder::at_end(kernel.append_block());
        builder.call(body, &kernel.params().collect::<Vec<_>>());
        builder.ret_void();
        Ok(kernel)
    }

    fn is_restrict(&self, param: Id) -> bool {
        self.notes.has(param, Decoration::Restrict)
            || self.notes.param_is(param, FunctionParameterAttribute::NoAlias)
    }

    /// A row under [`spir::ARGUMENT_COLUMNS`].
    fn describe_param(&self, id: Id, ty: Id) -> Result<[String; 5]> {
        let (type_name, access) = match self.types.shape(ty)? {
            Shape::Image(kind, access) => (image_type_name(kind).into(), spir::access_name(access)),
            Shape::Pipe(access) => ("void".into(), spir::access_name(access)),
            Shape::Handle(QUEUE) => ("queue_t".into(), "none"),
            Shape::Sampler => ("sampler_t".into(), "none"),
            Shape::Pointer(pointee)
                if self.notes.param_is(id, FunctionParameterAttribute::ByVal) =>
            {
                (self.type_name(pointee)?, "none")
            }
            Shape::Pointer(pointee) => (self.type_name(pointee)? + "*", "none"),
            _ => (self.type_name(ty)?, "none"),
        };
        let qualifiers = [
            ("const", self.notes.param_is(id, FunctionParameterAttribute::NoWrite)),
            ("pipe", matches!(self.types.shape(ty)?, Shape::Pipe(_))),
            ("restrict", self.is_restrict(id)),
            ("volatile", self.notes.has(id, Decoration::Volatile)),
        ];
        let qualifiers: Vec<_> =
            qualifiers.iter().filter(|each| each.1).map(|each| each.0).collect();
        Ok([
            self.notes.name(id).into(),
            type_name.clone(),
            type_name,
            qualifiers.join(" "),
            access.into(),
        ])
    }

    fn type_name(&self, ty: Id) -> Result<String> {
        Ok(match (self.types.ir(ty)?, self.notes.name(ty)) {
            (ir, _) if is_numbers(ir) => number_type_name(ir, true),
            (_, "") => "void".into(),
            (_, name) => name.replacen('.', " ", 1),
        })
    }

    fn apply_mode(&mut self, kernel: Value, mode: &[u32]) -> Result<()> {
        use ExecutionMode::*;
        let Some((&kind, operands)) = mode.split_first() else {
            bail!("an execution mode is empty")
        };
        let (attribute, numbers) = match (ExecutionMode::from_u32(kind), operands) {
            (Some(LocalSize), [_, _, _]) => ("reqd_work_group_size", operands.to_vec()),
            (Some(LocalSizeId), [_, _, _]) => {
                let sizes = operands.iter().map(|&id| Ok(self.literal(id)?.try_into()?));
                ("reqd_work_group_size", sizes.collect::<Result<_>>()?)
            }
            (Some(SubgroupSize), [_]) => ("intel_reqd_sub_group_size", operands.to_vec()),
            (Some(SubgroupsPerWorkgroup), [_]) => (spir::SUB_GROUP_COUNT, operands.to_vec()),
            (Some(SubgroupsPerWorkgroupId), &[id]) => {
                (spir::SUB_GROUP_COUNT, vec![self.literal(id)?.try_into()?])
            }
            // Nothing is contracted that the module does not ask for.
            (Some(LocalSizeHint | LocalSizeHintId | VecTypeHint | ContractionOff), _) => {
                return Ok(());
            }
            // These are hints, or ask for what is always done.
            (
                Some(
                    DenormPreserve | SignedZeroInfNanPreserve | RoundingModeRTE | FPFastMathDefault,
                )
                | Some(MaximumRegistersINTEL | MaximumRegistersIdINTEL | NamedMaximumRegistersINTEL),
                _,
            ) => return Ok(()),
            (Some(known), _) => bail!("the execution mode {known:?} is malformed or not supported"),
            (None, _) => bail!("the execution mode {kind} is unknown"),
        };
        kernel.set_function_metadata(
            attribute,
            &numbers.into_iter().map(Value::i32).collect::<Vec<_>>(),
        );
        Ok(())
    }
}
