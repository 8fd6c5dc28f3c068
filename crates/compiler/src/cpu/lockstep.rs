//! `find-lockstep`: finds kernels that may read what a neighbour has just stored in local memory, with no
//! barrier between.
//!
//! ```text
//! s[l] += s[l + 2]; s[l] += s[l + 1];    =>    may count on work-items running in lockstep
//! ```
//!
//! That is a race, but GPUs and vector code hide it, and programs rely on that. Quick code runs one
//! work-item after another and would give other results, so such a kernel gets optimised code at once.
//!
//! Needs no analysis. Visits each block a few times for each array in local memory.

use rustc_hash::FxHashMap;

use crate::analysis::{derivation, effects};
use crate::cpu::tuning::FIRST_ELEMENT_BYTES;
use crate::library::{primitive, space};
use crate::llvm::{Block, Layout, Opcode, Value};

/// For each array, the one pointer through which it has been written since the last barrier; `None` for
/// several.
type Stores = FxHashMap<Value, Option<Value>>;

pub fn is_needed(function: Value, layout: Layout) -> bool {
    let mut at_start = FxHashMap::from_iter([(function.entry(), Stores::default())]);
    let mut pending: Vec<Block> = vec![function.entry()];
    while let Some(block) = pending.pop() {
        let mut stores = at_start[&block].clone();
        for instruction in block.instructions() {
            if instruction.is_call_to(&[primitive::BARRIER, primitive::SUB_GROUP_BARRIER]) {
                stores.clear();
            } else if let Some((array, pointer)) = local_access(instruction) {
                if instruction.is(Opcode::LLVMStore) {
                    add(&mut stores, array, Some(pointer));
                } else if stores.get(&array).is_some_and(|&only| only != Some(pointer))
                    && !is_at_start(array, pointer, layout)
                {
                    return true;
                }
            }
        }
        for next in block.successors() {
            let (is_new, known) =
                (!at_start.contains_key(&next), at_start.entry(next).or_default());
            let changes = stores.iter().filter(|&(&array, &only)| add(known, array, only)).count();
            pending.extend((is_new || changes > 0).then_some(next));
        }
    }
    false
}

/// The first work-item stores an array's first element and runs first in any code. A reduction ends with
/// such a read.
fn is_at_start(array: Value, pointer: Value, layout: Layout) -> bool {
    let offsets = derivation(pointer).take_while(|&link| link != array);
    let is_cast = |link: &Value| link.ty() != link.operand(0).ty();
    let bytes: Option<i64> =
        offsets.filter(|link| !is_cast(link)).map(|link| link.constant_offset(layout)).sum();
    bytes.is_some_and(|bytes| bytes < FIRST_ELEMENT_BYTES)
}

/// Says whether `stores` has changed.
fn add(stores: &mut Stores, array: Value, pointer: Option<Value>) -> bool {
    let old = stores.get(&array).copied();
    let new = old.map_or(pointer, |only| only.filter(|_| only == pointer));
    stores.insert(array, new);
    old != Some(new)
}

/// The array and the address of a plain load or store in local memory.
fn local_access(instruction: Value) -> Option<(Value, Value)> {
    let pointer = effects::address(instruction)?;
    let is_plain = !instruction.is_atomic() && pointer.ty().address_space() == space::LOCAL;
    // Each `local` argument is an offset into one variable, and counts as an array of its own.
    let is_array = |link: &Value| {
        link.is(Opcode::LLVMGetElementPtr) && link.operand(0).name() == primitive::DYNAMIC_LOCAL
    };
    let array = || derivation(pointer).find(is_array).or_else(|| derivation(pointer).last());
    Some((is_plain.then(array)??, pointer))
}
