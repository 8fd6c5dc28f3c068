//! The interpreter. It gives the one result that OpenCL allows for a case, or says why there is none.

mod arithmetic;
mod evaluate;
mod flatten;
mod group;
mod ids;
mod item;
mod memory;
mod races;
#[cfg(test)]
mod tests;

use self::flatten::Code;
use self::memory::Memory;
pub use self::memory::{Contents, State};
use crate::case::Case;
use crate::language::Program;

/// The operations, counted by lane, that one launch may take.
const MOST_STEPS: u32 = 600_000;

/// Why a case is no test.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Illegal {
    Malformed,
    /// An access misses its object.
    OutOfBounds,
    /// A pointer leaves its object, or an index its array or vector, and no access misses the object.
    Stray,
    Misaligned,
    Uninitialised,
    /// Local memory is read that the group has not written.
    UnwrittenLocal,
    Race,
    Divergence,
    Overflow,
    /// The result would be the implementation's choice, as the bits of a NaN are.
    Unspecified,
    TooLong,
}

type Result<T> = std::result::Result<T, Illegal>;

fn require(holds: bool, otherwise: Illegal) -> Result<()> {
    if holds { Ok(()) } else { Err(otherwise) }
}

/// After each launch, the contents of each allocation.
pub type Expected = Vec<Vec<Contents>>;

struct Machine<'a> {
    program: &'a Program,
    code: &'a Code<'a>,
    memory: Memory,
    steps: u32,
}

pub fn interpret(case: &Case, sub_group_size: usize) -> Result<Expected> {
    let code = Code::new(&case.program)?;
    let mut machine =
        Machine { program: &case.program, code: &code, memory: Memory::new(case), steps: 0 };
    let mut expected = Vec::new();
    for launch in &case.setup.launches {
        machine.steps = 0;
        machine.memory.start_launch();
        for group in ids::grid(launch.range.groups()) {
            machine.run_group(launch, group, sub_group_size)?;
        }
        expected.push(machine.memory.allocations());
    }
    Ok(expected)
}
