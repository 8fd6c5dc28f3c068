//! Makes well-typed expressions.

use super::*;

impl Expr {
    pub fn new(op: Op, ty: impl Into<Type>, operands: impl Into<Vec<Expr>>) -> Expr {
        Expr { op, ty: ty.into(), operands: operands.into() }
    }

    pub fn literal(ty: impl Into<Number>, value: impl Into<i128>) -> Expr {
        let ty = ty.into();
        Expr::new(Op::Literal(ty.scalar.encode_integer(value.into())), ty, [])
    }

    pub fn int(value: u64) -> Expr {
        Expr::literal(Scalar::Int, value)
    }

    pub fn query(query: Query, axis: usize) -> Expr {
        let ty = if query.is_of_sub_groups() { Scalar::UInt } else { Scalar::ULong };
        Expr::new(Op::Query(query, axis), ty, [])
    }

    pub fn math(op: Math, operands: impl Into<Vec<Expr>>) -> Expr {
        let operands = operands.into();
        Expr::new(Op::Math(op), operands[0].ty.clone(), operands)
    }

    /// Converts each lane.
    pub fn cast(self, scalar: Scalar) -> Expr {
        let from = self.ty.number();
        match self.op {
            _ if from.scalar == scalar => self,
            Op::Literal(bits) if !from.scalar.is_float() => {
                Expr::literal(from.of(scalar), from.scalar.to_integer(bits))
            }
            _ => Expr::new(Op::Convert { saturates: false }, from.of(scalar), [self]),
        }
    }

    /// `other` is converted to this one's type.
    pub fn with(self, op: Math, other: Expr) -> Expr {
        let other = other.cast(self.scalar());
        Expr::math(op, [self, other])
    }

    pub fn by(self, op: Math, constant: u64) -> Expr {
        let constant = Expr::literal(self.ty.number(), constant);
        Expr::math(op, [self, constant])
    }

    /// `other` is converted to this one's type.
    pub fn compare(self, relation: Relation, other: Expr) -> Expr {
        let ty = self.ty.number();
        Expr::new(Op::Compare(relation), ty.truth(), [self, other.cast(ty.scalar)])
    }

    pub fn is(self, relation: Relation, constant: u64) -> Expr {
        let constant = Expr::literal(self.ty.number(), constant);
        self.compare(relation, constant)
    }

    pub fn and_then(self, other: Expr) -> Expr {
        Expr::new(Op::AndThen, Scalar::Int, [self, other])
    }

    /// By a scalar test, or lane by lane.
    pub fn choose(self, then: Expr, otherwise: Expr) -> Expr {
        let ty = then.ty.clone();
        match self.ty.number().lanes {
            1 => Expr::new(Op::Conditional, ty, [self, then, otherwise]),
            _ => Expr::new(Op::Select, ty, [otherwise, then, self]),
        }
    }

    pub fn swizzle(self, lanes: Vec<usize>) -> Expr {
        let ty = Number { scalar: self.scalar(), lanes: lanes.len() };
        Expr::new(Op::Swizzle(lanes), ty, [self])
    }

    pub fn field(self, index: usize) -> Expr {
        let Type::Record(record) = &self.ty else { panic!("{} has no fields", self.ty) };
        Expr::new(Op::Field(index), record.fields[index].1.clone(), [self])
    }

    /// Subscripts a pointer, an array or a vector.
    pub fn at(self, index: Expr) -> Expr {
        match self.ty.clone() {
            Type::Array(element, _) => Expr::new(Op::Element, (*element).clone(), [self, index]),
            Type::Number(vector) => Expr::new(Op::Component, vector.scalar, [self, index]),
            ty => {
                let Pointer { space, target, .. } = ty.as_pointer().clone();
                let pointer = self.pointer_cast(target.clone().pointer(space));
                Expr::new(Op::Target, target, [pointer, index])
            }
        }
    }

    pub fn offset(self, index: Expr) -> Expr {
        Expr::new(Op::Offset, self.ty.clone(), [self, index])
    }

    pub fn pointer_cast(self, ty: Type) -> Expr {
        if self.ty == ty { self } else { Expr::new(Op::PointerCast, ty, [self]) }
    }
}

impl Program {
    pub fn declare(&mut self, ty: Type, space: Space, initial: Option<Vec<u8>>) -> Expr {
        self.variables.push(Variable { ty: ty.clone(), space, initial, is_restrict: false });
        Expr::new(Op::Variable(self.variables.len() - 1), ty, [])
    }

    pub fn record(&mut self, is_union: bool, fields: Vec<Type>) -> Type {
        let record = std::rc::Rc::new(Record::new(self.records.len(), is_union, fields));
        self.records.push(record.clone());
        Type::Record(record)
    }

    pub fn space_of(&self, place: &Expr) -> Space {
        match place.op {
            Op::Variable(id) => self.variables[id].space,
            Op::Target | Op::Packed => place.operands[0].ty.as_pointer().space,
            _ => self.space_of(&place.operands[0]),
        }
    }

    pub fn address_of(&self, place: Expr) -> Expr {
        Expr::new(Op::AddressOf, place.ty.clone().pointer(self.space_of(&place)), [place])
    }
}
