//! The kernel: its memory, arguments and variables, a body, and stores of the variables' last values.

use super::scope::{Bounded, Fixed};
use super::{Feature, Generator};
use crate::case::Case;
use crate::language::{Block, Expr, Function, Scalar, Space, Stmt, Type};
use crate::setup::Argument;

impl Generator<'_> {
    pub(super) fn into_case(mut self) -> Case {
        let mut body = Block::new();
        self.choose_types();
        self.choose_ranges();
        self.number_items(&mut body);
        self.add_arguments();
        self.add_memory(&mut body);
        self.add_variables(&mut body);

        let cooperative = [Feature::Barriers, Feature::WorkGroupFunctions, Feature::SubGroups];
        self.scope.is_convergent = cooperative.into_iter().any(|feature| self.has(feature));
        self.scope.visits = self.most_items();
        self.scope.allow_exit(Stmt::Return(None));
        self.statements_left =
            self.dice.weighted(&[(70, 3), (70, 4), (40, 6), (15, 9), (4, 14), (1, 30)]);
        while self.statements_left > 0 {
            body.extend(self.statement());
        }
        for variable in self.scope.variables.clone() {
            body.extend(self.result_in(variable).map(|value| self.output(value)));
        }
        self.restrict_parameters();
        let kernel = Function { result: Type::Void, parameters: self.parameters, body };
        self.case.program.functions.push(kernel);
        self.case
    }

    /// As much of a variable as can be stored.
    fn result_in(&self, variable: Expr) -> Option<Expr> {
        match &variable.ty {
            ty if ty.holds_pointers() => None,
            Type::Array(_, length) => {
                self.result_in(variable.clone().at(self.fitted(self.fact(), *length as u64).expr))
            }
            _ => Some(variable),
        }
    }

    fn add_arguments(&mut self) {
        for _ in 0..self.dice.below(3) {
            let (ty, most) = (self.index_type(), self.dice.pick(&[3, 7, 12, 40, 70]));
            let value =
                |it: &Self| Self::data_from(&ty.into(), 1, |_| it.dice.between(most / 2, most));
            let expr = self.parameter(ty.into(), |it| Argument::Value(value(it)));
            self.scope.bounded.push(Bounded { expr, most, is_uniform: true });
        }
        if self.dice.chance(40) {
            let ty = match self.element_type() {
                // Not every driver takes a scalar half.
                ty if ty == Scalar::Half.into() => Scalar::Float.into(),
                ty => ty,
            };
            let expr = self.parameter(ty.clone(), |it| Argument::Value(it.data(&ty, 1)));
            self.scope.fixed.push(Fixed { expr, is_uniform: true });
        }
    }

    fn add_memory(&mut self, body: &mut Block) {
        for (is_uniform, percent) in [(true, 80), (false, 25)] {
            if self.tries(Feature::Loops, percent) || self.dice.chance(10) {
                self.add_count(is_uniform, body);
            }
        }
        (0..self.dice.between(1, 2)).for_each(|_| self.add_input(body));
        (0..self.dice.pick(&[1, 1, 2])).for_each(|_| self.add_owned(body));
        if self.tries(Feature::ConstantMemory, 60) {
            self.add_constant_table();
        }
        if self.tries(Feature::SubGroups, 40) {
            let ty = Type::from(self.number_type()).array(self.most_group_items() as usize);
            self.scope.tray = Some(self.case.program.declare(ty, Space::Local, None));
        }
        type Addition<'a> = fn(&mut Generator<'a>, &mut Block);
        let optional: [(Feature, u64, Addition); 7] = [
            (Feature::Atomics, 85, Self::add_accumulator),
            (Feature::Atomics, 20, Self::add_accumulator),
            (Feature::SharedVectors, 100, Self::add_shared_vectors),
            (Feature::Guards, 25, Self::add_guarded),
            (Feature::Barriers, 25, Self::add_group_slice),
            (Feature::LocalMemory, 100, Self::add_local),
            (Feature::LocalMemory, 20, Self::add_local),
        ];
        for (feature, percent, add) in optional {
            if self.tries(feature, percent) {
                add(self, body);
            }
        }
    }

    pub(super) fn private(&mut self, ty: Type) -> Expr {
        self.case.program.declare(ty, Space::Private, None)
    }

    /// A private variable that starts with constants, and null pointers.
    pub(super) fn initialised(&mut self, ty: Type) -> Expr {
        let initial = self.data(&ty, 1).bytes;
        self.case.program.declare(ty, Space::Private, Some(initial))
    }

    pub(super) fn add_variables(&mut self, body: &mut Block) {
        for _ in 0..self.dice.pick(&[1, 1, 2, 2, 3]) {
            let ty = self.element_type();
            let variable = match self.value(&ty, 0).filter(|_| self.dice.chance(70)) {
                Some(value) => self.bind(value, body),
                None => self.initialised(ty),
            };
            self.scope.variables.push(variable);
        }
        if self.tries(Feature::Arrays, 85) {
            let mut ty = self.array_of(self.element_type());
            if ty.size() <= 32 && self.dice.chance(20) {
                ty = ty.array(3);
            }
            let array = self.initialised(ty);
            self.scope.variables.push(array);
        }
        while self.tries(Feature::Pointers, 60) {
            self.add_pointer_variable(body);
        }
    }

    /// A pointer, an array of them, or a struct that holds one.
    fn add_pointer_variable(&mut self, body: &mut Block) {
        let Some(first) = self.some_pointer() else { return };
        let ty = first.ty.clone();
        let variable = match self.dice.below(3) {
            0 => {
                let length = self.dice.between(2, 3);
                let array = self.private(ty.clone().array(length as usize));
                for index in 0..length {
                    let value = self.pointer(&ty).unwrap_or_else(|| first.clone());
                    body.push(Stmt::Assign(array.clone().at(Expr::int(index)), value));
                }
                array
            }
            // Pointers to private memory stay out of structs, through which they could outlive it.
            1 if matches!(ty.as_pointer().space, Space::Global | Space::Local) => {
                let record = self.struct_type(vec![ty]);
                let record = self.initialised(record);
                body.push(Stmt::Assign(super::routes::pointer_field(record.clone()), first));
                record
            }
            _ => self.bind(first, body),
        };
        self.scope.variables.push(variable);
    }
}
