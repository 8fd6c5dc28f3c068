//! Runs a work-group, and the functions at which its work-items meet.

use std::ops::Range;

use super::ids::{self, Group};
use super::item::{Arrival, Item};
use super::memory::Contents;
use super::{Illegal, Machine, Result, arithmetic, require};
use crate::language::{Collective, Math, Scalar, Team};
use crate::setup::{Argument, Launch};

impl Machine<'_> {
    pub(super) fn run_group(
        &mut self,
        launch: &Launch,
        id: [usize; 3],
        sub_group_size: usize,
    ) -> Result<()> {
        let group = Group { range: launch.range, id, sub_group_size };
        let new_item = |local_id| Item { group, local_id, positions: Vec::new() };
        let mut items: Vec<_> = ids::grid(group.sizes()).map(new_item).collect();
        let count = items.len();
        let arguments = launch.arguments.iter().map(|argument| match argument {
            Argument::Value(data) => Contents::known(&data.bytes),
            Argument::Pointer(address) => Contents::scalar(Scalar::ULong, address.0),
        });
        let (arguments, mut arrivals) = (arguments.collect::<Vec<_>>(), Vec::new());
        self.memory.start_group(count, sub_group_size);
        for (index, item) in items.iter_mut().enumerate() {
            self.memory.item = index;
            self.enter(item, self.program.functions.len() - 1, &arguments)?;
            arrivals.push(self.run_item(item)?);
        }
        while arrivals.iter().any(Option::is_some) {
            let members = next_meeting(&arrivals, sub_group_size);
            let position = &items[members.start].positions;
            let is_together = items[members.clone()].iter().all(|item| item.positions == *position);
            require(is_together, Illegal::Divergence)?;
            let calls: Vec<_> =
                arrivals[members.clone()].iter_mut().flat_map(Option::take).collect();
            let Arrival { team, function, ty, .. } = calls[0];
            for (index, result) in members.zip(results(&calls, group.sizes())?) {
                self.memory.item = index;
                if let Collective::Barrier { fences_local, fences_global } = function {
                    self.memory.fence(team, [fences_local, fences_global]);
                }
                self.complete(&mut items[index], Some(Contents::scalar(ty, result)))?;
                arrivals[index] = self.run_item(&mut items[index])?;
            }
        }
        Ok(())
    }
}

/// A sub-group in which someone waits for the others, or else the whole group.
fn next_meeting(arrivals: &[Option<Arrival>], width: usize) -> Range<usize> {
    let waits =
        |arrival: &Option<Arrival>| arrival.as_ref().is_some_and(|it| it.team == Team::SubGroup);
    match arrivals.iter().position(waits).map(|index| index / width * width) {
        Some(first) => first..arrivals.len().min(first + width),
        None => 0..arrivals.len(),
    }
}

fn results(calls: &[Arrival], sizes: [usize; 3]) -> Result<Vec<u64>> {
    let Arrival { team, function, ty, .. } = calls[0];
    let for_all = |result: u64| Ok(vec![result; calls.len()]);
    let value_of = |member: usize| Ok(calls.get(member).ok_or(Illegal::Stray)?.operands[0]);
    // Each starts with the identity, so there is one more than there are work-items.
    let running = |op: Math| -> Result<Vec<u64>> {
        let mut totals = vec![ty.encode_integer(match op {
            Math::Min => ty.greatest(),
            Math::Max => ty.least(),
            _ => 0,
        })];
        for (index, call) in calls.iter().enumerate() {
            totals.push(arithmetic::math(op, ty, [totals[index], call.operands[0], 0])?);
        }
        Ok(totals)
    };
    match function {
        Collective::Barrier { .. } => for_all(0),
        Collective::Any => for_all(calls.iter().any(|call| call.operands[0] != 0).into()),
        Collective::All => for_all(calls.iter().all(|call| call.operands[0] != 0).into()),
        Collective::Reduce(op) => for_all(running(op)?[calls.len()]),
        Collective::ScanInclusive(op) => Ok(running(op)?[1..].to_vec()),
        Collective::ScanExclusive(op) => Ok(running(op)?[..calls.len()].to_vec()),
        Collective::Shuffle => {
            calls.iter().map(|call| value_of(call.operands[1] as usize)).collect()
        }
        Collective::Broadcast => {
            let source = &calls[0].operands[1..];
            require(calls.iter().all(|call| call.operands[1..] == *source), Illegal::Divergence)?;
            let position = [0, 1, 2].map(|axis| source.get(axis).map_or(0, |&id| id as usize));
            let is_inside = (0..3).all(|axis| position[axis] < sizes[axis]);
            require(is_inside || team == Team::SubGroup, Illegal::Stray)?;
            for_all(value_of(ids::linear(position, sizes))?)
        }
    }
}
