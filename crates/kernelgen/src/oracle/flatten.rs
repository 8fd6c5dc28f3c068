//! Turns statements into a list with jumps, so that a work-item can stop anywhere and go on later.

use std::collections::HashMap;

use super::{Illegal, Result};
use crate::language::{Block, Expr, Op, Program, Stmt};

/// A place in the code.
#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub enum Mark {
    Function(usize),
    Label(usize),
    Made(usize),
}

pub enum Instruction<'a> {
    /// Evaluates, and assigns to the place if there is one.
    Compute(Option<&'a Expr>, &'a Expr),
    Jump(Mark),
    JumpUnless(&'a Expr, Mark),
    /// Falls through if no case fits.
    Switch(&'a Expr, Vec<(Option<u64>, Mark)>),
    Return(Option<&'a Expr>),
}

#[derive(Default)]
pub struct Code<'a> {
    pub instructions: Vec<Instruction<'a>>,
    /// For each function, the variables that it declares.
    pub locals: Vec<Vec<usize>>,
    positions: HashMap<Mark, usize>,
    marks_made: usize,
}

/// What the enclosing statements give a meaning to.
#[derive(Clone, Copy, Default)]
struct Enclosing {
    end: Option<Mark>,
    next_round: Option<Mark>,
    switch: Option<usize>,
}

impl<'a> Code<'a> {
    pub fn new(program: &'a Program) -> Result<Code<'a>> {
        let mut code = Code::default();
        for (id, function) in program.functions.iter().enumerate() {
            code.place(Mark::Function(id));
            code.block(&function.body, Enclosing::default())?;
            code.instructions.push(Instruction::Return(None));
            code.locals.push(program.locals(function));
        }
        let is_lost = |instruction: &Instruction| matches!(instruction, Instruction::Jump(mark) if !code.positions.contains_key(mark));
        if code.instructions.iter().any(is_lost) { Err(Illegal::Malformed) } else { Ok(code) }
    }

    pub fn position(&self, mark: Mark) -> usize {
        self.positions[&mark]
    }

    fn marks<const N: usize>(&mut self) -> [Mark; N] {
        self.marks_made += N;
        std::array::from_fn(|index| Mark::Made(self.marks_made - index))
    }

    fn place(&mut self, mark: Mark) {
        self.positions.insert(mark, self.instructions.len());
    }

    fn jump(&mut self, mark: Option<Mark>) -> Result<()> {
        self.instructions.push(Instruction::Jump(mark.ok_or(Illegal::Malformed)?));
        Ok(())
    }

    fn block(&mut self, block: &'a Block, enclosing: Enclosing) -> Result<()> {
        block.iter().try_for_each(|statement| self.statement(statement, enclosing))
    }

    fn statement(&mut self, statement: &'a Stmt, enclosing: Enclosing) -> Result<()> {
        let [start, middle, end] = self.marks();
        let in_loop = Enclosing { end: Some(end), next_round: Some(middle), ..enclosing };
        self.place(start);
        match statement {
            Stmt::Assign(place, value) => {
                self.instructions.push(Instruction::Compute(Some(place), value))
            }
            Stmt::Evaluate(value) => match value.op {
                Op::Call(_) | Op::Atomic { .. } | Op::Collective(..) => {
                    self.instructions.push(Instruction::Compute(None, value))
                }
                _ => return Err(Illegal::Malformed),
            },
            Stmt::If(test, then, otherwise) => {
                self.instructions.push(Instruction::JumpUnless(test, middle));
                self.block(then, enclosing)?;
                self.jump(Some(end))?;
                self.place(middle);
                self.block(otherwise, enclosing)?;
            }
            Stmt::For { test, step, body } => {
                self.instructions.push(Instruction::JumpUnless(test, end));
                self.block(body, in_loop)?;
                self.place(middle);
                self.block(step, enclosing)?;
                self.jump(Some(start))?;
            }
            Stmt::DoWhile(body, test) => {
                self.block(body, in_loop)?;
                self.place(middle);
                self.instructions.push(Instruction::JumpUnless(test, end));
                self.jump(Some(start))?;
            }
            Stmt::Switch(value, body) => {
                let switch = Some(self.instructions.len());
                self.instructions.push(Instruction::Switch(value, Vec::new()));
                self.jump(Some(end))?;
                self.block(body, Enclosing { end: Some(end), switch, ..enclosing })?;
            }
            Stmt::Case(value) => match enclosing.switch.map(|at| &mut self.instructions[at]) {
                Some(Instruction::Switch(_, cases)) if cases.iter().all(|it| it.0 != *value) => {
                    cases.push((*value, start))
                }
                _ => return Err(Illegal::Malformed),
            },
            Stmt::Label(label) => self.place(Mark::Label(*label)),
            Stmt::Goto(label) => self.jump(Some(Mark::Label(*label)))?,
            Stmt::Break => self.jump(enclosing.end)?,
            Stmt::Continue => self.jump(enclosing.next_round)?,
            Stmt::Return(value) => self.instructions.push(Instruction::Return(value.as_ref())),
        }
        self.place(end);
        Ok(())
    }
}
