//! Checks each access against the object that its pointer was derived from.
//!
//! Each pointer gets a [`Provenance`], which is computed beside it through offsets, selects and phis. An
//! access outside its object is reported and left out, and a load then gives zero:
//!
//! ```text
//! x = a[i];     =>     offset = a.offset + 4 * i;
//!                      if (4 <= a.size && offset <= a.size - 4) x = a[i]; else report(), x = 0;
//! ```
//!
//! A pointer that comes out of memory or an integer is not checked.
//!
//! Needs: an inlined kernel, and its loads from the launch block. Cost: linear in the function.

use std::mem::offset_of;

use ferrule_binary::abi::Bounds;
use ferrule_binary::program::{ArgKind, KernelInfo};
use rustc_hash::FxHashMap;

use super::Reporter;
use crate::analysis::{launch_block, source_of};
use crate::library::primitive::DYNAMIC_LOCAL;
use crate::library::space;
use crate::llvm::{Builder, IntPredicate, Opcode, Type, Value};
use crate::lower::read_block;

/// The objects that one run of the checker covers. Private variables come before `sroa`.
#[derive(Clone, Copy, PartialEq)]
pub enum Objects {
    Private,
    /// Buffers, `local` memory and the program's variables.
    Others,
}

/// A pointer's offset in its object, the object's size, and its name.
type Provenance = [Value; 3];

pub struct BoundsChecker<'a> {
    reporter: &'a Reporter<'a>,
    function: Value,
    info: &'a KernelInfo,
    objects: Objects,
    /// For each load from the launch block, the offset that it reads.
    launch_offsets: FxHashMap<Value, u32>,
    provenances: FxHashMap<Value, Provenance>,
}

/// The provenance of a pointer from memory or from an integer, within which every offset lies.
fn unknown() -> Provenance {
    [
        Value::i64(Bounds::UNKNOWN.offset as i64),
        Value::i64(Bounds::UNKNOWN.size as i64),
        Type::ptr(space::CONSTANT).zero(),
    ]
}

impl<'a> BoundsChecker<'a> {
    pub fn new(
        reporter: &'a Reporter,
        function: Value,
        info: &'a KernelInfo,
        objects: Objects,
    ) -> Self {
        let launch_offsets = launch_block::loads(function, reporter.module.layout()).collect();
        Self {
            reporter,
            function,
            info,
            objects,
            launch_offsets,
            provenances: FxHashMap::default(),
        }
    }

    pub fn check_all(mut self) {
        use Opcode::*;
        let layout = self.reporter.module.layout();
        let size_of = |value: Value| Value::i64(layout.store_size(value.ty()) as i64);
        for access in self.function.instructions() {
            let operand = |index| access.operand(index);
            let touches = match (access.opcode(), access.intrinsic().as_deref()) {
                (Some(LLVMLoad), _) => vec![("reads", operand(0), size_of(access))],
                (Some(LLVMStore), _) => vec![("writes", operand(1), size_of(operand(0)))],
                (Some(LLVMAtomicRMW | LLVMAtomicCmpXchg), _) => {
                    vec![("updates", operand(0), size_of(operand(1)))]
                }
                (_, Some("memset")) => vec![("writes", operand(0), operand(2))],
                (_, Some("memcpy" | "memmove")) => {
                    vec![("reads", operand(1), operand(2)), ("writes", operand(0), operand(2))]
                }
                _ => continue,
            };
            touches
                .into_iter()
                .for_each(|(action, pointer, bytes)| self.check(access, action, pointer, bytes));
        }
    }

    fn check(&mut self, access: Value, action: &str, pointer: Value, bytes: Value) {
        let [offset, size, name] = self.provenance(pointer);
        if name.is_constant() && name.is_zero() {
            return;
        }
        let builder = Builder::before(access);
        let bytes = builder.resize_unsigned(bytes, Type::i64());
        let at_most = |a, b| builder.icmp(IntPredicate::LLVMIntULE, a, b);
        let fits = builder.and(at_most(bytes, size), at_most(offset, builder.sub(size, bytes)));
        if fits.as_int() == Some(-1) {
            return;
        }

        let (builder, rest) = Builder::cut_before(access);
        let body = rest.split_before(access.next().expect("an access ends no block"));
        let fault = builder.new_block();
        builder.likely_br(fits, body, fault);
        builder.move_to_end(fault);
        self.reporter.report(&builder, access, action, name, [offset, size, bytes]);
        builder.br(rest);
        if access.is_used() {
            let result = Builder::at_start(rest).phi(access.ty());
            access.replace_uses(result);
            result.add_incoming(access, body);
            result.add_incoming(access.ty().zero(), fault);
        }
    }

