//! Finds the object of each pointer that comes out of memory or an integer, by its address.
//!
//! The kernel compares it with those of its own variables and `local` arguments whose address has escaped.
//! For any other address it asks the driver:
//!
//! ```text
//! p = side[j];    =>    p = side[j];
//!                       provenance = p - a <= sizeof a ? of a : p - b <= sizeof b ? of b : find(p);
//! ```
//!
//! Each such variable grows by a byte, so that a pointer to its end is not taken for one to the next.
//!
//! Needs: an inlined kernel with marks. Cost: the escaped objects times the loaded pointers.

use std::mem::offset_of;

use ferrule_binary::check::{FIND_FUNCTION, Found, NO_OBJECT};
use ferrule_binary::program::{ArgKind, KernelInfo};
use rustc_hash::{FxHashMap, FxHashSet};

use super::objects::{self, Provenance};
use super::report::declare_for;
use crate::analysis::{effects, launch_block};
use crate::library::space;
use crate::llvm::{Builder, IntPredicate, Linkage, Module, Opcode, Type, Value};

/// How many operations may lie between a pointer and the one that is made from its address.
const MAX_DEPTH: u32 = 8;

/// Turns `(T*)((ulong)p + n)` into an offset from `p`, which keeps its object however large `n` is.
pub fn follow_integers(function: Value) {
    for made in function.instructions().into_iter().filter(|it| it.is(Opcode::LLVMIntToPtr)) {
        let address = made.operand(0);
        let &[start] = &addresses_in(address, MAX_DEPTH)[..] else { continue };
        let pointer = start.operand(0);
        if pointer.ty() == made.ty() && address.ty() == Type::i64() {
            let builder = Builder::before(made);
            made.replace(builder.offset(pointer, builder.sub(address, start)));
            if start == address && !start.is_used() {
                start.erase();
            }
        }
    }
}

/// The addresses that a number is a sum of, or is rounded from. One that is taken away counts twice.
fn addresses_in(number: Value, depth: u32) -> Vec<Value> {
    use Opcode::*;
    let of = |index| addresses_in(number.operand(index), depth - 1);
    match number.opcode().filter(|_| depth > 0) {
        Some(LLVMPtrToInt) => vec![number],
        Some(LLVMAdd) => [of(0), of(1)].concat(),
        Some(LLVMSub) => [of(0), of(1), of(1)].concat(),
        Some(LLVMAnd) if number.operand(1).as_int().is_some_and(|mask| mask < 0) => of(0),
        _ => Vec::new(),
    }
}

/// Gives null, and a pointer that was never set, an object without bytes.
pub fn mark_null(module: &Module, function: Value) {
    let (builder, mut marks) = (Builder::at_start(function.entry()), FxHashMap::default());
    let nothing = Provenance::whole(0, NO_OBJECT as usize);
    for user in function.instructions() {
        let is_followed = |pointer: Value| {
            user.ty().is_ptr() && !user.is(Opcode::LLVMCall)
                || effects::address(user) == Some(pointer)
                || effects::is_bulk_access(user)
        };
        for (index, pointer) in (0..).zip(user.operands()) {
            if pointer.ty().is_ptr()
                && (pointer.is_zero() || pointer.is_undef())
                && is_followed(pointer)
            {
                let mark = || objects::mark(module, &builder, pointer.ty().zero(), nothing);
                user.set_operand(
                    index,
                    *marks.entry(pointer.ty().address_space()).or_insert_with(mark),
                );
            }
        }
    }
}

pub fn mark_loaded(module: &Module, function: Value, info: &KernelInfo) {
    let offsets: FxHashMap<_, _> = launch_block::loads(function, module.layout()).collect();
    // An image's pixels, a pipe or the printf buffer.
    let is_the_drivers = |pointer: Value| {
        let casts = std::iter::successors(Some(pointer), |it| it.is_cast().then(|| it.operand(0)));
        casts.last().and_then(|origin| offsets.get(&origin)).is_some_and(|offset| {
            let mut values = info.args.iter().filter(|arg| arg.kind == ArgKind::Value);
            !values.any(|arg| (arg.offset..arg.offset + arg.size).contains(offset))
        })
    };
    let mut loaded = function.instructions();
    loaded.retain(|&it| is_opaque_pointer(it) && !is_the_drivers(it) && is_followed(it));
    if loaded.is_empty() {
        return;
    }
    let escaped = pad_escaped(module, function);
    for pointer in loaded {
        let (users, (builder, rest)) = (
            pointer.users(),
            Builder::cut_before(pointer.next().expect("a pointer ends no block")),
        );
        // One that was never stored must have the same value in its check and in its access.
        let frozen = builder.freeze(pointer);
        let marked =
            objects::mark(module, &builder, frozen, find(module, &builder, frozen, &escaped));
        builder.br(rest);
        objects::redirect(users, pointer, marked);
    }
}

