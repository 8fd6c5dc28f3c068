//! Replaces an expression by a constant or by a part of itself.

use crate::case::{Case, edited};
use crate::language::{Expr, Op, Stmt};

pub fn simpler(case: &Case, site: usize) -> Option<Vec<Case>> {
    let expr = nth_value(&mut case.clone(), site)?.clone();
    let mut replacements = Vec::new();
    if expr.ty.is_number() && !matches!(expr.op, Op::Literal(_)) {
        let values: &[u8] = if expr.operands.is_empty() { &[1] } else { &[0, 1] };
        replacements.extend(values.iter().map(|&value| Expr::literal(expr.ty.number(), value)));
    }
    nearest_alike(&expr, &expr, &mut replacements);
    let replace = |replacement| {
        edited(case, |case| {
            *nth_value(case, site).expect("the copy has the same sites") = replacement
        })
    };
    Some(replacements.into_iter().map(replace).collect())
}

/// The outermost parts of `within` that have the type of `whole`.
fn nearest_alike(whole: &Expr, within: &Expr, found: &mut Vec<Expr>) {
    for operand in &within.operands {
        match operand.op {
            Op::Literal(_) => {}
            _ if operand.ty == whole.ty => found.push(operand.clone()),
            _ => nearest_alike(whole, operand, found),
        }
    }
}

/// The `n`th expression that is used for its value, outer ones first.
fn nth_value(case: &mut Case, mut n: usize) -> Option<&mut Expr> {
    let mut statements: Vec<_> =
        case.program.functions.iter_mut().flat_map(|it| &mut it.body).collect();
    while let Some(statement) = statements.pop() {
        let mut is_fixed = matches!(statement, Stmt::Assign(..) | Stmt::Evaluate(_));
        let (roots, blocks) = statement.parts_mut();
        statements.extend(blocks.into_iter().flatten());
        // With each, whether it must stay as it is: a place, or a call that stands alone.
        let mut pending: Vec<_> =
            roots.into_iter().map(|it| (it, std::mem::take(&mut is_fixed))).collect();
        while let Some((expr, is_fixed)) = pending.pop() {
            if !is_fixed {
                let Some(rest) = n.checked_sub(1) else { return Some(expr) };
                n = rest;
            }
            let mut needs_place = match expr.op {
                Op::AddressOf | Op::Field(_) | Op::Element => true,
                Op::Swizzle(_) | Op::Component => is_fixed,
                _ => false,
            };
            pending
                .extend(expr.operands.iter_mut().map(|it| (it, std::mem::take(&mut needs_place))));
        }
    }
    None
}
