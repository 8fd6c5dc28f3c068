//! Chooses types, and values for them.

use super::{Feature, Generator};
use crate::language::{Number, Scalar, Type};
use crate::setup::Data;

impl Generator<'_> {
    fn fresh_scalar(&self) -> Scalar {
        use Scalar::*;
        let weight = |feature, weight| if self.has(feature) { weight } else { 0 };
        let choices: [(u64, &[Scalar]); 6] = [
            (2, &[UInt, UInt, Int]),
            (weight(Feature::SmallIntegers, 4), &[Char, UChar, Short, UShort]),
            (weight(Feature::Longs, 3), &[Long, ULong]),
            (weight(Feature::Halves, 4), &[Half]),
            (weight(Feature::Floats, 4), &[Float]),
            (weight(Feature::Doubles, 4), &[Double]),
        ];
        self.dice.pick(self.dice.weighted(&choices))
    }

    /// Wide vectors are rare, as they take long to build.
    pub(super) fn vector_lanes(&self) -> usize {
        self.dice.weighted(&[(8, 2), (5, 3), (10, 4), (2, 8), (1, 16)])
    }

    pub(super) fn fresh_number_type(&self) -> Number {
        let lanes = if self.tries(Feature::Vectors, 60) { self.vector_lanes() } else { 1 };
        Number { scalar: self.fresh_scalar(), lanes }
    }

    pub(super) fn number_type(&self) -> Number {
        if self.dice.chance(8) { self.fresh_number_type() } else { self.dice.pick(&self.palette) }
    }

    pub(super) fn element_type(&self) -> Type {
        let record = self.dice.among(&self.records).filter(|_| self.dice.chance(35));
        record.cloned().unwrap_or_else(|| self.number_type().into())
    }

    pub(super) fn array_of(&self, element: Type) -> Type {
        let length = self.dice.pick(&[2, 2, 3, 4, 4, 5, 8, 13, 70]);
        let fitting = (288 / element.size()).max(2);
        element.array(length.min(fitting))
    }

    pub(super) fn choose_types(&mut self) {
        self.palette = (0..self.dice.between(1, 3)).map(|_| self.fresh_number_type()).collect();
        if self.has(Feature::Unions) {
            let ty = self.union_type();
            self.records.push(ty);
        }
        while self.has(Feature::Structs) && (self.records.is_empty() || self.dice.chance(40)) {
            let ty = self.struct_type(Vec::new());
            self.records.push(ty);
        }
    }

    pub(super) fn struct_type(&mut self, required: Vec<Type>) -> Type {
        let field = |_| match self.element_type() {
            ty if ty.size() > 64 => Scalar::UInt.into(),
            ty if ty.size() <= 8 && self.dice.chance(25) => ty.array(2 + self.dice.index(3)),
            ty => ty,
        };
        let count = self.dice.between(if required.is_empty() { 2 } else { 0 }, 3);
        let fields = self.dice.shuffled((0..count).map(field).chain(required));
        self.case.program.record(false, fields)
    }

    /// All members have one size and no padding, so every byte is always defined.
    fn union_type(&mut self) -> Type {
        let size = self.dice.pick(&[4, 8, 8, 16]);
        let member = |scalar: Scalar| match size / scalar.size() {
            0 => Type::from(Scalar::UChar).array(size),
            1 => scalar.into(),
            lanes if self.tries(Feature::Vectors, 50) => Number { scalar, lanes }.into(),
            length => Type::from(scalar).array(length),
        };
        let integer = || Scalar::integer(1 << self.dice.below(4), self.dice.chance(30));
        let mut members = vec![member(integer()), member(integer())];
        members.extend(self.dice.chance(40).then(|| member(self.fresh_scalar())));
        self.case.program.record(true, members)
    }

    pub(super) fn scalar_value(&self, scalar: Scalar) -> u64 {
        let dice = self.dice;
        let small = dice.below(41) as i128 - 8;
        match (scalar.is_float(), dice.below(20)) {
            (_, 0..=5) => scalar.encode_integer(small),
            (true, 6..=17) => scalar.encode_float(dice.below(1 << 30) as f64 / 2e7 - 20.0),
            (true, 18) => {
                scalar.encode_float(dice.pick(&[-0.0, 0.5, f64::INFINITY, f64::NAN, -3e9]))
            }
            (false, 6..=8) => {
                let power = 1i128 << dice.below(scalar.bits().into());
                scalar.encode_integer(dice.pick(&[power, power - 1, -power, scalar.least(), -1]))
            }
            _ => dice.word() & scalar.mask(),
        }
    }

    /// `count` values whose scalars come from `next`, and whose pointers are null.
    pub(super) fn data_from(ty: &Type, count: u64, mut next: impl FnMut(Scalar) -> u64) -> Data {
        let all = ty.clone().array(count as usize);
        let mut data = Data { bytes: vec![0; all.size()], pointers: Vec::new() };
        all.each_leaf(0, &mut |at, leaf| match leaf {
            Type::Number(Number { scalar, .. }) => {
                scalar.write(&mut data.bytes[at..], next(*scalar))
            }
            _ => data.pointers.push(at),
        });
        data
    }

    pub(super) fn data(&self, ty: &Type, count: u64) -> Data {
        let zeros = self.dice.pick(&[0, 0, 10, 50]);
        let next = |scalar| if self.dice.chance(zeros) { 0 } else { self.scalar_value(scalar) };
        Self::data_from(ty, count, next)
    }
}