    fn provenance(&mut self, pointer: Value) -> Provenance {
        if let Some(&provenance) = self.provenances.get(&pointer) {
            return provenance;
        }
        let provenance = self.object(pointer).unwrap_or_else(|| self.derive(pointer));
        self.provenances.insert(pointer, provenance);
        provenance
    }

    /// A builder after a value's definition.
    fn after(&self, value: Value) -> Builder {
        let next = Some(value).filter(|value| value.is_instruction()).and_then(Value::next);
        next.map_or_else(|| Builder::at_start(self.function.entry()), Builder::before)
    }

    fn derive(&mut self, pointer: Value) -> Provenance {
        use Opcode::*;
        match pointer.opcode().or(pointer.expression_opcode()) {
            Some(LLVMGetElementPtr) => {
                let ([offset, size, name], builder) =
                    (self.provenance(pointer.operand(0)), self.after(pointer));
                let (constant, terms) = pointer.gep_terms(self.reporter.module.layout());
                let offset = terms.into_iter().fold(
                    builder.add(offset, Value::i64(constant)),
                    |sum, (index, scale)| {
                        builder.add(
                            sum,
                            builder
                                .mul(builder.resize_signed(index, Type::i64()), Value::i64(scale)),
                        )
                    },
                );
                [offset, size, name]
            }
            Some(LLVMSelect) => {
                let ([yes, no], builder) =
                    ([1, 2].map(|arm| self.provenance(pointer.operand(arm))), self.after(pointer));
                [0, 1, 2].map(|part| builder.select(pointer.operand(0), yes[part], no[part]))
            }
            Some(LLVMPHI) => {
                let phis = unknown().map(|part| Builder::before(pointer).phi(part.ty()));
                self.provenances.insert(pointer, phis);
                for (incoming, from) in pointer.incoming() {
                    phis.into_iter()
                        .zip(self.provenance(incoming))
                        .for_each(|(phi, part)| phi.add_incoming(part, from));
                }
                phis
            }
            _ => source_of(pointer).map_or_else(unknown, |source| self.provenance(source)),
        }
    }

    /// The provenance of a pointer that is a variable or an argument.
    fn object(&self, pointer: Value) -> Option<Provenance> {
        let layout = self.reporter.module.layout();
        let whole = |ty: Type, name: &str| {
            [Value::i64(0), Value::i64(layout.size(ty) as i64), self.reporter.text(name)]
        };
        if self.objects == Objects::Private {
            return pointer
                .is(Opcode::LLVMAlloca)
                .then(|| whole(pointer.allocated_type(), "a private variable"));
        }
        if pointer.is_variable() && !pointer.is_declaration() {
            let name = pointer.name();
            return Some(whole(
                pointer.value_type(),
                &format!("variable '{}'", name.rsplit('.').next().unwrap_or(&name)),
            ));
        }

        // The entry function loads a buffer's address, or the offset of a `local` argument.
        let is_local =
            pointer.is(Opcode::LLVMGetElementPtr) && pointer.operand(0).name() == DYNAMIC_LOCAL;
        let load = if is_local {
            Some(pointer.operand(1)).filter(|index| index.is_cast())?.operand(0)
        } else {
            pointer
        };
        let place = *self.launch_offsets.get(&load)?;
        let is_pointer =
            |kind| matches!(kind, ArgKind::Global | ArgKind::Constant | ArgKind::Local);
        let (index, arg) = (0..)
            .zip(&self.info.args)
            .find(|(_, arg)| arg.offset == place && is_pointer(arg.kind))?;
        let builder = self.after(pointer);
        let field = |offset: usize| {
            let at = self.info.block_size as usize + index * size_of::<Bounds>() + offset;
            read_block(&builder, self.function.param(0), at as u32, Type::i64())
        };
        let name = self.reporter.text(&format!("argument {index} '{}'", arg.name));
        Some([field(offset_of!(Bounds, offset)), field(offset_of!(Bounds, size)), name])
    }
}
