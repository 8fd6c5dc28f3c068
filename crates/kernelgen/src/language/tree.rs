//! The syntax tree.

use std::rc::Rc;

use super::{Atomic, Collective, Math, Query, Record, Relation, Scalar, Space, Team, Type};

#[derive(Clone, Debug, PartialEq)]
pub struct Expr {
    pub op: Op,
    pub ty: Type,
    pub operands: Vec<Expr>,
}

/// Only the last three have effects. They stand alone, or as the value assigned to a variable, so
/// the order of evaluation never matters.
#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    /// The bits of every lane.
    Literal(u64),
    Variable(usize),
    /// `pointer[index]`
    Target,
    /// `array[index]`
    Element,
    /// `vector[index]`
    Component,
    /// `vloadN(0, pointer)`, or `vstoreN` when assigned to.
    Packed,
    Field(usize),
    Swizzle(Vec<usize>),
    AddressOf,
    /// `pointer + index`
    Offset,
    /// From one pointer type to another.
    PointerCast,
    Query(Query, usize),
    Math(Math),
    Compare(Relation),
    Convert {
        saturates: bool,
    },
    /// `as_type`
    Reinterpret,
    /// A vector literal.
    Compose,
    /// `shuffle(vector, mask)`
    Shuffle,
    /// `select` on vectors.
    Select,
    /// `test ? a : b` with a scalar test.
    Conditional,
    AndThen,
    OrElse,
    Any,
    All,
    Call(usize),
    Atomic {
        op: Atomic,
        is_c11: bool,
    },
    Collective(Team, Collective),
}

impl Expr {
    pub fn scalar(&self) -> Scalar {
        self.ty.number().scalar
    }

    pub fn visit(&self, visit: &mut impl FnMut(&Expr)) {
        visit(self);
        self.operands.iter().for_each(|operand| operand.visit(visit));
    }
}

pub type Block = Vec<Stmt>;

#[derive(Clone, Debug, PartialEq)]
pub enum Stmt {
    Assign(Expr, Expr),
    Evaluate(Expr),
    If(Expr, Block, Block),
    /// The step holds only assignments.
    For {
        test: Expr,
        step: Block,
        body: Block,
    },
    DoWhile(Block, Expr),
    Switch(Expr, Block),
    /// `None` is `default`.
    Case(Option<u64>),
    Label(usize),
    Goto(usize),
    Break,
    Continue,
    Return(Option<Expr>),
}

/// The expressions and blocks directly in a statement, by whichever reference it is given.
macro_rules! parts {
    ($statement:expr) => {
        match $statement {
            Stmt::Assign(place, value) => (vec![place, value], vec![]),
            Stmt::Evaluate(value) | Stmt::Return(Some(value)) => (vec![value], vec![]),
            Stmt::If(test, then, otherwise) => (vec![test], vec![then, otherwise]),
            Stmt::For { test, step, body } => (vec![test], vec![body, step]),
            Stmt::DoWhile(body, test) | Stmt::Switch(test, body) => (vec![test], vec![body]),
            _ => (vec![], vec![]),
        }
    };
}

impl Stmt {
    pub fn parts(&self) -> (Vec<&Expr>, Vec<&Block>) {
        parts!(self)
    }

    pub fn parts_mut(&mut self) -> (Vec<&mut Expr>, Vec<&mut Block>) {
        parts!(self)
    }

    pub fn visit(&self, visit: &mut impl FnMut(&Expr)) {
        let (expressions, blocks) = self.parts();
        expressions.into_iter().for_each(|expr| expr.visit(visit));
        blocks.into_iter().flatten().for_each(|statement| statement.visit(visit));
    }
}

/// Declared at the top of its function, so that no jump passes an initialiser; or, if it is in
/// constant memory, before all functions.
#[derive(Clone, Debug)]
pub struct Variable {
    pub ty: Type,
    pub space: Space,
    pub initial: Option<Vec<u8>>,
    pub is_restrict: bool,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub result: Type,
    pub parameters: Vec<usize>,
    pub body: Block,
}

impl Function {
    /// What the body mentions, sorted: the ids that `id_of` finds in its operations.
    fn mentioned(&self, id_of: impl Fn(&Op) -> Option<usize>) -> Vec<usize> {
        let mut ids = Vec::new();
        self.body.iter().for_each(|statement| statement.visit(&mut |e| ids.extend(id_of(&e.op))));
        ids.sort_unstable();
        ids.dedup();
        ids
    }

    pub fn variables(&self) -> Vec<usize> {
        self.mentioned(|op| if let Op::Variable(id) = op { Some(*id) } else { None })
    }

    pub fn callees(&self) -> Vec<usize> {
        self.mentioned(|op| if let Op::Call(id) = op { Some(*id) } else { None })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Program {
    pub records: Vec<Rc<Record>>,
    pub variables: Vec<Variable>,
    /// Each calls only earlier ones. The last is the kernel.
    pub functions: Vec<Function>,
}

impl Program {
    pub fn kernel(&self) -> &Function {
        self.functions.last().expect("a program has a kernel")
    }

    /// The variables that a function declares.
    pub fn locals(&self, function: &Function) -> Vec<usize> {
        let is_local = |id: &usize| {
            !function.parameters.contains(id) && self.variables[*id].space != Space::Constant
        };
        function.variables().into_iter().filter(is_local).collect()
    }
}
