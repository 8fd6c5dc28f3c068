//! Prints expressions.

use super::value::literal;
use super::{list, snake_case};
use crate::language::*;

/// With the parentheses that an operand needs.
fn enclosed(expr: &Expr) -> String {
    let is_loose = match expr.op {
        Op::Math(op) => op.symbol().is_some(),
        Op::Literal(_) => expr.ty.number().lanes > 1,
        Op::Convert { saturates } => !saturates && expr.ty.number().lanes == 1,
        Op::AddressOf | Op::Offset | Op::PointerCast | Op::Compare(_) | Op::Compose => true,
        Op::Conditional | Op::AndThen | Op::OrElse => true,
        _ => false,
    };
    if is_loose { format!("({})", bare(expr)) } else { bare(expr) }
}

pub fn bare(expr: &Expr) -> String {
    let Expr { op, ty, operands } = expr;
    let operand = |index: usize| enclosed(&operands[index]);
    let infix = |symbol: &str| format!("{} {symbol} {}", operand(0), operand(1));
    let call = |name: String| format!("{name}({})", list(operands.iter().map(bare)));
    match op {
        Op::Literal(bits) if ty.number().lanes == 1 => literal(expr.scalar(), *bits),
        Op::Literal(bits) => format!("({ty})({})", literal(expr.scalar(), *bits)),
        Op::Variable(id) => format!("v{id}"),
        Op::Target | Op::Element | Op::Component => {
            format!("{}[{}]", operand(0), bare(&operands[1]))
        }
        Op::Packed => format!("vload{}(0, {})", ty.number().lanes, bare(&operands[0])),
        Op::Field(index) => format!("{}.m{index}", operand(0)),
        Op::Swizzle(lanes) => {
            let digits: String = lanes.iter().map(|lane| format!("{lane:x}")).collect();
            format!("{}.s{digits}", operand(0))
        }
        Op::AddressOf => format!("&{}", operand(0)),
        Op::Offset if ty.as_pointer().is_integer => {
            format!("{} * sizeof({})", infix("+"), ty.as_pointer().target)
        }
        Op::Offset => infix("+"),
        Op::Query(query, axis) if query.has_axis() => format!("get_{}({axis})", snake_case(query)),
        Op::Query(query, _) => format!("get_{}()", snake_case(query)),
        Op::Math(op) => match op.symbol() {
            None => call(snake_case(op)),
            Some(symbol) if op.arity() == 1 => format!("{symbol}{}", operand(0)),
            // Some compilers keep the results of half arithmetic in floats until a cast.
            Some(symbol) if *ty == Scalar::Half.into() => format!("(half)({})", infix(symbol)),
            Some(symbol) => infix(symbol),
        },
        Op::Compare(relation) => infix(match relation {
            Relation::Equal => "==",
            Relation::Unequal => "!=",
            Relation::Less => "<",
            Relation::AtMost => "<=",
            Relation::Greater => ">",
            Relation::AtLeast => ">=",
        }),
        Op::Convert { saturates: true } => call(format!("convert_{ty}_sat")),
        Op::Convert { .. } if ty.number().lanes > 1 => call(format!("convert_{ty}")),
        Op::Convert { .. } | Op::PointerCast => format!("({ty}){}", operand(0)),
        Op::Reinterpret => call(format!("as_{ty}")),
        Op::Compose => call(format!("({ty})")),
        Op::Shuffle | Op::Select | Op::Any | Op::All => call(snake_case(op)),
        // C would promote chars and shorts.
        Op::Conditional if ty.size() < 4 && ty.number().lanes == 1 => {
            format!("({ty})({} : {})", infix("?"), operand(2))
        }
        Op::Conditional => format!("{} : {}", infix("?"), operand(2)),
        Op::AndThen => infix("&&"),
        Op::OrElse => infix("||"),
        Op::Call(id) => call(format!("f{id}")),
        Op::Atomic { op, is_c11: true } => c11_atomic(*op, expr),
        Op::Atomic { op, .. } => {
            call(format!("{}_{}", if ty.size() == 8 { "atom" } else { "atomic" }, snake_case(op)))
        }
        Op::Collective(team, collective) => {
            let name = format!("{}_{}", snake_case(team), snake_case(collective));
            match *collective {
                Collective::Barrier { fences_local, fences_global } => {
                    format!("{name}({})", fences(fences_local, fences_global))
                }
                Collective::Reduce(op)
                | Collective::ScanInclusive(op)
                | Collective::ScanExclusive(op) => call(format!("{name}_{}", snake_case(op))),
                // Truth may be any value but zero.
                Collective::Any | Collective::All => call(name) + " != 0",
                Collective::Broadcast | Collective::Shuffle => call(name),
            }
        }
    }
}

fn fences(local: bool, global: bool) -> &'static str {
    match (local, global) {
        (true, true) => "CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE",
        (true, false) => "CLK_LOCAL_MEM_FENCE",
        (false, true) => "CLK_GLOBAL_MEM_FENCE",
        (false, false) => "0",
    }
}

fn c11_atomic(op: Atomic, Expr { ty, operands, .. }: &Expr) -> String {
    let name =
        if op == Atomic::Xchg { "exchange".into() } else { format!("fetch_{}", snake_case(op)) };
    let space = operands[0].ty.as_pointer().space;
    let scope = if space == Space::Local { "work_group" } else { "device" };
    format!(
        "atomic_{name}_explicit((volatile {} atomic_{ty}*){}, {}, memory_order_relaxed, memory_scope_{scope})",
        snake_case(space),
        enclosed(&operands[0]),
        bare(&operands[1])
    )
}
