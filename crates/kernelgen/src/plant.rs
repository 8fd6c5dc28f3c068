//! Plants one fault in a legal case, to test the driver's checker.

use crate::case::{Case, edited, nth_statement};
use crate::language::{Collective, Expr, Math, Op, Space, Stmt};
use crate::oracle::{self, Illegal};

/// The edits of one kind that are tried, since each takes a run of the interpreter.
const MOST_ATTEMPTS: usize = 60;

#[derive(Clone, Copy)]
enum Kind {
    Index,
    Barrier,
    Initialisation,
}

pub struct Planted {
    pub case: Case,
    pub name: &'static str,
    /// A report of the fault holds one of these.
    pub signs: &'static [&'static str],
}

/// `None` if the interpreter shows a fault for no edit. Few kernels allow the rarer kinds, so they go first.
pub fn plant(seed: u64, case: &Case, sub_group_size: usize) -> Option<Planted> {
    let mut dice = fastrand::Rng::with_seed(seed);
    let mut kinds = [Kind::Barrier, Kind::Initialisation, Kind::Index];
    dice.shuffle(&mut kinds[..2]);
    let mut copy = case.clone();
    let mut sites: Vec<_> =
        (0..).take_while(|&site| nth_statement(&mut copy, site).is_some()).collect();
    dice.shuffle(&mut sites);
    kinds.into_iter().find_map(|kind| {
        let edits = sites.iter().filter_map(|&site| edit(case, site, kind, &mut dice));
        edits.take(MOST_ATTEMPTS).find_map(|case| {
            let (name, signs): (_, &[_]) =
                match (kind, oracle::interpret(&case, sub_group_size).err()?) {
                    (Kind::Index, Illegal::OutOfBounds) => ("index", &["which has", "no memory"]),
                    (Kind::Barrier, Illegal::Race | Illegal::UnwrittenLocal) => {
                        ("barrier", &["race:", "has written"])
                    }
                    (Kind::Initialisation, Illegal::UnwrittenLocal) => {
                        ("initialisation", &["has written"])
                    }
                    _ => return None,
                };
            Some(Planted { case, name, signs })
        })
    })
}

fn edit(case: &Case, site: usize, kind: Kind, dice: &mut fastrand::Rng) -> Option<Case> {
    let mut is_changed = false;
    let case = edited(case, |copy| {
        let Some((block, index)) = nth_statement(copy, site) else { return };
        is_changed = match (kind, &mut block[index]) {
            (
                Kind::Barrier,
                Stmt::Evaluate(Expr { op: Op::Collective(_, Collective::Barrier { .. }), .. }),
            ) => true,
            (Kind::Initialisation, Stmt::Assign(place, _)) => {
                case.program.space_of(place) == Space::Local
            }
            (Kind::Index, statement) => {
                is_changed =
                    statement.parts_mut().0.into_iter().any(|expr| shift_index(expr, dice));
                return;
            }
            _ => false,
        };
        if is_changed {
            block.remove(index);
        }
    });
    is_changed.then_some(case)
}

/// Says whether the expression has an index.
fn shift_index(expr: &mut Expr, dice: &mut fastrand::Rng) -> bool {
    let is_indexed = matches!(expr.op, Op::Target | Op::Element);
    if (!is_indexed || dice.bool()) && expr.operands.iter_mut().any(|it| shift_index(it, dice)) {
        return true;
    }
    if is_indexed {
        let op = if dice.bool() { Math::Add } else { Math::Subtract };
        expr.operands[1] = expr.operands[1].clone().by(op, [1, 1, 2, 7, 100][dice.usize(..5)]);
    }
    is_indexed
}
