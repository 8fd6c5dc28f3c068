//! Gives the kernel its global, local and constant memory.

use super::routes::point;
use super::scope::{Bounded, Claim, Layout, Phase, Sharing, View};
use super::{Feature, Generator};
use crate::language::{Block, Expr, Math, Number, Query, Relation, Scalar, Space, Stmt, Type};
use crate::setup::{Address, Storage};

impl Generator<'_> {
    fn storage(&self) -> Storage {
        match self.tries(Feature::Svm, 75) {
            true if self.tries(Feature::SystemSvm, 45) => Storage::SystemSvm,
            true => Storage::Svm,
            false => Storage::Buffer,
        }
    }

    fn filled(&mut self, storage: Storage, element: &Type, length: u64) -> usize {
        self.allocate(storage, element, self.data(element, length))
    }

    fn layout(&self, is_per_group: bool) -> Layout {
        Layout {
            is_per_group,
            owners: if is_per_group { self.most_group_items() } else { self.most_items() },
            slots: self.dice.weighted(&[(12, 1), (2, 2), (2, 3), (2, 4), (1, 5), (1, 9)]),
            is_planar: self.dice.chance(40),
            is_reversed: self.dice.chance(8),
        }
    }

    /// Brings a new region into scope, by one route or two, and returns its allocation.
    fn region(&mut self, element: Type, length: u64, sharing: Sharing, body: &mut Block) -> usize {
        let storage = self.storage();
        let allocation = self.filled(storage, &element, length);
        let is_aliased = self.tries(Feature::Aliases, 60)
            || storage != Storage::Buffer
                && self.holds_pointers()
                && self.dice.chance(if matches!(sharing, Sharing::Owned(_)) { 75 } else { 10 });
        for _ in 0..=u32::from(is_aliased) {
            let view = self.route(allocation, sharing, body);
            self.scope.views.push(view);
        }
        allocation
    }

    pub(super) fn add_input(&mut self, body: &mut Block) {
        let items = self.most_items();
        let length = self.dice.pick(&[
            items,
            items,
            items + 3,
            2 * items + 1,
            4 * items,
            21 * items,
            16,
            37,
            64,
            1000,
            1000,
        ]);
        self.region(self.element_type(), length, Sharing::ReadOnly, body);
    }

    pub(super) fn add_constant_table(&mut self) {
        let (element, length) = (self.element_type(), self.dice.pick(&[3, 8, 16, 21, 64]));
        let (ty, data) = (element.clone().array(length as usize), self.data(&element, length));
        let base = self.case.program.declare(ty, Space::Constant, Some(data.bytes));
        let sharing = Sharing::ReadOnly;
        self.scope.views.push(View {
            base,
            bias: None,
            element,
            length,
            sharing,
            allocation: None,
        });
    }

    pub(super) fn add_owned(&mut self, body: &mut Block) {
        let (element, layout) = (self.element_type(), self.layout(false));
        let allocation =
            self.region(element.clone(), layout.length(), Sharing::Owned(layout), body);
        let is_svm = self.case.setup.allocations[allocation].storage != Storage::Buffer;
        if is_svm && self.tries(Feature::Links, 80) {
            self.add_links(allocation, layout, body);
        }
    }

    /// Gives each work-item a record that points to one of its elements in `target`.
    fn add_links(&mut self, target: usize, layout: Layout, body: &mut Block) {
        let element = self.case.elements[target].clone();
        let record =
            self.struct_type(vec![self.perhaps_integer(element.clone().pointer(Space::Global))]);
        let mut data = self.data(&record, layout.owners);
        point(&mut data, |owner| {
            let index = layout.index(owner as u64, self.dice.below(layout.slots));
            Address::of(target).plus(index as i64 * element.size() as i64)
        });
        self.routes[target] += 1;
        let allocation = self.allocate(Storage::Svm, &record, data);
        let layout = Layout { slots: 1, is_reversed: false, ..layout };
        let view = self.route(allocation, Sharing::Links(layout), body);
        if self.dice.chance(60) {
            let copy = self.bind(self.own_element(&view, layout), body);
            self.scope.variables.push(copy);
        }
        if self.dice.chance(60) {
            self.scope.views.push(view);
        }
    }

    pub(super) fn add_accumulator(&mut self, body: &mut Block) {
        let size = if self.abilities.long_atomics && self.dice.chance(45) { 8 } else { 4 };
        let (ty, length) = (
            Scalar::integer(size, self.dice.chance(40)),
            self.dice.pick(&[1, 4, 7, 64, 300, 5000]),
        );
        self.region(ty.into(), length, Sharing::Accumulated(self.commuting_atomic()), body);
    }

    /// A region that is reached only through the claims made on it.
    fn unlisted(&mut self, element: Type, length: u64, body: &mut Block) -> View {
        let allocation = self.filled(self.storage(), &element, length);
        self.route(allocation, Sharing::Links(self.layout(false)), body)
    }

    /// Each work-item owns one component of a vector.
    pub(super) fn add_shared_vectors(&mut self, body: &mut Block) {
        let (ty, id) = (
            Number { lanes: self.vector_lanes(), ..self.number_type() },
            self.scope.ids[0].clone(),
        );
        let lanes = ty.lanes as u64;
        let view = self.unlisted(ty.into(), self.most_items().div_ceil(lanes), body);
        let (vector, lane) =
            (view.at(id.clone().by(Math::Divide, lanes)), id.by(Math::Remainder, lanes));
        if self.dice.chance(60) {
            return self.scope.claims.push(Claim { test: None, place: vector.at(lane) });
        }
        for index in self.dice.shuffled(0..ty.lanes).into_iter().take(2) {
            let test = Some(lane.clone().is(Relation::Equal, index as u64));
            self.scope.claims.push(Claim { test, place: vector.clone().swizzle(vec![index]) });
        }
    }

    /// Only some work-items own an element, and the others' index would be out of bounds or taken.
    pub(super) fn add_guarded(&mut self, body: &mut Block) {
        let (id, items, step) =
            (self.scope.ids[0].clone(), self.most_items(), self.dice.between(2, 5));
        let (test, index, length) = match self.dice.below(3) {
            0 => (
                id.clone().is(Relation::AtLeast, step),
                id.by(Math::Subtract, step),
                items.saturating_sub(step),
            ),
            1 => (id.clone().is(Relation::Less, items * 2 / 3), id, items * 2 / 3),
            _ => {
                let test =
                    id.clone().by(Math::Remainder, step).is(Relation::Equal, self.dice.below(step));
                (test, id.by(Math::Divide, step), items.div_ceil(step))
            }
        };
        let view = self.unlisted(self.element_type(), length.max(1), body);
        self.scope.claims.push(Claim { test: Some(test), place: view.at(index) });
    }

    /// A work-group's slice of a buffer.
    pub(super) fn add_group_slice(&mut self, body: &mut Block) {
        let (element, layout) = (self.element_type(), self.layout(true));
        let (length, groups) =
            (layout.length(), self.most(|range| range.groups().iter().product()));
        let allocation = self.filled(Storage::Buffer, &element, length * groups);
        let view = self.route(allocation, Sharing::Phased(layout), body);
        let first = self.linear(Query::GroupId, Query::NumGroups).by(Math::Multiply, length);
        let base = self.bind(view.base.clone().offset(first), body);
        self.scope.views.push(View { base, length, ..view });
        self.shares_global_memory = true;
    }

    pub(super) fn add_local(&mut self, body: &mut Block) {
        let (element, layout) = (self.element_type(), self.layout(true));
        let layout = if layout.length() * element.size() as u64 > 8192 {
            Layout { slots: 1, ..layout }
        } else {
            layout
        };
        let is_phased = self.has(Feature::Barriers) && self.dice.chance(85);
        let (length, sharing) = (
            layout.length(),
            if is_phased { Sharing::Phased(layout) } else { Sharing::Owned(layout) },
        );
        let view = if self.dice.chance(50) {
            let allocation = self.filled(Storage::Local, &element, length);
            self.route(allocation, sharing, body)
        } else {
            let base = self.case.program.declare(
                element.clone().array(length as usize),
                Space::Local,
                None,
            );
            View { base, bias: None, element, length, sharing, allocation: None }
        };
        self.fill_local(&view, layout, body);
        self.scope.views.push(view);
    }

    fn fill_local(&mut self, view: &View, layout: Layout, body: &mut Block) {
        let value =
            self.value(&view.element, 1).unwrap_or_else(|| self.initialised(view.element.clone()));
        let is_full = |range: &crate::setup::NdRange| {
            range.local.iter().product::<usize>() as u64 == layout.owners
                && (0..3).all(|axis| range.global[axis].is_multiple_of(range.local[axis]))
        };
        if layout.slots == 1 && self.case.setup.launches.iter().all(|launch| is_full(&launch.range))
        {
            return body.push(Stmt::Assign(self.own_element(view, layout), value));
        }
        let index = self.bind(self.scope.ids[1].clone(), body);
        let step = Stmt::Assign(index.clone(), index.clone().with(Math::Add, self.group_items()));
        let (test, store) =
            (index.clone().is(Relation::Less, view.length), Stmt::Assign(view.at(index), value));
        body.push(Stmt::For { test, step: vec![step], body: vec![store] });
        body.push(self.barrier_into(Phase::Owned));
    }

    /// Small numbers from memory, of which the compiler knows nothing.
    pub(super) fn add_count(&mut self, is_uniform: bool, body: &mut Block) {
        let (ty, most) =
            (self.dice.pick(&[Scalar::UInt, Scalar::Int]), self.dice.pick(&[3, 4, 6, 9, 20]));
        let length = if is_uniform { 1 } else { self.most_items() };
        let data = Self::data_from(&ty.into(), length, |_| {
            self.dice.between(u64::from(is_uniform) * most / 2, most)
        });
        let index = if is_uniform { Expr::int(0) } else { self.scope.ids[0].clone() };
        let expr = self.table(ty.into(), data).at(index);
        self.bind_bounded(Bounded { expr, most, is_uniform }, body);
        if is_uniform {
            self.scope.count = self.scope.bounded.last().cloned();
        }
    }

    /// Stores a value where the host sees it.
    pub(super) fn output(&mut self, value: Expr) -> Stmt {
        let buffer =
            self.table(value.ty.clone(), Self::data_from(&value.ty, self.most_items(), |_| 0));
        Stmt::Assign(buffer.at(self.scope.ids[0].clone()), value)
    }
}
