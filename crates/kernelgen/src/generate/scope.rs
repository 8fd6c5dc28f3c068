//! What the statement being made may use and do.

use crate::language::{Atomic, Expr, Stmt, Type};

/// An integer of 32 bits or more that is known to lie in `0..=most`.
#[derive(Clone)]
pub struct Bounded {
    pub expr: Expr,
    pub most: u64,
    pub is_uniform: bool,
}

/// A variable that no longer changes.
#[derive(Clone)]
pub struct Fixed {
    pub expr: Expr,
    pub is_uniform: bool,
}

/// Gives each owner some elements of a region.
#[derive(Clone, Copy)]
pub struct Layout {
    /// Owners are counted within a work-group.
    pub is_per_group: bool,
    pub owners: u64,
    pub slots: u64,
    /// All first slots come first, then all second ones.
    pub is_planar: bool,
    pub is_reversed: bool,
}

/// The rule that keeps a region free of races.
#[derive(Clone, Copy)]
pub enum Sharing {
    ReadOnly,
    Owned(Layout),
    /// Owned, and never written, though what its pointers lead to is.
    Links(Layout),
    Accumulated(Atomic),
    /// One work-group's, and used as the [`Phase`] says.
    Phased(Layout),
}

/// How a work-group uses what it shares, from one barrier to the next.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Phase {
    #[default]
    Owned,
    ReadOnly,
    Accumulated(Atomic),
}

/// A way to a region of memory: its element `n` is `base[bias + n]`.
#[derive(Clone)]
pub struct View {
    pub base: Expr,
    pub bias: Option<Expr>,
    pub element: Type,
    pub length: u64,
    pub sharing: Sharing,
    /// `None` for a variable.
    pub allocation: Option<usize>,
}

/// A place that is the work-item's own wherever the test, if there is one, holds.
#[derive(Clone)]
pub struct Claim {
    pub test: Option<Expr>,
    pub place: Expr,
}

#[derive(Clone)]
pub struct Exit {
    pub jump: Stmt,
    /// If work-items must arrive together, the phase that they must be in.
    pub together_in: Option<Phase>,
}

#[derive(Clone, Default)]
pub struct Scope {
    /// A pointer in one of these always leads to something that the work-item owns.
    pub variables: Vec<Expr>,
    pub fixed: Vec<Fixed>,
    pub bounded: Vec<Bounded>,
    /// A uniform number from memory. Loops that it ends cannot be unrolled away.
    pub count: Option<Bounded>,
    /// Local memory with an element for each linear local id, through which sub-groups hand values round.
    pub tray: Option<Expr>,
    pub views: Vec<View>,
    pub claims: Vec<Claim>,
    /// The work-item's number in the range, and in its group.
    pub ids: Vec<Expr>,
    pub exits: Vec<Exit>,
    /// The helpers that may be called again, each with the pointers to regions that it takes.
    pub callable: Vec<(usize, Vec<Expr>)>,
    /// All work-items of the group come here together, and barriers are wanted.
    pub is_convergent: bool,
    pub phase: Phase,
    /// The most times that work-items come here, all told.
    pub visits: u64,
    pub depth: u32,
    pub is_in_loop: bool,
}

impl Scope {
    pub fn diverge(&mut self) {
        self.is_convergent = false;
        self.exits.retain(|exit| exit.together_in.is_none());
    }

    /// Hides an outer exit that is written in the same way.
    pub fn allow_exit(&mut self, jump: Stmt) {
        self.exits.retain(|exit| exit.jump != jump);
        self.exits.push(Exit { jump, together_in: self.is_convergent.then_some(self.phase) });
    }

    /// The rule that holds here.
    pub fn sharing(&self, view: &View) -> Sharing {
        match (view.sharing, self.phase) {
            (Sharing::Phased(layout), Phase::Owned) => Sharing::Owned(layout),
            (Sharing::Phased(_), Phase::Accumulated(op)) if suits_atomics(&view.element) => {
                Sharing::Accumulated(op)
            }
            (Sharing::Phased(_), _) => Sharing::ReadOnly,
            (sharing, _) => sharing,
        }
    }
}

pub fn suits_atomics(ty: &Type) -> bool {
    matches!(ty, Type::Number(it) if it.lanes == 1 && !it.scalar.is_float() && it.size() >= 4)
}
