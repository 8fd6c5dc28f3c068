//! Lays out a group's `local` variables in one piece of memory, before its `local` arguments.
//!
//! ```text
//! local char a[3];                   a at 0
//! local int b[2];             =>     b at 4
//! kernel void k(local int* p)        the arguments at 128
//! ```
//!
//! Needs: a module with one kernel. Cost: linear in the number of variables.

use ferrule_binary::abi::MAX_ALIGN;

use crate::library::primitive::DYNAMIC_LOCAL;
use crate::library::space;
use crate::llvm::{Module, Value};

pub struct LocalLayout {
    /// Each variable with its offset. [`DYNAMIC_LOCAL`] is the last, if the module has it.
    pub offsets: Vec<(Value, u64)>,
    /// The offset at which the `local` arguments start.
    pub arguments: u64,
    /// The alignment that the memory's start must have.
    pub align: u32,
}

impl LocalLayout {
    /// The variables begin at `start`. Each gets its own alignment, or `preferred_align` if that is more.
    pub fn new(module: &Module, start: u64, preferred_align: impl Fn(Value) -> u64) -> Self {
        let mut end = start;
        let place = |variable: Value| {
            let align = preferred_align(variable).max(variable.align().into());
            let offset = end.next_multiple_of(align);
            end = offset + module.layout().size(variable.value_type());
            (variable, offset)
        };
        let mut offsets: Vec<_> =
            variables(module).filter(|variable| !variable.is_declaration()).map(place).collect();
        let arguments = end.next_multiple_of(MAX_ALIGN.into());
        offsets.extend(module.variable(DYNAMIC_LOCAL).map(|variable| (variable, arguments)));
        let align = offsets.iter().map(|(variable, _)| variable.align()).fold(MAX_ALIGN, u32::max);
        Self { offsets, arguments, align }
    }
}

/// Whether the kernel uses any `local` variable or argument.
pub fn is_used(module: &Module) -> bool {
    variables(module).any(Value::is_used)
}

fn variables(module: &Module) -> impl Iterator<Item = Value> {
    module.variables().filter(|variable| variable.ty().address_space() == space::LOCAL)
}
