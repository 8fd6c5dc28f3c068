//! Lays out private memory: variables that did not become registers, and values kept over barriers.
//!
//! Private memory is a series of arrays with one entry for each *slot*, which is a work-item that runs
//! at the time. A variable is interleaved where possible: each of its elements is an array of its own, so
//! that lanes which use the same index touch one vector. A variable whose address escapes is one array
//! of whole copies.
//!
//! ```text
//! float t[64]; ... t[i]    =>    private[i * slots + slot]
//! ```
//!
//! Needs no analysis. Linear in the kernel.

use ferrule_binary::abi::MAX_ALIGN;
use ferrule_binary::code::Variant;
use ferrule_binary::code::cpu::{SPARE_BYTES, group_slots};

use crate::analysis::effects::moved;
use crate::cpu::parameters::Parameter;
use crate::llvm::{Builder, Layout, Module, Opcode, Type, Value};
use crate::lower::aliasing::copy_scopes;

/// An array's start, in bytes for each slot.
#[derive(Clone, Copy)]
pub struct Array {
    start: u64,
    entry_size: u64,
}

#[derive(Default)]
pub struct PrivateMemory {
    slot_bytes: u64,
    /// The greatest that any array needs.
    align: u64,
}

impl PrivateMemory {
    /// The bytes that the runtime must provide for each slot.
    pub fn bytes_a_slot(&self) -> u64 {
        self.slot_bytes.saturating_add(self.align.saturating_sub(MAX_ALIGN.into()))
    }

    /// [`Parameter::Private`], given the private memory that the runtime passes.
    pub fn start(&self, builder: &Builder, memory: Value) -> Value {
        let start = builder.gep_in_bounds(Type::i8(), memory, &[Value::i64(SPARE_BYTES as i64)]);
        super::align_up(builder, start, self.align)
    }

    /// Reserves `size` bytes in each slot.
    pub fn reserve(&mut self, size: u64, entry_size: u64, align: u64) -> Array {
        let start = self.slot_bytes.next_multiple_of(align);
        self.slot_bytes = start.saturating_add(size);
        self.align = self.align.max(align);
        Array { start, entry_size }
    }

    /// Moves the function's allocas here.
    pub fn adopt_variables(&mut self, module: &Module, function: Value, interleave: bool) {
        let layout = module.layout();
        let mut variables: Vec<_> =
            function.instructions().into_iter().filter(|i| i.is(Opcode::LLVMAlloca)).collect();
        // Small ones first, so that their offsets stay within an int.
        variables.sort_by_key(|variable| layout.size(variable.allocated_type()));
        for variable in variables {
            let align = u64::from(variable.align());
            let count = variable.operand(0).as_uint().unwrap_or(1);
            let size = (layout.size(variable.allocated_type()) * count).next_multiple_of(align);
            let is_small = is_narrow(self.slot_bytes + size + align);
            match (interleave && is_small).then(|| survey(layout, variable)).flatten() {
                Some((accesses, element)) => {
                    let array = self.reserve(size, element, element);
                    accesses
                        .into_iter()
                        .for_each(|access| interleave_access(module, array, access));
                }
                None => {
                    let array = self.reserve(size, size, align);
                    variable.replace(array.entry(
                        module,
                        &Builder::before(variable),
                        Value::i64(0),
                    ));
                }
            }
        }
        // What is left of interleaved variables is unused.
        for instruction in function.instructions() {
            if instruction.is(Opcode::LLVMAlloca) {
                instruction.replace(instruction.ty().poison());
            }
        }
    }
}

fn is_narrow(slot_bytes: u64) -> bool {
    slot_bytes < Variant::NARROW_LIMIT / u64::from(group_slots(ferrule_binary::abi::MAX_GROUP_SIZE))
}

impl Array {
    /// The array's first byte.
    pub fn first(self, builder: &Builder, private: Value, slots: Value) -> Value {
        builder.offset(private, builder.mul(Value::i64(self.start as i64), slots))
    }

