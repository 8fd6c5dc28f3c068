//! What the work-items of a work-group or a sub-group do together, and the clock.

use anyhow::{Result, bail, ensure};
use rspirv::spirv::{GroupOperation, Op};

use super::Reader;
use super::builtin::{Argument, Sign, number};
use super::instruction::Instruction;
use super::types::is_numbers;
use crate::llvm::{Type, Value};

/// The built-ins that combine values: the end of the name, and the operands' sign.
fn combination(op: Op) -> Option<(&'static str, Sign)> {
    use Op::*;
    Some(match op {
        GroupIAdd | GroupFAdd | GroupNonUniformIAdd | GroupNonUniformFAdd => ("add", Sign::Signed),
        GroupIMulKHR | GroupFMulKHR | GroupNonUniformIMul | GroupNonUniformFMul => {
            ("mul", Sign::Signed)
        }
        GroupSMin | GroupFMin | GroupNonUniformSMin | GroupNonUniformFMin => ("min", Sign::Signed),
        GroupSMax | GroupFMax | GroupNonUniformSMax | GroupNonUniformFMax => ("max", Sign::Signed),
        GroupUMin | GroupNonUniformUMin => ("min", Sign::Unsigned),
        GroupUMax | GroupNonUniformUMax => ("max", Sign::Unsigned),
        GroupBitwiseAndKHR | GroupNonUniformBitwiseAnd => ("and", Sign::Signed),
        GroupBitwiseOrKHR | GroupNonUniformBitwiseOr => ("or", Sign::Signed),
        GroupBitwiseXorKHR | GroupNonUniformBitwiseXor => ("xor", Sign::Signed),
        GroupLogicalAndKHR | GroupNonUniformLogicalAnd => ("logical_and", Sign::Signed),
        GroupLogicalOrKHR | GroupNonUniformLogicalOr => ("logical_or", Sign::Signed),
        GroupLogicalXorKHR | GroupNonUniformLogicalXor => ("logical_xor", Sign::Signed),
        _ => return None,
    })
}

/// The built-ins that take a value and perhaps a lane: the end of the name.
fn exchange(op: Op) -> Option<&'static str> {
    Some(match op {
        Op::GroupAll => "all",
        Op::GroupAny => "any",
        Op::GroupBroadcast => "broadcast",
        Op::GroupNonUniformElect => "elect",
        Op::GroupNonUniformAll => "non_uniform_all",
        Op::GroupNonUniformAny => "non_uniform_any",
        Op::GroupNonUniformAllEqual => "non_uniform_all_equal",
        Op::GroupNonUniformBroadcast => "non_uniform_broadcast",
        Op::GroupNonUniformBroadcastFirst => "broadcast_first",
        Op::GroupNonUniformBallot => "ballot",
        Op::GroupNonUniformInverseBallot => "inverse_ballot",
        Op::GroupNonUniformBallotBitExtract => "ballot_bit_extract",
        Op::GroupNonUniformBallotFindLSB => "ballot_find_lsb",
        Op::GroupNonUniformBallotFindMSB => "ballot_find_msb",
        Op::GroupNonUniformShuffle => "shuffle",
        Op::GroupNonUniformShuffleXor => "shuffle_xor",
        Op::GroupNonUniformShuffleUp => "shuffle_up",
        Op::GroupNonUniformShuffleDown => "shuffle_down",
        _ => return None,
    })
}

