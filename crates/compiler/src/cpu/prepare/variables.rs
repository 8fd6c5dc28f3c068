//! `separate-variables`: gives each `local` and private variable an alias scope. Once they are laid out,
//! all are offsets from one pointer, and nothing else would tell them apart.
//!
//! ```text
//! a[i] = b[j];    =>    x = load b[j]    !alias.scope {b}, !noalias {a}
//!                       store x, a[i]    !alias.scope {a}, !noalias {b}
//! ```
//!
//! Needs no analysis. Takes time in proportion to the accesses times the variables.

use std::collections::BTreeSet;

use crate::analysis::{derivation, effects};
use crate::cpu::tuning::build_time::MAX_SEPARATED_VARIABLES;
use crate::library::space;
use crate::llvm::{Opcode, Value};
use crate::lower::aliasing;

pub fn separate(function: Value) {
    let mut variables = Vec::new();
    let mut number = |access: Value| {
        let start = derivation(effects::address(access)?).last()?;
        let is_variable = start.is(Opcode::LLVMAlloca)
            || start.is_variable() && start.ty().address_space() == space::LOCAL;
        if !is_variable || access.is_atomic() || access.is_volatile() {
            return None;
        }
        if !variables.contains(&start) && variables.len() < MAX_SEPARATED_VARIABLES {
            variables.push(start);
        }
        variables.iter().position(|&it| it == start)
    };
    let all = function.instructions().into_iter();
    let accesses: Vec<_> = all.filter_map(|it| Some((it, BTreeSet::from([number(it)?])))).collect();
    aliasing::add_scopes(&accesses, Value::node(&[Value::metadata_string("variables")]));
}
