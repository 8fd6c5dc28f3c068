//! One test.

use crate::language::{Program, Type};
use crate::setup::Setup;

#[derive(Clone, Debug, Default)]
pub struct Case {
    pub program: Program,
    pub setup: Setup,
    /// For each allocation, the type of its elements.
    pub elements: Vec<Type>,
}
