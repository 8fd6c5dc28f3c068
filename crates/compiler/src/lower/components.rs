//! `narrow-component-stores`: makes a store to some of a vector's components leave the others alone.
//!
//! Clang reads the whole vector, changes it and writes it back, which undoes what another work-item has
//! stored in between:
//!
//! ```text
//! *p = insertelement(*p, x, i)    =>    ((T*)p)[i] = x
//! ```
//!
//! Needs: unoptimised code, in which the load still stands right before the store. Linear in the module.

use crate::analysis::effects;
use crate::library::space;
use crate::llvm::{Builder, Module, Opcode, Type, Value};

pub fn narrow_stores(module: &Module) {
    let instructions = module.functions().flat_map(Value::instructions);
    for store in instructions.filter(|it| it.is(Opcode::LLVMStore)).collect::<Vec<_>>() {
        if store.operand(1).ty().address_space() != space::PRIVATE && is_partial(store) {
            narrow(store);
        }
    }
}

/// Whether a store writes back a changed copy of what its place holds.
fn is_partial(store: Value) -> bool {
    let changed = store.operand(0);
    if !changed.is(Opcode::LLVMInsertElement) && !changed.is(Opcode::LLVMShuffleVector) {
        return false;
    }
    let old = changed.operand(0);
    let between =
        || std::iter::successors(old.next(), |it| it.next()).take_while(|&it| it != store);
    old.is(Opcode::LLVMLoad)
        && old.operand(0) == store.operand(1)
        && old.block() == store.block()
        && old.ty() == changed.ty()
        && old.ty().scalar().bits() >= 8
        && between().all(effects::is_computation)
}

/// Has `p->x` read only that component, so that the checker sees what the source says.
pub fn narrow_loads(module: &Module) {
    let instructions = module.functions().flat_map(Value::instructions);
    for load in instructions.filter(|it| it.is(Opcode::LLVMLoad)).collect::<Vec<_>>() {
        let is_shared = load.operand(0).ty().address_space() != space::PRIVATE;
        let (ty, Some(first)) = (load.ty(), only_user(load)) else { continue };
        // A vector of three is loaded as four, and then cut.
        let is_cut =
            first.is(Opcode::LLVMShuffleVector) && first.shuffle_mask() == [0, 1, 2].map(Some);
        let user = only_user(first).filter(|&it| is_cut && takes_components(it)).unwrap_or(first);
        if !is_shared || !ty.is_vector() || ty.scalar().bits() < 8 || !takes_components(user) {
            continue;
        }
        // Clang computes an index after the load.
        let is_late = user.is(Opcode::LLVMExtractElement) && !user.operand(1).is_constant();
        if is_late && !only_reads_until(load, user) {
            continue;
        }
        let builder = Builder::before(if is_late { user } else { load });
        let read = |lane: Value| {
            let (place, align) = component(&builder, load, ty.scalar(), lane);
            let value = builder.load(ty.scalar(), place).with_align(align);
            value.set_volatile(load.is_volatile());
            value
        };
        if user.is(Opcode::LLVMExtractElement) {
            user.replace(read(builder.resize_unsigned(user.operand(1), Type::i64())));
        } else {
            let whole = user.operand(0).ty();
            let lanes = user.shuffle_mask().into_iter().flatten().filter(|&it| it < whole.lanes());
            let insert = |vector, lane: u32| {
                builder.insert_element(vector, read(Value::i64(lane.into())), Value::i32(lane))
            };
            user.set_operand(0, lanes.fold(whole.poison(), insert));
        }
        (user != first).then_some(first).into_iter().chain([load]).for_each(Value::erase);
    }
}

fn only_user(value: Value) -> Option<Value> {
    <[_; 1]>::try_from(value.users()).ok().map(|[user]| user)
}

fn takes_components(user: Value) -> bool {
    user.is(Opcode::LLVMExtractElement)
        || user.is(Opcode::LLVMShuffleVector) && user.operand(1).is_undef()
}

fn only_reads_until(first: Value, last: Value) -> bool {
    let is_harmless = |it: Value| match it.callee() {
        Some(callee) => {
            callee.has_attribute("memory") && callee.params().all(|it| !it.ty().is_ptr())
        }
        None => it.is(Opcode::LLVMLoad) || effects::is_computation(it),
    };
    let rest = std::iter::successors(first.next(), |it| it.next());
    first.block() == last.block() && rest.take_while(|&it| it != last).all(is_harmless)
}

/// The address and the alignment of one component of what `access` moves.
fn component(builder: &Builder, access: Value, element: Type, lane: Value) -> (Value, u32) {
    let size = u64::from(element.bits() / 8);
    let offset = lane.as_uint().map_or(size, |lane| lane.wrapping_mul(size));
    let whole = effects::address(access).expect("it is a load or a store");
    let place = builder.gep_in_bounds(element, whole, &[lane]);
    (place, 1 << (offset | u64::from(access.align())).trailing_zeros())
}

fn narrow(store: Value) {
    let (builder, changed) = (Builder::before(store), store.operand(0));
    let (old, element) = (changed.operand(0), changed.ty().scalar());
    let writes = if changed.is(Opcode::LLVMInsertElement) {
        vec![(builder.resize_unsigned(changed.operand(2), Type::i64()), changed.operand(1))]
    } else {
        let lanes = (0..).zip(changed.shuffle_mask());
        let moved = lanes.filter_map(|(lane, from)| Some((lane, from.filter(|&it| it != lane)?)));
        let write = |(lane, from): (u32, u32)| {
            let (source, at) = (changed.operand(from / old.ty().lanes()), from % old.ty().lanes());
            (Value::i64(lane.into()), builder.extract_element(source, Value::i32(at)))
        };
        moved.map(write).collect()
    };
    for (lane, value) in writes {
        let (place, align) = component(&builder, store, element, lane);
        builder.store(value, place).with_align(align).set_volatile(store.is_volatile());
    }
    store.erase();
    for unneeded in [changed, old] {
        if !unneeded.is_used() {
            unneeded.erase();
        }
    }
}
