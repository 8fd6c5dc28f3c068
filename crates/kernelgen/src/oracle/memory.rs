//! All address spaces, with every access checked.

use std::ops::Range;

use super::races::{Access, History, Visitor};
use super::{Illegal, Result, require};
use crate::case::Case;
use crate::language::{Scalar, Space, Team};
use crate::setup::{Address, Storage};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Unset,
    Known,
    /// Part of a NaN of this type, whose bits are not specified.
    Nan(Scalar),
}

#[derive(Clone, Debug, Default)]
pub struct Contents {
    pub bytes: Vec<u8>,
    pub states: Vec<State>,
}

impl Contents {
    pub fn known(bytes: &[u8]) -> Contents {
        Contents { bytes: bytes.to_vec(), states: vec![State::Known; bytes.len()] }
    }

    pub fn unset(size: usize) -> Contents {
        Contents { bytes: vec![0; size], states: vec![State::Unset; size] }
    }

    pub fn scalar(ty: Scalar, bits: u64) -> Contents {
        let mut contents = Contents::unset(ty.size());
        contents.put(0, ty, bits);
        contents
    }

    pub fn put(&mut self, at: usize, ty: Scalar, bits: u64) {
        ty.write(&mut self.bytes[at..], bits);
        let state = if ty.is_nan(bits) { State::Nan(ty) } else { State::Known };
        self.states[at..][..ty.size()].fill(state);
    }

    fn get(&self, at: usize, ty: Scalar) -> Result<u64> {
        let states = &self.states[at..][..ty.size()];
        if states.iter().any(|state| *state != State::Known) {
            require(!states.contains(&State::Unset), Illegal::Uninitialised)?;
            require(states.iter().all(|state| *state == State::Nan(ty)), Illegal::Unspecified)?;
        }
        Ok(ty.read(&self.bytes[at..]))
    }
}

struct Object {
    space: Space,
    size: usize,
    lead: u64,
    /// A private object has a copy for each work-item of the group.
    contents: Contents,
    /// For each byte that work-items share.
    histories: Vec<History>,
}

impl Object {
    fn new(space: Space, size: usize, lead: u64, initial: Option<&Vec<u8>>) -> Object {
        let contents =
            initial.map_or_else(|| Contents::unset(size), |bytes| Contents::known(bytes));
        let shared = if matches!(space, Space::Local | Space::Global) { size } else { 0 };
        Object { space, size, lead, contents, histories: vec![History::default(); shared] }
    }
}

pub struct Memory {
    objects: Vec<Object>,
    allocation_count: usize,
    /// For each work-item of the group, how it visits local and global memory.
    visitors: Vec<[Visitor; 2]>,
    groups_started: u16,
    /// The work-item that runs, by its linear local id.
    pub item: usize,
}

impl Memory {
    pub fn new(case: &Case) -> Memory {
        let allocations = case.setup.allocations.iter().map(|it| {
            let space = if it.storage == Storage::Local { Space::Local } else { Space::Global };
            Object::new(space, it.data.bytes.len(), it.lead, Some(&it.data.bytes))
        });
        let variables = case.program.variables.iter();
        let variables =
            variables.map(|it| Object::new(it.space, it.ty.size(), 0, it.initial.as_ref()));
        Memory {
            objects: allocations.chain(variables).collect(),
            allocation_count: case.setup.allocations.len(),
            visitors: Vec::new(),
            groups_started: 0,
            item: 0,
        }
    }

    pub fn allocations(&self) -> Vec<Contents> {
        self.objects[..self.allocation_count].iter().map(|it| it.contents.clone()).collect()
    }

    pub fn variable(&self, id: usize) -> Address {
        Address::of(self.allocation_count + id)
    }

    pub fn start_launch(&mut self) {
        self.objects.iter_mut().for_each(|object| object.histories.fill(History::default()));
    }

    pub fn start_group(&mut self, items: usize, sub_group_size: usize) {
        self.groups_started += 1;
        let visitor = |item| Visitor {
            group: self.groups_started,
            sub_group: (item / sub_group_size) as u16,
            item: item as u16,
            ..Visitor::default()
        };
        self.visitors = (0..items).map(|item| [visitor(item); 2]).collect();
        for object in &mut self.objects {
            match object.space {
                Space::Private => object.contents = Contents::unset(object.size * items),
                Space::Local => {
                    object.contents = Contents::unset(object.size);
                    object.histories.fill(History::default());
                }
                _ => {}
            }
        }
    }

    /// The running work-item passes a barrier that fences local memory, global memory or both.
    pub fn fence(&mut self, team: Team, fences: [bool; 2]) {
        for (visitor, is_fenced) in self.visitors[self.item].iter_mut().zip(fences) {
            let epoch =
                if team == Team::WorkGroup { &mut visitor.epoch } else { &mut visitor.sub_epoch };
            *epoch = epoch.wrapping_add(is_fenced.into());
        }
    }

    /// A pointer may not leave its object, even if it is never followed.
    pub fn offset(&self, address: Address, bytes: i128) -> Result<Address> {
        let (id, offset) = address.split().ok_or(Illegal::OutOfBounds)?;
        let Object { lead, size, .. } = self.objects[id];
        let reach = -i128::from(lead)..=size as i128;
        require(reach.contains(&(i128::from(offset) + bytes)), Illegal::OutOfBounds)?;
        Ok(address.plus(bytes as i64))
    }

    fn access(
        &mut self,
        address: Address,
        size: usize,
        access: Access,
    ) -> Result<(&mut Contents, Range<usize>)> {
        let (id, offset) = address.split().ok_or(Illegal::OutOfBounds)?;
        let object = &mut self.objects[id];
        let before = if object.lead > 0 { Illegal::Stray } else { Illegal::OutOfBounds };
        let mut start = usize::try_from(offset).map_err(|_| before)?;
        require(start + size <= object.size, Illegal::OutOfBounds)?;
        match object.space {
            Space::Private => start += self.item * object.size,
            Space::Constant => require(matches!(access, Access::Read), Illegal::Malformed)?,
            space => {
                let visitor = self.visitors[self.item][usize::from(space == Space::Global)];
                let mut histories = object.histories[start..][..size].iter_mut();
                histories.try_for_each(|history| history.record(access, visitor))?;
            }
        }
        Ok((&mut object.contents, start..start + size))
    }

    pub fn load(&mut self, address: Address, ty: Scalar, access: Access) -> Result<u64> {
        let is_local =
            address.split().is_some_and(|(id, _)| self.objects[id].space == Space::Local);
        let (contents, bytes) = self.access(address, ty.size(), access)?;
        contents.get(bytes.start, ty).map_err(|why| match why {
            Illegal::Uninitialised if is_local => Illegal::UnwrittenLocal,
            _ => why,
        })
    }

    pub fn store(&mut self, address: Address, ty: Scalar, bits: u64, access: Access) -> Result<()> {
        let (contents, bytes) = self.access(address, ty.size(), access)?;
        contents.put(bytes.start, ty, bits);
        Ok(())
    }

    pub fn copy_out(&mut self, address: Address, size: usize) -> Result<Contents> {
        let (Contents { bytes, states }, range) = self.access(address, size, Access::Read)?;
        Ok(Contents { bytes: bytes[range.clone()].to_vec(), states: states[range].to_vec() })
    }

    pub fn copy_in(&mut self, address: Address, value: &Contents) -> Result<()> {
        let (contents, range) = self.access(address, value.bytes.len(), Access::Write)?;
        contents.bytes[range.clone()].copy_from_slice(&value.bytes);
        contents.states[range].copy_from_slice(&value.states);
        Ok(())
    }
}
