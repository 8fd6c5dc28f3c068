//! Device-side enqueue.

use anyhow::{Result, ensure};
use ferrule_binary::enqueue::BlockRange;
use rspirv::spirv::Op;

use super::Reader;
use super::builtin::{Sign, number, pointer_to};
use super::instruction::Instruction;
use crate::library::mangling::{self, Scalar};
use crate::llvm::{Linkage, Type, Value};
use crate::spir;

/// The operands of `OpEnqueueKernel` from this one on are the sizes of `local` arguments.
const FIRST_LOCAL_SIZE: usize = 10;

impl Reader<'_> {
    pub(super) fn enqueue(&mut self, instruction: &Instruction) -> Result<Option<Value>> {
        let handle = Type::ptr(spir::PRIVATE);
        let (name, result) = match instruction.op {
            Op::GetDefaultQueue => ("get_default_queue", handle),
            Op::CreateUserEvent => ("create_user_event", handle),
            Op::RetainEvent => ("retain_event", Type::void()),
            Op::ReleaseEvent => ("release_event", Type::void()),
            Op::IsValidEvent => ("is_valid_event", Type::i1()),
            Op::SetUserEventStatus => ("set_user_event_status", Type::void()),
            Op::CaptureEventProfilingInfo => return self.capture_times(instruction).map(Some),
            Op::BuildNDRange => return self.build_range(instruction).map(Some),
            Op::EnqueueKernel | Op::EnqueueMarker => {
                return self.enqueue_block(instruction).map(Some);
            }
            _ => return self.ask_about_block(instruction),
        };
        let args = self.arguments(instruction, .., Sign::Signed)?;
        self.exact_builtin(name, &args, result).map(Some)
    }

    fn capture_times(&mut self, instruction: &Instruction) -> Result<Value> {
        let args = [
            self.argument(instruction, 0, Sign::Signed)?,
            number(self.integer(instruction, 1, Type::i32())?, Sign::Signed)?,
            pointer_to(
                self.value_if(instruction, 2, Type::is_ptr)?,
                mangling::Type::Scalar(Scalar::Void),
            ),
        ];
        self.exact_builtin("capture_event_profiling_info", &args, Type::void())
    }

    fn build_range(&mut self, instruction: &Instruction) -> Result<Value> {
        let ty = self.result_type(instruction)?;
        ensure!(
            self.types.layout.size(ty) == size_of::<BlockRange>() as u64,
            "its result type is wrong"
        );
        let sizes = self.value(instruction, 0)?.ty();
        let dimensions = if sizes.is_array() { sizes.array_length() } else { 1 };
        let is_plain = [Type::i64(), Type::i64().array(2), Type::i64().array(3)].contains(&sizes);
        ensure!(is_plain, "its sizes have the wrong type");

        let range = self.builder.variable(ty).with_align(8);
        self.builder.store(ty.zero(), range);
        self.builder.store(Value::i32(dimensions as u32), range);
        let fields = [
            std::mem::offset_of!(BlockRange, global_size),
            std::mem::offset_of!(BlockRange, local_size),
            std::mem::offset_of!(BlockRange, offset),
        ];
        for (index, field) in fields.into_iter().enumerate() {
            let value = self.value_of(instruction, index, sizes)?;
            self.builder.store(value, self.builder.offset(range, Value::i64(field as i64)));
        }
        Ok(self.builder.load(ty, range))
    }

    fn enqueue_block(&mut self, instruction: &Instruction) -> Result<Value> {
        let (private, generic) = (Type::ptr(spir::PRIVATE), Type::ptr(spir::GENERIC));
        let is_marker = instruction.op == Op::EnqueueMarker;
        let events = if is_marker { 1 } else { 3 };
        let mut args = vec![
            self.value_of(instruction, 0, private)?,
            if is_marker { private.zero() } else { self.range_operand(instruction, 2)? },
            self.integer(instruction, events, Type::i32())?,
            self.generic_pointer(instruction, events + 1)?,
            self.generic_pointer(instruction, events + 2)?,
        ];
        if is_marker {
            args.extend([generic, generic, Type::i32(), Type::i32(), private].map(Type::zero));
        } else {
            let count = instruction.rest(FIRST_LOCAL_SIZE).len();
            let sizes = self.builder.variable(Type::i64().array(count as u64));
            for index in 0..count {
                let size = self.integer(instruction, FIRST_LOCAL_SIZE + index, Type::i64())?;
                self.builder.store(size, self.builder.offset(sizes, Value::i64(8 * index as i64)));
            }
            args.extend(self.block_operands(instruction, 6)?);
            args.extend([
                self.integer(instruction, 8, Type::i32())?,
                Value::i32(count as u32),
                sizes,
            ]);
        }
        self.library_call("__enqueue_block", &args, Type::i32())
    }

    fn ask_about_block(&mut self, instruction: &Instruction) -> Result<Option<Value>> {
        let (name, has_range) = match instruction.op {
            Op::GetKernelWorkGroupSize => ("work_group_size", false),
            Op::GetKernelPreferredWorkGroupSizeMultiple => {
                ("preferred_work_group_size_multiple", false)
            }
            Op::GetKernelNDrangeSubGroupCount => ("sub_group_count_for_ndrange", true),
            Op::GetKernelNDrangeMaxSubGroupSize => ("max_sub_group_size_for_ndrange", true),
            _ => return Ok(None),
        };
        let mut args =
            Vec::from_iter(has_range.then(|| self.range_operand(instruction, 0)).transpose()?);
        args.extend(self.block_operands(instruction, has_range.into())?);
        self.library_call(&format!("__get_kernel_{name}_impl"), &args, Type::i32()).map(Some)
    }

    fn generic_pointer(&mut self, instruction: &Instruction, index: usize) -> Result<Value> {
        let pointer = self.value_if(instruction, index, Type::is_ptr)?;
        Ok(self.builder.pointer_cast(pointer, Type::ptr(spir::GENERIC)))
    }

    /// The address of a range. Producers pass either that or the range itself.
    fn range_operand(&mut self, instruction: &Instruction, index: usize) -> Result<Value> {
        let range = self.value(instruction, index)?;
        if range.ty().is_ptr() {
            return Ok(self.builder.pointer_cast(range, Type::ptr(spir::PRIVATE)));
        }
        ensure!(
            self.types.layout.size(range.ty()) == size_of::<BlockRange>() as u64,
            "it has no range"
        );
        let copy = self.builder.variable(range.ty()).with_align(8);
        self.builder.store(range, copy);
        Ok(copy)
    }

    /// A block's kernel and its literal, as clang passes them.
    fn block_operands(&mut self, instruction: &Instruction, index: usize) -> Result<[Value; 2]> {
        let id = instruction.word(index)?;
        if !self.block_kernels.contains_key(&id) {
            let body = self.function(id)?.value;
            ensure!(spir::is_block(body), "its function takes no generic pointer");
            let kernel = self.wrap_in_kernel("%block", body)?;
            kernel.set_linkage(Linkage::LLVMPrivateLinkage);
            self.block_kernels.insert(id, kernel);
        }
        let kernel = self.builder.pointer_cast(self.block_kernels[&id], Type::ptr(spir::GENERIC));
        Ok([kernel, self.generic_pointer(instruction, index + 1)?])
    }
}
