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
//! Needs: an inlined kernel with marks. Cost: linear in the function.

use ferrule_binary::check::{Action, Fault};
use rustc_hash::FxHashMap;

use super::objects::{self, Provenance, Reach};
use super::report::Reporter;
use crate::analysis::source_of;
use crate::llvm::{Builder, IntPredicate, Opcode, Type, Value};

/// What an instruction does through one of its pointers. It runs only if that is within bounds.
pub struct Touch {
    pub instruction: Value,
    pub action: Action,
    pub pointer: Value,
    pub bytes: Value,
    pub align: u64,
    pub provenance: Provenance,
    /// The marks that the pointer may be derived from.
    pub marks: Vec<Value>,
}

const PINNED: &str = "ferrule.pinned";

/// Keeps a load until it has been checked, though its value may not be needed.
pub fn pin(load: Value) {
    if load.is(Opcode::LLVMLoad) && !load.is_volatile() && !load.operand(0).is(Opcode::LLVMAlloca) {
        load.set_volatile(true);
        load.set_metadata(PINNED, Some(Value::node(&[])));
    }
}

pub fn unpin(load: Value) {
    if load.metadata(PINNED).is_some() {
        load.set_volatile(false);
        load.set_metadata(PINNED, None);
    }
}

/// Checks the accesses through the pointers in `reach`.
pub fn check(reporter: &mut Reporter, function: Value, reach: &Reach) -> Vec<Touch> {
    use Opcode::*;
    let layout = reporter.module.layout();
    let mut checker = Checker { reporter, reach, provenances: FxHashMap::default() };
    let size_of = |value: Value| Value::i64(layout.store_size(value.ty()) as i64);
    let mut touches = Vec::new();
    for instruction in function.instructions() {
        let operand = |index| instruction.operand(index);
        let uses = match (instruction.opcode(), instruction.intrinsic().as_deref()) {
            (Some(LLVMLoad), _) => vec![(Action::Reads, 0, size_of(instruction))],
            (Some(LLVMStore), _) => vec![(Action::Writes, 1, size_of(operand(0)))],
            (Some(LLVMAtomicRMW | LLVMAtomicCmpXchg), _) => {
                vec![(Action::Updates, 0, size_of(operand(1)))]
            }
            (_, Some("memset")) => vec![(Action::Writes, 0, operand(2))],
            (_, Some("memcpy" | "memmove")) => {
                vec![(Action::Reads, 1, operand(2)), (Action::Writes, 0, operand(2))]
            }
            _ => continue,
        };
        for (action, index, bytes) in uses {
            let (pointer, marks) = (operand(index), reach.marks(operand(index)).to_vec());
            if marks.is_empty() {
                continue;
            }
            let align = match instruction.is(LLVMCall) {
                true => instruction.param_number(index, "align").unwrap_or(1),
                false => instruction.align().into(),
            };
            let provenance = checker.provenance(pointer);
            let bytes = Builder::before(instruction).resize_unsigned(bytes, Type::i64());
            let touch = Touch { instruction, action, pointer, bytes, align, provenance, marks };
            checker.guard(&touch);
            unpin(instruction);
            touches.push(touch);
        }
    }
    touches
}

struct Checker<'a, 'b> {
    reporter: &'a mut Reporter<'b>,
    reach: &'a Reach,
    provenances: FxHashMap<Value, Provenance>,
}

impl Checker<'_, '_> {
    fn guard(&mut self, touch: &Touch) {
        let &Touch { instruction: access, bytes, .. } = touch;
        let Provenance { offset, size, object, .. } = touch.provenance;
        let builder = Builder::before(access);
        let at_most = |a, b| builder.icmp(IntPredicate::LLVMIntULE, a, b);
        let mut fits = builder.and(at_most(bytes, size), at_most(offset, builder.sub(size, bytes)));
        if !bytes.is_constant() {
            fits = builder.or(fits, at_most(bytes, Value::i64(0)));
        }
        if fits.as_int() == Some(-1) {
            return;
        }

        let (builder, rest) = Builder::cut_before(access);
        let body = rest.split_before(access.next().expect("an access ends no block"));
        let fault = builder.new_block();
        builder.likely_br(fits, body, fault);
        builder.move_to_end(fault);
        let numbers = [offset, size, bytes, object];
        self.reporter.report(&builder, access, Fault::OutOfBounds(touch.action), &numbers);
        builder.br(rest);
        if access.is_used() {
            let result = Builder::at_start(rest).phi(access.ty());
            access.replace_uses(result);
            result.add_incoming(access, body);
            result.add_incoming(access.ty().zero(), fault);
        }
    }

    fn provenance(&mut self, pointer: Value) -> Provenance {
        if self.reach.marks(pointer).is_empty() {
            return Provenance::trusted();
        }
        if objects::is_mark(pointer) {
            return Provenance::of_mark(pointer);
        }
        if let Some(&provenance) = self.provenances.get(&pointer) {
            return provenance;
        }
        let provenance = self.derive(pointer);
        self.provenances.insert(pointer, provenance);
        provenance
    }

    fn derive(&mut self, pointer: Value) -> Provenance {
        use Opcode::*;
        match pointer.opcode() {
            Some(LLVMGetElementPtr) => {
                let (base, builder) =
                    (self.provenance(pointer.operand(0)), Builder::before(pointer));
                let (constant, terms) = pointer.gep_terms(self.reporter.module.layout());
                let add = |sum, (index, scale)| {
                    let index = builder.resize_signed(index, Type::i64());
                    builder.add(sum, builder.mul(index, Value::i64(scale)))
                };
                let start = builder.add(base.offset, Value::i64(constant));
                Provenance { offset: terms.into_iter().fold(start, add), ..base }
            }
            Some(LLVMSelect) => {
                let [yes, no] = [1, 2].map(|arm| self.provenance(pointer.operand(arm)));
                Provenance::select(&Builder::before(pointer), pointer.operand(0), yes, no)
            }
            Some(LLVMPHI) => {
                let phis = [(); 5].map(|()| Builder::before(pointer).phi(Type::i64()));
                self.provenances.insert(pointer, Provenance::from_parts(phis));
                for (incoming, from) in pointer.incoming() {
                    let parts = phis.into_iter().zip(self.provenance(incoming).parts());
                    parts.for_each(|(phi, part)| phi.add_incoming(part, from));
                }
                Provenance::from_parts(phis)
            }
            _ => source_of(pointer).map_or_else(Provenance::trusted, |it| self.provenance(it)),
        }
    }
}
