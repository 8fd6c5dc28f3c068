//! Pipes. The instructions have the operands of the functions that clang calls, in the same order.

use anyhow::{Result, bail};
use ferrule_binary::program::Access;
use rspirv::spirv::Op;

use super::Reader;
use super::builtin::Sign;
use super::instruction::Instruction;
use super::types::Shape;
use crate::llvm::{Type, Value};

impl Reader<'_> {
    pub(super) fn pipe(&mut self, instruction: &Instruction) -> Result<Option<Value>> {
        // A group's instruction begins with its scope.
        let (name, first) = match instruction.op {
            Op::ReadPipe => ("read_pipe_2", 0),
            Op::WritePipe => ("write_pipe_2", 0),
            Op::ReservedReadPipe => ("read_pipe_4", 0),
            Op::ReservedWritePipe => ("write_pipe_4", 0),
            Op::ReserveReadPipePackets => ("reserve_read_pipe", 0),
            Op::ReserveWritePipePackets => ("reserve_write_pipe", 0),
            Op::CommitReadPipe => ("commit_read_pipe", 0),
            Op::CommitWritePipe => ("commit_write_pipe", 0),
            Op::GroupReserveReadPipePackets => ("reserve_read_pipe", 1),
            Op::GroupReserveWritePipePackets => ("reserve_write_pipe", 1),
            Op::GroupCommitReadPipe => ("commit_read_pipe", 1),
            Op::GroupCommitWritePipe => ("commit_write_pipe", 1),
            Op::GetMaxPipePackets => ("get_pipe_max_packets_ro", 0),
            Op::GetNumPipePackets => {
                let pipe = self.operand(instruction, 0)?.ty;
                match self.types.shape(pipe)? {
                    Shape::Pipe(Access::ReadOnly) => ("get_pipe_num_packets_ro", 0),
                    Shape::Pipe(_) => ("get_pipe_num_packets_wo", 0),
                    _ => bail!("it has no pipe"),
                }
            }
            Op::IsValidReserveId => {
                let reservation = self.argument(instruction, 0, Sign::Signed)?;
                return self
                    .exact_builtin("is_valid_reserve_id", &[reservation], Type::i1())
                    .map(Some);
            }
            _ => return Ok(None),
        };
        let name = match first {
            0 => format!("__{name}"),
            _ => format!("__{}_{name}", self.group_name(instruction, 0)?),
        };
        let args = (first..instruction.operands.len()).map(|index| self.value(instruction, index));
        let args = args.collect::<Result<Vec<_>>>()?;
        let result =
            if instruction.id == 0 { Type::void() } else { self.result_type(instruction)? };
        self.library_call(&name, &args, result).map(Some)
    }
}
