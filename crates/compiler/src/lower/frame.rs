//! `gather-variables`: puts all that a debugger can print into one private variable, the *frame*.
//!
//! The back end cuts a kernel into functions and gives each work-item its own place for the frame. A mark in
//! every block lets it say where that is, whichever function the block ends up in:
//!
//! ```text
//! int x; float y;    =>    char frame[80] = { the ids, x, y };  mark(frame);
//! local int s[8];    =>    the address of s, in the frame
//! ```
//!
//! Needs: an inlined kernel whose variables are still in memory. Linear in the kernel.

use std::mem::offset_of;

use ferrule_binary::abi::LaunchHeader;
use rustc_hash::FxHashMap;

use super::{declare_id, read_block};
use crate::library::primitive;
use crate::llvm::{Builder, Location, Module, Node, Opcode, Type, Value};

/// Takes the frame.
pub const MARK: &str = "__ferrule_mark_frame";

/// The frame starts with these, of three 64-bit numbers each.
pub const IDS: [&str; 3] = ["__global_id", "__local_id", "__group_id"];
pub const ID_BYTES: u64 = 24;

/// What lies at which offset of the frame.
#[derive(Default)]
pub struct Frame {
    pub variables: Vec<(Node, Location, u64)>,
    /// Pointers to the variables in local and constant memory, with their names and types.
    pub shared: Vec<(String, Node, u64)>,
}

pub fn gather(module: &Module, function: Value) -> Frame {
    let (layout, mut frame) = (module.layout(), Frame::default());
    let (mut size, mut align, mut offsets) = (ID_BYTES * IDS.len() as u64, 8, FxHashMap::default());
    let mut addresses = Vec::new();
    for variable in module.variables() {
        let Some((name, ty)) = variable.source_variable() else { continue };
        frame.shared.push((name, ty, size));
        addresses.push((variable, size));
        size += 8;
    }
    for declared in function.instructions().into_iter().flat_map(Value::declarations) {
        let variable = declared.address;
        if variable.is(Opcode::LLVMAlloca) && variable.operand(0).as_uint() == Some(1) {
            let offset = *offsets.entry(variable).or_insert_with(|| {
                let offset = size.next_multiple_of(variable.align().into());
                (size, align) =
                    (offset + layout.size(variable.allocated_type()), align.max(variable.align()));
                offset
            });
            frame.variables.push((declared.variable, declared.location, offset));
        }
    }

    let builder = Builder::at_start(function.entry());
    builder.set_location(None);
    let memory = builder.variable(Type::i8().array(size)).with_align(align);
    let at = |offset: u64| builder.offset(memory, Value::i64(offset as i64));
    for (variable, offset) in addresses {
        builder.store(variable, at(offset));
    }
    for (id, offset) in ids(module, &builder, function).into_iter().flatten().zip((0..).step_by(8))
    {
        builder.store(id, at(offset));
    }
    let places: Vec<_> =
        offsets.into_iter().map(|(variable, offset)| (variable, at(offset))).collect();
    let mark = module.declare(MARK, Type::function(Type::void(), &[memory.ty()]));
    mark.add_attribute("nounwind");
    builder.call(mark, &[memory]);

    let starts = function.blocks().skip(1).map(|block| block.first_non_phi());
    for start in starts
        .chain(module.calls_to(primitive::BARRIER).into_iter().filter_map(Value::next))
        .collect::<Vec<_>>()
    {
        Builder::before(start).call(mark, &[memory]).set_location(None);
    }
    for (variable, place) in places {
        let is_lifetime =
            |user: &Value| user.intrinsic().is_some_and(|it| it.starts_with("lifetime"));
        variable.users().into_iter().filter(is_lifetime).for_each(Value::erase);
        variable.replace(place);
    }
    frame
}

/// In the order of [`IDS`].
fn ids(module: &Module, builder: &Builder, function: Value) -> [[Value; 3]; 3] {
    let id =
        |name| builder.resize_unsigned(builder.call(declare_id(module, name), &[]), Type::i64());
    let global = primitive::GLOBAL_ID
        .map(|name| builder.call(super::ids::declare_global_id(module, name), &[]));
    let group = [0, 1, 2].map(|axis| {
        let first = (offset_of!(LaunchHeader, first_group) + 8 * axis) as u32;
        builder.add(
            read_block(builder, function.param(0), first, Type::i64()),
            id(primitive::GROUP_ID[axis]),
        )
    });
    [global, primitive::LOCAL_ID.map(id), group]
}
