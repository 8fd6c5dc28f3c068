//! Runs one work-item until it must wait for others.

use super::flatten::{Instruction, Mark};
use super::ids::Group;
use super::memory::Contents;
use super::races::Access;
use super::{Illegal, Machine, Result, arithmetic};
use crate::language::{Atomic, Collective, Expr, Op, Scalar, Space, Team};
use crate::setup::Address;

pub struct Item {
    pub group: Group,
    pub local_id: [usize; 3],
    /// The position in each function that has been entered. Empty once the kernel has returned.
    pub positions: Vec<usize>,
}

/// A work-item's call of a barrier or a collective function.
pub struct Arrival {
    pub team: Team,
    pub function: Collective,
    pub ty: Scalar,
    pub operands: Vec<u64>,
}

impl<'a> Machine<'a> {
    pub(super) fn enter(
        &mut self,
        item: &mut Item,
        id: usize,
        arguments: &[Contents],
    ) -> Result<()> {
        for (&parameter, value) in self.program.functions[id].parameters.iter().zip(arguments) {
            self.memory.copy_in(self.memory.variable(parameter), value)?;
        }
        for &local in &self.code.locals[id] {
            let variable = &self.program.variables[local];
            if variable.space == Space::Private {
                let initial = variable.initial.as_deref();
                let value =
                    initial.map_or_else(|| Contents::unset(variable.ty.size()), Contents::known);
                self.memory.copy_in(self.memory.variable(local), &value)?;
            }
        }
        item.positions.push(self.code.position(Mark::Function(id)));
        Ok(())
    }

    /// Ends the instruction that the work-item is at, which has this result.
    pub(super) fn complete(&mut self, item: &mut Item, result: Option<Contents>) -> Result<()> {
        let Some(position) = item.positions.last_mut() else { return Ok(()) };
        let instruction = &self.code.instructions[*position];
        *position += 1;
        let Instruction::Compute(Some(place), _) = instruction else { return Ok(()) };
        let address = self.address(item, place)?;
        self.memory.copy_in(address, &result.ok_or(Illegal::Uninitialised)?)
    }

    /// `None` when the work-item has ended.
    pub(super) fn run_item(&mut self, item: &mut Item) -> Result<Option<Arrival>> {
        while let Some(&position) = item.positions.last() {
            self.count_step()?;
            let jump = match &self.code.instructions[position] {
                Instruction::Compute(place, value) => match value.op {
                    Op::Call(id) => {
                        let arguments = value.operands.iter().map(|it| self.value(item, it));
                        let arguments = arguments.collect::<Result<Vec<_>>>()?;
                        self.enter(item, id, &arguments)?;
                        continue;
                    }
                    Op::Atomic { op, .. } => {
                        let old = self.atomic(item, op, value, place.is_some())?;
                        self.complete(item, Some(Contents::scalar(value.scalar(), old)))?;
                        continue;
                    }
                    Op::Collective(team, function) => {
                        let ty = value.operands.first().map_or(Scalar::Int, Expr::scalar);
                        let operands = self.scalars(item, &value.operands)?;
                        return Ok(Some(Arrival { team, function, ty, operands }));
                    }
                    _ => {
                        self.assign(item, place.ok_or(Illegal::Malformed)?, value).map(|()| None)?
                    }
                },
                Instruction::Jump(mark) => Some(*mark),
                Instruction::JumpUnless(test, mark) => {
                    (self.lane(item, test, 0)? == 0).then_some(*mark)
                }
                Instruction::Switch(value, cases) => {
                    let find = |value| cases.iter().find(|case| case.0 == value).map(|case| case.1);
                    find(Some(self.lane(item, value, 0)?)).or(find(None))
                }
                Instruction::Return(value) => {
                    let result = value.map(|value| self.value(item, value)).transpose()?;
                    item.positions.pop();
                    self.complete(item, result)?;
                    continue;
                }
            };
            item.positions.pop();
            item.positions.push(jump.map_or(position + 1, |mark| self.code.position(mark)));
        }
        Ok(None)
    }

    fn scalars(&mut self, item: &Item, operands: &[Expr]) -> Result<Vec<u64>> {
        operands.iter().map(|operand| self.lane(item, operand, 0)).collect()
    }

    fn atomic(&mut self, item: &Item, op: Atomic, call: &Expr, is_used: bool) -> Result<u64> {
        let (ty, values) = (call.scalar(), self.scalars(item, &call.operands)?);
        let commutes = !is_used && !matches!(op, Atomic::Xchg | Atomic::Cmpxchg);
        let access = if commutes { Access::Accumulate(op) } else { Access::Exchange };
        let old = self.memory.load(Address(values[0]), ty, access)?;
        let new = arithmetic::update(op, ty, old, [values[1], values[values.len() - 1]])?;
        self.memory.store(Address(values[0]), ty, new, access)?;
        Ok(old)
    }
}
