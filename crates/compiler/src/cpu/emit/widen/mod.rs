//! The vectoriser: emits a region once for many work-items.
//!
//! One *step* runs `rows x chunks` *parts*, each a vector of `width` neighbours in a row. Several parts
//! give the processor independent work. A value with a known stride stays a scalar for each row; any
//! other becomes one vector for each leaf and part. Branches that all lanes take together stay
//! branches, and the rest become masks. The cost is linear in the region and in the parts.

mod access;
mod address;
mod control;
mod lanewise;
mod mask;
mod operations;
mod permute;
mod transpose;
mod values;

use ferrule_binary::isa::x86::Level as X86Level;
use rustc_hash::FxHashMap;

use crate::analysis::Graph;
use crate::analysis::uniformity::{Premises, Uniformity};
use crate::cpu::parameters::Place;
use crate::cpu::plan::step::Step;
use crate::llvm::{Builder, Value};
use mask::Mask;
pub use values::Wide;

/// A region and all that is known about it.
pub struct Source<'a> {
    pub function: Value,
    pub graph: &'a Graph,
    pub uniformity: &'a Uniformity,
    pub premises: Premises,
    pub level: X86Level,
    pub step: Step,
    /// Whether the next step goes on where this one ends, for many steps.
    pub has_long_rows: bool,
}

struct Widener<'a> {
    source: &'a Source<'a>,
    step: Step,
    builder: &'a Builder,
    values: FxHashMap<Value, Wide>,
    /// The lanes that run the current block.
    mask: Mask,
    /// Memory that lanes which are off may use in place of theirs.
    spare: Value,
    control: control::Variables,
}

/// Emits one step at the builder's position. `args` are the region's; `columns_left`, if given, is the
/// number of columns that remain in the row.
pub fn emit(
    source: &Source,
    builder: &Builder,
    spare: Value,
    args: Vec<Wide>,
    columns_left: Option<Value>,
) {
    let mut widener = Widener {
        source,
        step: source.step,
        builder,
        values: source.function.params().zip(args).collect(),
        mask: Mask::ALL,
        spare,
        control: control::Variables::default(),
    };
    widener.values.insert(Place::Lane.param(source.function), Wide::strided([Value::i32(0)], 1));
    let mask = columns_left.map_or(Mask::ALL, |count| widener.first_columns(count));
    widener.emit_node(0, &mask);
}
