//! Workloads written for GPUs, by their field.

pub mod cryptography;
pub mod finance;
pub mod imaging;
pub mod learning;
pub mod linear_algebra;
pub mod primitives;
pub mod rendering;
pub mod search;
pub mod simulation;

use super::Cases;

pub fn register(cases: &mut Cases) {
    cryptography::register(cases);
    finance::register(cases);
    imaging::register(cases);
    learning::register(cases);
    linear_algebra::register(cases);
    primitives::register(cases);
    rendering::register(cases);
    search::register(cases);
    simulation::register(cases);
}
