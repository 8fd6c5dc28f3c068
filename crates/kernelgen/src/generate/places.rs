//! Places that may be read or written without a race, and pointers to them.

use super::scope::{Layout, Sharing, View};
use super::{Feature, Generator};
use crate::language::{Expr, Math, Number, Op, Pointer, Space, Type};

/// How often a random walk is tried before a production gives up.
const TRIES: usize = 12;

#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Read,
    Write,
    /// The address is kept, so the place must be the work-item's own for good.
    Keep,
}

impl Layout {
    pub fn length(self) -> u64 {
        self.owners * self.slots
    }

    /// What [`Generator::own_index`] computes.
    pub fn index(self, owner: u64, slot: u64) -> u64 {
        let owner = if self.is_reversed { self.owners - 1 - owner } else { owner };
        if self.is_planar { slot * self.owners + owner } else { owner * self.slots + slot }
    }
}

impl View {
    pub fn at(&self, index: Expr) -> Expr {
        self.base.clone().at(match &self.bias {
            Some(bias) => bias.clone().with(Math::Add, index),
            None => index,
        })
    }
}

impl Generator<'_> {
    pub(super) fn own_element(&self, view: &View, layout: Layout) -> Expr {
        view.at(self.own_index(layout))
    }

    pub(super) fn own_index(&self, layout: Layout) -> Expr {
        let mut owner = self.scope.ids[usize::from(layout.is_per_group)].clone();
        let (ty, slot) = (owner.scalar(), self.small_index(layout.slots));
        if layout.is_reversed {
            owner = Expr::literal(ty, layout.owners - 1).with(Math::Subtract, owner);
        }
        match layout.slots {
            1 => owner,
            _ if layout.is_planar => {
                slot.cast(ty).by(Math::Multiply, layout.owners).with(Math::Add, owner)
            }
            slots => owner.by(Math::Multiply, slots).with(Math::Add, slot),
        }
    }

    /// Where a walk starts, and whether it suits the use.
    fn root(&self, usage: Use) -> Option<(Expr, bool)> {
        let (scope, varies) = (&self.scope, !self.wants_uniform.get());
        match self.dice.below(10) {
            0..=3 if varies => Some((self.dice.among(&scope.variables)?.clone(), true)),
            4 if usage == Use::Read => {
                let fixed =
                    self.dice.among(scope.fixed.iter().filter(|it| it.is_uniform || varies))?;
                Some((fixed.expr.clone(), true))
            }
            5 | 6 if varies && usage != Use::Keep && !scope.claims.is_empty() => {
                let claim = self.dice.among(scope.claims.iter().filter(|it| it.test.is_none()))?;
                Some((claim.place.clone(), true))
            }
            _ => {
                let view = self.dice.among(&scope.views)?;
                let lasts = !matches!(view.sharing, Sharing::Phased(_));
                match scope.sharing(view) {
                    Sharing::ReadOnly if usage == Use::Read => {
                        Some((view.at(self.below(view.length).expr), true))
                    }
                    Sharing::Owned(layout) if varies => {
                        Some((self.own_element(view, layout), lasts || usage != Use::Keep))
                    }
                    Sharing::Links(layout) if varies => {
                        Some((self.own_element(view, layout), usage == Use::Read))
                    }
                    _ => None,
                }
            }
        }
    }

    /// One step into an aggregate, or along a pointer.
    fn inner(&self, place: Expr) -> Option<Expr> {
        Some(match place.ty.clone() {
            Type::Array(_, length) => place.at(self.small_index(length as u64)),
            Type::Record(record) => place.field(self.dice.index(record.fields.len())),
            Type::Pointer(_) => place.at(Expr::int(0)),
            _ => return None,
        })
    }

    pub(super) fn number_within(&self, mut place: Expr) -> Expr {
        while let Some(inner) = self.inner(place.clone()) {
            place = inner;
        }
        place
    }

    pub(super) fn place(&self, usage: Use, fits: impl Fn(&Expr) -> bool) -> Option<Expr> {
        let walk = |_| {
            let (mut place, mut suits) = self.root(usage)?;
            while !(suits && fits(&place)) {
                suits = match &place.ty {
                    Type::Pointer(_) => true,
                    // C allows reading another member only through the union itself.
                    Type::Record(record) if record.is_union && usage == Use::Keep => false,
                    _ => suits,
                };
                place = self.inner(place)?;
            }
            let is_component = matches!(place.op, Op::Swizzle(_) | Op::Component);
            (usage != Use::Keep || !is_component).then_some(place)
        };
        let nesting = self.nesting.replace(self.nesting.get() + 1);
        let place = (0..if nesting < 2 { TRIES } else { 0 }).find_map(walk);
        self.nesting.set(nesting);
        place
    }

    /// Of the preferred type more often than not, and otherwise of any.
    pub(super) fn number_place(&self, usage: Use, preferred: Option<Number>) -> Option<Expr> {
        if let Some(packed) = self.tries(Feature::Vectors, 10).then(|| self.packed(usage)).flatten()
        {
            return Some(packed);
        }
        let preferred = preferred.filter(|_| self.dice.chance(60));
        let exact = preferred.and_then(|ty| self.place(usage, |it| it.ty == ty.into()));
        exact.or_else(|| Some(self.part_of(self.place(usage, |it| it.ty.is_number())?)))
    }

    /// Sometimes only components of a vector, each at most once.
    fn part_of(&self, place: Expr) -> Expr {
        let lanes = place.ty.number().lanes;
        if lanes == 1 || self.dice.chance(55) {
            return place;
        } else if self.dice.chance(30) {
            return place.at(self.below(lanes as u64).expr);
        }
        let count = self.dice.among([1, 1, 2, 3, 4, 8].into_iter().filter(|&count| count <= lanes));
        place.swizzle(self.dice.shuffled(0..lanes)[..count.unwrap_or(1)].to_vec())
    }

    /// Neighbouring scalars, as `vload` and `vstore` see them.
    fn packed(&self, usage: Use) -> Option<Expr> {
        let (view, lanes) = (self.dice.among(&self.scope.views)?, self.vector_lanes());
        let Type::Number(Number { scalar, lanes: 1 }) = view.element else { return None };
        let (first, lanes) = match self.scope.sharing(view) {
            _ if self.wants_uniform.get() => return None,
            Sharing::ReadOnly if usage == Use::Read => {
                let starts = view.length.checked_sub(lanes as u64)? + 1;
                (view.at(self.fitted(self.bounded(), starts).expr), lanes)
            }
            Sharing::Owned(Layout {
                slots: slots @ 2..=4,
                is_planar: false,
                is_reversed: false,
                is_per_group,
                ..
            }) => (
                view.at(self.scope.ids[usize::from(is_per_group)]
                    .clone()
                    .by(Math::Multiply, slots)),
                slots as usize,
            ),
            _ => return None,
        };
        Some(Expr::new(Op::Packed, Number { scalar, lanes }, [self.case.program.address_of(first)]))
    }

    /// A pointer of any type to something that the work-item owns.
    pub(super) fn some_pointer(&self) -> Option<Expr> {
        let fits = |it: &Expr| {
            it.ty.is_number() || matches!(it.ty, Type::Record(_)) && self.dice.chance(60)
        };
        let address = self.case.program.address_of(self.place(Use::Keep, fits)?);
        let Pointer { space, target, .. } = address.ty.as_pointer().clone();
        Some(address.pointer_cast(match self.tries(Feature::GenericPointers, 60) {
            true => target.pointer(Space::Generic),
            false => self.perhaps_integer(target.pointer(space)),
        }))
    }

    /// The same pointer type, or a `ulong` that stands for it.
    pub(super) fn perhaps_integer(&self, ty: Type) -> Type {
        let is_integer =
            ty.as_pointer().space == Space::Global && self.tries(Feature::IntegerPointers, 60);
        Type::Pointer(Pointer { is_integer, ..ty.as_pointer().clone() }.into())
    }

    /// A pointer of this type to something that the work-item owns.
    pub(super) fn pointer(&self, ty: &Type) -> Option<Expr> {
        let (Pointer { space, target, is_integer }, program) =
            (ty.as_pointer(), &self.case.program);
        let one = || {
            let kept = self.dice.chance(30).then(|| self.place(Use::Read, |it| it.ty == *ty));
            kept.flatten().or_else(|| {
                let fits = |it: &Expr| {
                    it.ty == *target && [Space::Generic, program.space_of(it)].contains(space)
                };
                Some(program.address_of(self.place(Use::Keep, fits)?).pointer_cast(ty.clone()))
            })
        };
        let first = one()?;
        let second = self.dice.chance(if *is_integer { 20 } else { 35 }).then(one).flatten();
        Some(second.map_or(first.clone(), |second| self.condition(0).choose(first, second)))
    }

    pub(super) fn value(&self, ty: &Type, depth: u32) -> Option<Expr> {
        match ty {
            Type::Number(number) => Some(self.number(*number, depth)),
            Type::Pointer(_) => self.pointer(ty),
            _ => self.place(Use::Read, |it| it.ty == *ty),
        }
    }
}