impl Reader<'_> {
    pub(super) fn group(&mut self, instruction: &Instruction) -> Result<Option<Value>> {
        if let Some((name, sign)) = combination(instruction.op) {
            return self.combine(instruction, name, sign).map(Some);
        }
        if let Some(name) = exchange(instruction.op) {
            return self.exchange(instruction, name).map(Some);
        }
        let (name, args) = match instruction.op {
            Op::GroupWaitEvents => return self.wait_for_group().map(Some),
            Op::GroupAsyncCopy => {
                let mut args = self.arguments(instruction, 1..=2, Sign::Signed)?;
                for index in [3, 4] {
                    args.push(number(
                        self.integer(instruction, index, Type::i64())?,
                        Sign::Unsigned,
                    )?);
                }
                args.push(self.argument(instruction, 5, Sign::Signed)?);
                ("async_work_group_strided_copy", args)
            }
            Op::GroupNonUniformBallotBitCount => {
                let name = match GroupOperation::from_u32(instruction.word(1)?) {
                    Some(GroupOperation::Reduce) => "sub_group_ballot_bit_count",
                    Some(GroupOperation::InclusiveScan) => "sub_group_ballot_inclusive_scan",
                    Some(GroupOperation::ExclusiveScan) => "sub_group_ballot_exclusive_scan",
                    _ => bail!("its group operation is not supported"),
                };
                (name, self.arguments(instruction, 2.., Sign::Unsigned)?)
            }
            Op::GroupNonUniformRotateKHR => {
                let delta = number(self.integer(instruction, 2, Type::i32())?, Sign::Signed)?;
                let mut args = vec![self.argument(instruction, 1, Sign::Unsigned)?, delta];
                args.extend(self.optional_count(instruction, 3)?);
                (
                    if args.len() == 3 { "sub_group_clustered_rotate" } else { "sub_group_rotate" },
                    args,
                )
            }
            Op::ReadClockKHR if self.result_type(instruction)?.is_vector() => {
                ("clock_read_hilo_device", Vec::new())
            }
            Op::ReadClockKHR => ("clock_read_device", Vec::new()),
            _ => return self.intel_sub_group(instruction),
        };
        self.builtin(name, &args, self.result_type(instruction)?).map(Some)
    }

    fn combine(&mut self, instruction: &Instruction, name: &str, sign: Sign) -> Result<Value> {
        let non_uniform = Op::GroupNonUniformIAdd as u32..=Op::GroupNonUniformLogicalXor as u32;
        let is_uniform = !non_uniform.contains(&(instruction.op as u32));
        let kind = match (GroupOperation::from_u32(instruction.word(1)?), is_uniform) {
            (Some(GroupOperation::Reduce), true) => "reduce",
            (Some(GroupOperation::InclusiveScan), true) => "scan_inclusive",
            (Some(GroupOperation::ExclusiveScan), true) => "scan_exclusive",
            (Some(GroupOperation::Reduce), false) => "non_uniform_reduce",
            (Some(GroupOperation::InclusiveScan), false) => "non_uniform_scan_inclusive",
            (Some(GroupOperation::ExclusiveScan), false) => "non_uniform_scan_exclusive",
            (Some(GroupOperation::ClusteredReduce), false) => "clustered_reduce",
            _ => bail!("its group operation is not supported"),
        };
        let name = format!("{}_{kind}_{name}", self.group_name(instruction, 0)?);
        let mut args = vec![self.argument(instruction, 2, sign)?];
        args.extend(self.optional_count(instruction, 3)?);
        self.builtin(&name, &args, self.result_type(instruction)?)
    }

    fn exchange(&mut self, instruction: &Instruction, name: &str) -> Result<Value> {
        let group = self.group_name(instruction, 0)?;
        let mut args = self.arguments(instruction, 1..=1, Sign::Unsigned)?;
        if instruction.operands.len() > 2 {
            // A work-item's id in a work-group has up to three `size_t`s.
            let id = self.value_if(instruction, 2, |ty| ty.scalar().is_int())?;
            let ty = if group == "work_group" { Type::i64() } else { Type::i32() };
            for part in self.lanes(id) {
                args.push(number(self.builder.resize_unsigned(part, ty), Sign::Unsigned)?);
            }
        }
        self.builtin(&format!("{group}_{name}"), &args, self.result_type(instruction)?)
    }

    fn optional_count(
        &mut self,
        instruction: &Instruction,
        index: usize,
    ) -> Result<Option<Argument>> {
        if index >= instruction.operands.len() {
            return Ok(None);
        }
        number(self.integer(instruction, index, Type::i32())?, Sign::Unsigned).map(Some)
    }

    fn intel_sub_group(&mut self, instruction: &Instruction) -> Result<Option<Value>> {
        let (name, is_image) = match instruction.op {
            Op::SubgroupShuffleINTEL => ("sub_group_shuffle", false),
            Op::SubgroupShuffleXorINTEL => ("sub_group_shuffle_xor", false),
            Op::SubgroupShuffleDownINTEL => ("intel_sub_group_shuffle_down", false),
            Op::SubgroupShuffleUpINTEL => ("intel_sub_group_shuffle_up", false),
            Op::SubgroupBlockReadINTEL => ("intel_sub_group_block_read", false),
            Op::SubgroupBlockWriteINTEL => ("intel_sub_group_block_write", false),
            Op::SubgroupImageBlockReadINTEL => ("intel_sub_group_block_read", true),
            Op::SubgroupImageBlockWriteINTEL => ("intel_sub_group_block_write", true),
            _ => return Ok(None),
        };
        let mut args = self.arguments(instruction, .., Sign::Unsigned)?;
        ensure!(args.len() > usize::from(is_image), "an operand is missing");
        if is_image {
            args[1] = number(args[1].value, Sign::Signed)?;
        }
        let (result, block) = match instruction.id {
            0 => (Type::void(), args[args.len() - 1].value.ty()),
            _ => (self.result_type(instruction)?, self.result_type(instruction)?),
        };
        let mut name = name.to_owned();
        if name.contains("block") {
            ensure!(is_numbers(block), "its data has the wrong type");
            name += ["_uc", "_us", "_ui", "_ul"]
                [block.scalar().bits().ilog2().saturating_sub(3) as usize];
            name.extend(block.is_vector().then(|| block.lanes().to_string()));
        }
        self.builtin(&name, &args, result).map(Some)
    }
}