fn is_opaque_pointer(value: Value) -> bool {
    use Opcode::*;
    let opaque = [LLVMLoad, LLVMIntToPtr, LLVMExtractValue, LLVMExtractElement, LLVMAtomicRMW];
    value.ty().is_ptr() && opaque.into_iter().any(|opcode| value.is(opcode))
}

fn is_followed(start: Value) -> bool {
    objects::derived(start).into_iter().any(|pointer| {
        let follows =
            |user: Value| effects::address(user) == Some(pointer) || effects::is_bulk_access(user);
        pointer.users().into_iter().any(follows)
    })
}

/// Returns one mark for each escaped object that the driver does not know. Its operands can be used
/// anywhere in the kernel.
fn pad_escaped(module: &Module, function: Value) -> Vec<Value> {
    let (mut escaped, mut seen) = (Vec::new(), FxHashSet::default());
    for mark in objects::marks_in(function) {
        let object = mark.operand(0);
        let is_own = object.is_variable() || objects::is_private(mark);
        let is_local_argument =
            object.is_instruction() && object.ty().address_space() == space::LOCAL;
        if !(is_own || is_local_argument) || seen.contains(&object) || !objects::escapes(mark) {
            continue;
        }
        // The driver leaves a gap after each `local` argument.
        if is_own {
            object.replace(padded(module, mark));
        }
        seen.insert(mark.operand(0));
        escaped.push(mark);
    }
    escaped
}

fn padded(module: &Module, mark: Value) -> Value {
    let object = mark.operand(0);
    if let Some(initializer) = object.is_variable().then(|| object.initializer()).flatten() {
        let ty = Type::structure(&[object.value_type(), Type::i8()], false);
        let variable = module.add_variable("", ty, object.ty().address_space());
        variable.set_initializer(match initializer.is_undef() {
            true => ty.undef(),
            false => ty.const_composite(&[initializer, Type::i8().zero()]),
        });
        variable.set_read_only(object.is_read_only());
        variable.set_linkage(Linkage::LLVMInternalLinkage);
        return variable.with_align(object.align());
    }
    let size = Provenance::of_mark(mark).size.as_uint().expect("a variable has a size");
    Builder::before(object).variable(Type::i8().array(size + 1)).with_align(object.align())
}

fn find(module: &Module, builder: &Builder, pointer: Value, escaped: &[Value]) -> Provenance {
    let (own_space, address) =
        (pointer.ty().address_space(), builder.pointer_cast(pointer, Type::i64()));
    let (mut known, mut is_known) = (Provenance::trusted(), Value::bool(false));
    for &mark in
        escaped.iter().filter(|it| [space::GENERIC, it.ty().address_space()].contains(&own_space))
    {
        let offset = builder.sub(address, builder.pointer_cast(mark.operand(0), Type::i64()));
        let candidate = Provenance { offset, ..Provenance::of_mark(mark) };
        let is_inside = builder.icmp(IntPredicate::LLVMIntULE, offset, candidate.size);
        known = Provenance::select(builder, is_inside, candidate, known);
        is_known = builder.or(is_inside, is_known);
    }
    if is_known.is_constant() {
        return ask_driver(module, builder, address, own_space);
    }
    let (before, [asking, after]) = (builder.block(), [(); 2].map(|()| builder.new_block()));
    builder.likely_br(is_known, after, asking);
    builder.move_to_end(asking);
    let answer = ask_driver(module, builder, address, own_space).parts();
    builder.br(after);
    builder.move_to_end(after);
    let known = known.parts();
    Provenance::from_parts(std::array::from_fn(|part| {
        if known[part] == answer[part] {
            return known[part];
        }
        let phi = builder.phi(Type::i64());
        phi.add_incoming(known[part], before);
        phi.add_incoming(answer[part], asking);
        phi
    }))
}

fn ask_driver(module: &Module, builder: &Builder, address: Value, own_space: u32) -> Provenance {
    let function = declare_for(module, FIND_FUNCTION, Type::ptr(space::CONSTANT), &[address]);
    ["memory", "nounwind", "willreturn"].into_iter().for_each(|it| function.add_attribute(it));
    let found = builder.call(function, &[address]);
    let field = |offset: usize, ty| {
        let value = builder.load(ty, builder.offset(found, Value::i64(offset as i64)));
        builder.resize_unsigned(value, Type::i64())
    };
    let position = match own_space {
        space::GLOBAL | space::GENERIC => field(offset_of!(Found, position), Type::i64()),
        _ => Value::i64(0),
    };
    Provenance {
        offset: builder.sub(address, field(offset_of!(Found, start), Type::i64())),
        size: field(offset_of!(Found, size), Type::i64()),
        object: field(offset_of!(Found, object), Type::i32()),
        positions: [position, Value::i64(0)],
    }
}
