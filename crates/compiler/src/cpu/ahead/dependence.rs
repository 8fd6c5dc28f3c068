//! Whether a load may run before an instruction of an earlier iteration, or of its own.

use std::cell::OnceCell;

use crate::analysis::{Root, Roots, derivation, effects};
use crate::cpu::kernel::Kernel;
use crate::llvm::{Layout, Opcode, Ordering, Value};
use crate::lower::aliasing;
use crate::pipeline::State;

pub struct Dependence<'a> {
    kernel: &'a Kernel<'a>,
    roots: Roots,
    disjoint: bool,
    /// All that any work-item of the kernel may write.
    written: OnceCell<Vec<Root>>,
}

/// Whether an instruction may change memory, or order the accesses around it.
pub fn has_effect(instruction: Value) -> bool {
    use Opcode::*;
    matches!(instruction.opcode(), Some(LLVMStore | LLVMFence)) || effects::is_per_item(instruction)
}

impl<'a> Dependence<'a> {
    pub fn new(kernel: &'a Kernel<'a>, region: Value) -> Self {
        let roots = Roots::new(region, kernel.info, kernel.module().layout());
        let disjoint = kernel.lowered.assumptions.taken().disjoint;
        Self { kernel, roots, disjoint, written: OnceCell::new() }
    }

    /// `is_fixed` tells the values that are the same in each iteration.
    pub fn may_pass(&self, load: Value, effect: Value, is_fixed: &dyn Fn(Value) -> bool) -> bool {
        let Some(pointer) = effects::address(effect) else { return false };
        if effect.is(Opcode::LLVMStore) && !effect.is_atomic() && !effect.is_volatile() {
            let layout = self.kernel.module().layout();
            return aliasing::have_separate_scopes(load, effect)
                || are_other_fields(layout, [load, effect], is_fixed);
        }
        // Older programs learn from the result of a relaxed atomic that others have written something.
        let is_relaxed = effect.is(Opcode::LLVMAtomicRMW)
            && effect.ordering() == Ordering::LLVMAtomicOrderingMonotonic;
        let root = self.roots.of(load.operand(0));
        !root.may_overlap(self.roots.of(pointer), self.disjoint)
            && (root == Root::Private || is_relaxed && !(effect.is_used() && self.is_written(root)))
    }

    fn is_written(&self, root: Root) -> bool {
        let written = self.written.get_or_init(|| {
            let (roots, all) = (self.kernel.roots(), self.kernel.function().instructions());
            let effects = all.into_iter().filter(|&it| has_effect(it));
            effects.flat_map(|it| roots.touched_by(it)).collect()
        });
        written.iter().any(|&it| root.may_overlap(it, self.disjoint))
    }
}

/// Whether two accesses go to one array, and to different parts of its elements whatever their indices are.
fn are_other_fields(layout: Layout, pair: [Value; 2], is_fixed: &dyn Fn(Value) -> bool) -> bool {
    let chain = |access| derivation(effects::address(access).expect("both are accesses"));
    let Some(base) = chain(pair[0]).find(|&it| is_fixed(it) && chain(pair[1]).any(|on| on == it))
    else {
        return false;
    };
    let (mut period, mut starts) = (0, [0i64; 2]);
    for (access, start) in pair.into_iter().zip(&mut starts) {
        for offset in chain(access).take_while(|&it| it != base) {
            // An offset that wraps would not keep its remainder.
            if !offset.is(Opcode::LLVMGetElementPtr) || !offset.is_in_bounds() {
                return false;
            }
            let (constant, terms) = offset.gep_terms(layout);
            *start = start.wrapping_add(constant);
            period = terms.iter().fold(period, |all, term| common_divisor(all, term.1.abs()));
        }
    }
    let [first, second] = pair.map(|it| layout.store_size(effects::moved(it).ty()) as i64);
    let period = if period == 0 { i64::MAX } else { period };
    let distance = starts[1].wrapping_sub(starts[0]).rem_euclid(period);
    distance >= first && period - distance >= second
}

fn common_divisor(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { common_divisor(b, a % b) }
}
