//! Types and their layout.

use std::rc::Rc;

use super::Scalar;

/// A scalar, or a vector of them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Number {
    pub scalar: Scalar,
    pub lanes: usize,
}

impl Number {
    pub fn of(self, scalar: Scalar) -> Number {
        Number { scalar, ..self }
    }

    pub fn size(self) -> usize {
        self.scalar.size() * self.lanes.next_power_of_two()
    }

    /// The type of a comparison.
    pub fn truth(self) -> Number {
        self.of(if self.lanes == 1 { Scalar::Int } else { self.scalar.signed() })
    }
}

impl From<Scalar> for Number {
    fn from(scalar: Scalar) -> Number {
        Number { scalar, lanes: 1 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Space {
    Private,
    Local,
    Global,
    Constant,
    Generic,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Void,
    Number(Number),
    Array(Rc<Type>, usize),
    Record(Rc<Record>),
    Pointer(Rc<Pointer>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Pointer {
    pub space: Space,
    pub target: Type,
    /// It is declared as a `ulong`. A type of its own keeps addresses out of results.
    pub is_integer: bool,
}

/// A struct or a union.
#[derive(Debug, PartialEq)]
pub struct Record {
    pub id: usize,
    pub is_union: bool,
    /// Each with its offset.
    pub fields: Vec<(usize, Type)>,
    size: usize,
    align: usize,
}

impl Record {
    pub fn new(id: usize, is_union: bool, types: Vec<Type>) -> Record {
        let (mut fields, mut end, mut align) = (Vec::new(), 0usize, 1);
        for ty in types {
            let offset = if is_union { 0 } else { end.next_multiple_of(ty.align()) };
            (end, align) = (end.max(offset + ty.size()), align.max(ty.align()));
            fields.push((offset, ty));
        }
        Record { id, is_union, fields, size: end.next_multiple_of(align), align }
    }

    /// The fields that an initialiser names. A union's first member covers all of it.
    pub fn initialised_fields(&self) -> &[(usize, Type)] {
        if self.is_union { &self.fields[..1] } else { &self.fields }
    }
}

impl<T: Into<Number>> From<T> for Type {
    fn from(number: T) -> Type {
        Type::Number(number.into())
    }
}

impl Type {
    pub fn array(self, length: usize) -> Type {
        Type::Array(Rc::new(self), length)
    }

    pub fn pointer(self, space: Space) -> Type {
        Type::Pointer(Rc::new(Pointer { space, target: self, is_integer: false }))
    }

    pub fn size(&self) -> usize {
        match self {
            Type::Void => 0,
            Type::Number(number) => number.size(),
            Type::Array(element, length) => element.size() * length,
            Type::Record(record) => record.size,
            Type::Pointer(_) => 8,
        }
    }

    pub fn align(&self) -> usize {
        match self {
            Type::Array(element, _) => element.align(),
            Type::Record(record) => record.align,
            _ => self.size(),
        }
    }

    pub fn is_number(&self) -> bool {
        matches!(self, Type::Number(_))
    }

    /// How a value that is no aggregate is held.
    pub fn number(&self) -> Number {
        match self {
            Type::Number(number) => *number,
            Type::Pointer(_) => Scalar::ULong.into(),
            _ => panic!("{self} is no number"),
        }
    }

    pub fn as_pointer(&self) -> &Pointer {
        match self {
            Type::Pointer(pointer) => pointer,
            _ => panic!("{self} is no pointer"),
        }
    }

    /// Visits each scalar and pointer in a value at `offset`, and so no padding.
    pub fn each_leaf(&self, offset: usize, visit: &mut impl FnMut(usize, &Type)) {
        match self {
            Type::Void => {}
            Type::Number(Number { scalar, lanes }) => (0..*lanes)
                .for_each(|lane| visit(offset + lane * scalar.size(), &Type::from(*scalar))),
            Type::Array(element, length) => (0..*length)
                .for_each(|index| element.each_leaf(offset + index * element.size(), visit)),
            Type::Record(record) => record
                .initialised_fields()
                .iter()
                .for_each(|(at, ty)| ty.each_leaf(offset + at, visit)),
            Type::Pointer(_) => visit(offset, self),
        }
    }

    pub fn holds_pointers(&self) -> bool {
        let mut found = false;
        self.each_leaf(0, &mut |_, leaf| found |= !leaf.is_number());
        found
    }
}
