//! Makes a case from a seed.
//!
//! The productions aim at legal kernels: each index has a known bound, and each piece of memory a
//! rule for who may touch it. The oracle has the last word, and a case that it rejects is made anew.

mod assignments;
mod atomics;
mod barriers;
mod collectives;
mod control;
mod data;
mod dice;
mod features;
mod guards;
mod helpers;
mod indices;
mod jumps;
mod kernel;
mod numbers;
mod places;
mod ranges;
mod regions;
mod routes;
mod scope;
mod statements;
#[cfg(test)]
mod tests;

use std::cell::Cell;

use self::dice::Dice;
use self::features::{Feature, Features};
use self::scope::Scope;
use crate::case::Case;
use crate::device::Abilities;
use crate::language::{Number, Type};
use crate::oracle::{self, Expected};

struct Generator<'a> {
    dice: &'a Dice,
    features: &'a Features,
    abilities: &'a Abilities,
    case: Case,
    /// The few types that most of this kernel's data has, so that its parts fit together.
    palette: Vec<Number>,
    records: Vec<Type>,
    /// The kernel's.
    parameters: Vec<usize>,
    /// For each allocation, the number of pointers into it that the host has handed over.
    routes: Vec<usize>,
    /// Whether work-groups hand data round in a buffer, which barriers must then fence.
    shares_global_memory: bool,
    scope: Scope,
    /// Whether the expression being made must be the same throughout a work-group.
    wants_uniform: Cell<bool>,
    /// The subscripts that the expression being made stands in.
    nesting: Cell<u32>,
    statements_left: i64,
    labels: usize,
}

/// A legal case, and what it must give.
pub fn generate(seed: u64, abilities: &Abilities) -> (Case, Expected) {
    let dice = &Dice::new(seed);
    let features = &Features::choose(dice, abilities);
    loop {
        let case = Generator::new(dice, features, abilities).into_case();
        if let Ok(expected) = oracle::interpret(&case, abilities.sub_group_size) {
            return (case, expected);
        }
    }
}

impl<'a> Generator<'a> {
    fn new(dice: &'a Dice, features: &'a Features, abilities: &'a Abilities) -> Self {
        Generator {
            dice,
            features,
            abilities,
            case: Case::default(),
            palette: Vec::new(),
            records: Vec::new(),
            parameters: Vec::new(),
            routes: Vec::new(),
            shares_global_memory: false,
            scope: Scope::default(),
            wants_uniform: Cell::new(false),
            nesting: Cell::new(0),
            statements_left: 0,
            labels: 0,
        }
    }

    fn has(&self, feature: Feature) -> bool {
        self.features.has(feature)
    }

    /// Whether to use a feature here.
    fn tries(&self, feature: Feature, percent: u64) -> bool {
        self.has(feature) && self.dice.chance(percent)
    }
}
