//! Functions that the kernel calls.

use super::Generator;
use super::numbers::wrapping;
use super::places::Use;
use super::scope::{Bounded, Scope, Sharing, View};
use crate::language::{Block, Expr, Function, Math, Op, Stmt, Type};

impl Generator<'_> {
    pub(super) fn call(&mut self) -> Option<Block> {
        let known = self.dice.among(&self.scope.callable).filter(|_| self.dice.chance(60)).cloned();
        let (id, mut arguments) = known.unwrap_or_else(|| self.helper());
        let Function { result, parameters, .. } = self.case.program.functions[id].clone();
        for &parameter in &parameters[arguments.len()..] {
            arguments.push(self.value(&self.case.program.variables[parameter].ty, 1)?);
        }
        let (call, mut block) = (Expr::new(Op::Call(id), result.clone(), arguments), Block::new());
        if result == Type::Void {
            return Some(vec![Stmt::Evaluate(call)]);
        }
        let value = self.bind(call, &mut block);
        let whole = self.place(Use::Write, |it| it.ty == result && !result.is_number());
        block.push(match whole {
            Some(place) => Stmt::Assign(place, value),
            None => self.consume(self.number_within(value))?,
        });
        Some(block)
    }

    /// Defines a function. Returns it with its first arguments: the ids, and pointers to regions.
    fn helper(&mut self) -> (usize, Vec<Expr>) {
        let is_convergent = self.scope.is_convergent && self.dice.chance(50);
        let mut types: Vec<Type> =
            (0..self.dice.between(1, 2)).map(|_| self.element_type()).collect();
        types.extend((0..self.dice.below(3)).filter_map(|_| self.some_pointer()).map(|it| it.ty));
        let holders = self
            .scope
            .variables
            .iter()
            .filter(|it| matches!(it.ty, Type::Record(_)) && it.ty.holds_pointers());
        types.extend(self.dice.among(holders).map(|it| it.ty.clone()));

        let Scope { phase, visits, depth, .. } = self.scope;
        let outer = std::mem::replace(
            &mut self.scope,
            Scope { is_convergent, phase, visits, depth, ..Scope::default() },
        );
        let arguments = self.inherit(&outer);
        for ty in types {
            let parameter = self.private(ty);
            self.scope.variables.push(parameter);
        }
        let inherited = self.scope.ids.iter().chain(self.scope.views.iter().map(|view| &view.base));
        let id_of = |it: &Expr| if let Op::Variable(id) = it.op { id } else { unreachable!() };
        let parameters = inherited.chain(&self.scope.variables).map(id_of).collect();
        let is_phased = self.scope.views.iter().any(|it| matches!(it.sharing, Sharing::Phased(_)));

        let (result, body) = self.helper_body();
        self.scope = outer;
        self.case.program.functions.push(Function { result, parameters, body });
        let helper = (self.case.program.functions.len() - 1, arguments);
        if !is_convergent && !is_phased {
            self.scope.callable.push(helper.clone());
        }
        helper
    }

    /// Makes parameters for the ids and for some of the regions, and returns their arguments.
    fn inherit(&mut self, outer: &Scope) -> Vec<Expr> {
        let mut arguments = outer.ids.clone();
        for (id, count) in outer.ids.iter().zip([self.most_items(), self.most_group_items()]) {
            let expr = self.private(id.ty.clone());
            self.scope.ids.push(expr.clone());
            self.scope.bounded.push(Bounded { expr, most: count - 1, is_uniform: false });
        }
        for view in outer.views.iter().filter(|_| self.dice.chance(60)) {
            let first = self.case.program.address_of(view.at(Expr::int(0)));
            let base = self.private(first.ty.clone());
            self.scope.views.push(View { base, bias: None, ..view.clone() });
            arguments.push(first);
        }
        arguments
    }

    fn helper_body(&mut self) -> (Type, Block) {
        let mut body = Block::new();
        if self.dice.chance(30) {
            self.add_variables(&mut body);
        }
        let result = self.dice.chance(80).then(|| self.helper_result());
        self.scope.allow_exit(Stmt::Return(
            self.dice
                .chance(50)
                .then(|| self.early_result(result.as_ref()))
                .flatten()
                .or(result.clone()),
        ));
        self.statements_left += 1;
        body.extend(self.block());
        let ty = result.as_ref().map_or(Type::Void, |it| it.ty.clone());
        body.extend(result.map(|value| Stmt::Return(Some(value))));
        (ty, body)
    }

    fn early_result(&self, last: Option<&Expr>) -> Option<Expr> {
        self.value(&last?.ty, 1)
    }

    /// A struct, or a sum over the variables.
    fn helper_result(&self) -> Expr {
        let variables = &self.scope.variables;
        let record =
            self.dice.among(variables.iter().filter(|it| matches!(it.ty, Type::Record(_))));
        record.filter(|_| self.dice.chance(50)).cloned().unwrap_or_else(|| {
            let ty = self.number_type();
            let terms =
                variables.iter().map(|it| self.converted(self.number_within(it.clone()), ty));
            terms
                .reduce(|sum, term| wrapping(Math::Add, vec![sum, term]))
                .expect("a helper has a parameter")
        })
    }
}
