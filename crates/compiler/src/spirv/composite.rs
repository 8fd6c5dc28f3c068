//! Building vectors, arrays and structs, and taking them apart.

use anyhow::{Result, ensure};
use rspirv::spirv::Op;

use super::Reader;
use super::instruction::{Id, Instruction};
use crate::llvm::{Type, Value};

/// In a shuffle, a lane whose value does not matter.
const ANY_LANE: u32 = u32::MAX;

impl Reader<'_> {
    pub(super) fn composite(&mut self, instruction: &Instruction) -> Result<Option<Value>> {
        Ok(Some(match instruction.op {
            Op::CompositeConstruct => self.construct(instruction)?,
            Op::CompositeExtract => {
                let (whole, path) = (self.operand(instruction, 0)?, instruction.rest(1));
                self.type_at(whole.ty, path)?;
                path.iter().fold(whole.value, |whole, &index| self.extract(whole, index))
            }
            Op::CompositeInsert => {
                let (whole, path) = (self.operand(instruction, 1)?, instruction.rest(2));
                let part = self.value_of(instruction, 0, self.type_at(whole.ty, path)?)?;
                self.insert_at(whole.value, path, part)
            }
            Op::VectorExtractDynamic => {
                let vector = self.value_if(instruction, 0, Type::is_vector)?;
                let lane = self.integer(instruction, 1, Type::i32())?;
                self.builder.extract_element(vector, lane)
            }
            Op::VectorInsertDynamic => {
                let vector = self.value_if(instruction, 0, Type::is_vector)?;
                let element = self.value_of(instruction, 1, vector.ty().scalar())?;
                let lane = self.integer(instruction, 2, Type::i32())?;
                self.builder.insert_element(vector, element, lane)
            }
            Op::VectorShuffle => self.shuffle(instruction)?,
            _ => return Ok(None),
        }))
    }

    fn type_at(&self, whole: Id, path: &[u32]) -> Result<Type> {
        self.types
            .ir(path.iter().try_fold(whole, |ty, &index| self.types.part(ty, index.into()))?)
    }

    pub(super) fn extract(&self, whole: Value, index: u32) -> Value {
        if whole.ty().is_vector() {
            self.builder.extract_element(whole, Value::i32(index))
        } else {
            self.builder.extract_value(whole, index)
        }
    }

    fn insert_at(&self, whole: Value, path: &[u32], part: Value) -> Value {
        let part = match path {
            [] => return part,
            [_] => part,
            [index, deeper @ ..] => self.insert_at(self.extract(whole, *index), deeper, part),
        };
        if whole.ty().is_vector() {
            self.builder.insert_element(whole, part, Value::i32(path[0]))
        } else {
            self.builder.insert_value(whole, part, path[0])
        }
    }

    /// A value of `ty` from all of its parts.
    pub(super) fn assemble(&self, ty: Type, parts: &[Value]) -> Value {
        if parts.iter().all(|part| part.is_constant()) {
            return ty.const_composite(parts);
        }
        (0..)
            .zip(parts)
            .fold(ty.poison(), |whole, (index, &part)| self.insert_at(whole, &[index], part))
    }

    /// The components of a vector, or a scalar itself.
    pub(super) fn lanes(&self, value: Value) -> Vec<Value> {
        if !value.ty().is_vector() {
            return vec![value];
        }
        (0..value.ty().lanes()).map(|lane| self.extract(value, lane)).collect()
    }

    fn construct(&mut self, instruction: &Instruction) -> Result<Value> {
        let ty = self.result_type(instruction)?;
        if !ty.is_vector() {
            let parts = self.parts(instruction)?;
            return Ok(self.assemble(ty, &parts));
        }
        let mut lanes = Vec::new();
        for index in 0..instruction.operands.len() {
            let part = self.value_if(instruction, index, |part| part.scalar() == ty.scalar())?;
            lanes.extend(self.lanes(part));
        }
        ensure!(lanes.len() as u32 == ty.lanes(), "its result has {} components", ty.lanes());
        Ok(self.assemble(ty, &lanes))
    }

    /// IR shuffles two vectors of one length, so both are widened to the longer.
    fn shuffle(&mut self, instruction: &Instruction) -> Result<Value> {
        let a = self.value_if(instruction, 0, Type::is_vector)?;
        let b =
            self.value_if(instruction, 1, |ty| ty.is_vector() && ty.scalar() == a.ty().scalar())?;
        let (first, second, picks) = (a.ty().lanes(), b.ty().lanes(), instruction.rest(2));
        let exists = |&lane: &u32| lane == ANY_LANE || lane < first + second;
        ensure!(
            (2..=16).contains(&picks.len()) && picks.iter().all(exists),
            "its components are wrong"
        );
        let width = first.max(second);
        let [a, b] = [a, b].map(|vector| self.resize_vector(vector, width));
        let lanes = picks.iter().map(|&lane| match lane {
            ANY_LANE => 0,
            _ if lane < first => lane,
            _ => lane - first + width,
        });
        Ok(self.builder.shuffle(a, b, lanes))
    }

    /// Drops components, or repeats the last. A scalar counts as one component.
    pub(super) fn resize_vector(&self, value: Value, width: u32) -> Value {
        match (value.ty().lanes(), width) {
            (lanes, _) if lanes == width => value,
            (1, _) => self.builder.splat(value, width),
            (_, 1) => self.extract(value, 0),
            (lanes, _) => {
                self.builder.shuffle(value, value, (0..width).map(|lane| lane.min(lanes - 1)))
            }
        }
    }
}