    /// The work-item's entry in the array that lies `offset` bytes into the reservation.
    pub fn entry(self, module: &Module, builder: &Builder, offset: Value) -> Value {
        let [private, slots, slot] = [Parameter::Private, Parameter::Slots, Parameter::Slot]
            .map(|it| it.call(module, builder));
        let start = builder.add(offset, Value::i64(self.start as i64));
        let steps =
            [builder.mul(slot, Value::i64(self.entry_size as i64)), builder.mul(start, slots)];
        // The vectoriser computes offsets that are in bounds as ints.
        let is_narrow = is_narrow(self.start + self.entry_size);
        steps.into_iter().fold(private, |pointer, bytes| match is_narrow {
            true => builder.gep_in_bounds(Type::i8(), pointer, &[bytes]),
            false => builder.offset(pointer, bytes),
        })
    }
}

/// A variable's loads and stores and the element size that suits them, unless its address escapes.
fn survey(layout: Layout, variable: Value) -> Option<(Vec<Value>, u64)> {
    let (mut accesses, mut pending) = (Vec::new(), vec![variable]);
    while let Some(pointer) = pending.pop() {
        for user in pointer.users() {
            match user.opcode()? {
                Opcode::LLVMGetElementPtr | Opcode::LLVMAddrSpaceCast if user.ty().is_ptr() => {
                    pending.push(user)
                }
                Opcode::LLVMLoad => accesses.push(user),
                Opcode::LLVMStore if user.operand(0) != pointer => accesses.push(user),
                _ => return None,
            }
        }
    }
    let types = || accesses.iter().map(|&access| moved(access).ty());
    let scalar = types().filter(|ty| !ty.is_vector()).map(|ty| layout.store_size(ty)).min();
    let wanted = scalar.or(types().map(|ty| layout.store_size(ty.scalar())).max())?;
    let limits = types()
        .map(|ty| layout.store_size(ty))
        .chain(accesses.iter().map(|access| access.align().into()));
    let element = 1
        << limits
            .fold(wanted | u64::from(variable.align()), |all, limit| all | limit)
            .trailing_zeros();
    let can_split = |ty: Type| {
        let is_number =
            ty.scalar().is_float() || ty.scalar().is_int() && ty.scalar().bits().is_multiple_of(8);
        is_number || ty.is_ptr() && element == 8
    };
    types().all(can_split).then_some((accesses, element))
}

fn interleave_access(module: &Module, array: Array, access: Value) {
    let (builder, layout) = (Builder::before(access), module.layout());
    let pointer = access.operand(access.is(Opcode::LLVMStore).into());
    let offset = super::offset_from_start(&builder, layout, pointer);

    let (ty, size) = (moved(access).ty(), array.entry_size);
    let count = (layout.store_size(ty) / size) as u32;
    let piece = if layout.store_size(ty.scalar()) == size {
        ty.scalar()
    } else {
        Type::int(size as u32 * 8)
    };
    let whole = if count == 1 { piece } else { piece.vector(count) };
    let mut addresses = (0..count).map(|index| {
        array.entry(
            module,
            &builder,
            builder.add(offset, Value::i64(i64::from(index) * size as i64)),
        )
    });
    if access.is(Opcode::LLVMStore) {
        // An element that was never set must not poison the others in its piece.
        let value = if ty.lanes() > count { builder.freeze(moved(access)) } else { moved(access) };
        let pieces = crate::cpu::components::split(&builder, builder.bitcast(value, whole));
        for (value, address) in pieces.into_iter().zip(addresses) {
            copy_scopes(access, builder.store(value, address).with_align(size as u32));
        }
        access.erase();
    } else {
        let value = crate::cpu::components::join(&builder, whole, &mut |piece| {
            let load = builder.load(piece, addresses.next().expect("an address for each piece"));
            copy_scopes(access, load);
            load.with_align(size as u32)
        });
        access.replace(builder.bitcast(value, ty));
    }
}
