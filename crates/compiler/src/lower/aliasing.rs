//! Tells LLVM which accesses cannot touch the same memory.
//!
//! `find-communication` decides whether work-items may pass data to each other. If they may, `drop-restrict`
//! removes `restrict`, which would let LLVM move an access across a barrier. `add-alias-scopes` gives each
//! memory a scope, and each buffer too if the launch's buffers are disjoint:
//!
//! ```text
//! a[i] = b[i];    =>    x = load b[i]    !alias.scope {b}, !noalias {a}
//!                       store x, a[i]    !alias.scope {a}, !noalias {b}
//! ```
//!
//! Needs: the linked library, and for the scopes an inlined kernel and its pointer roots. The scopes take
//! time in proportion to the accesses times the buffers; the rest is linear.

use std::collections::BTreeSet;
use std::fmt::Debug;

use super::Assumptions;
use crate::analysis::{Root, Roots, effects};
use crate::library::{primitive, space};
use crate::llvm::{Module, Value};

/// Whether work-items may pass data to each other within the kernel. Older programs do so with
/// relaxed atomics or `volatile` alone, and count on the order of the accesses around those.
pub fn work_items_communicate(module: &Module) -> bool {
    let orders = |access: Value| {
        effects::address(access).is_some_and(|pointer| {
            access.is_atomic()
                || access.is_volatile() && pointer.ty().address_space() != space::PRIVATE
        })
    };
    primitive::any_called(module, &[primitive::BARRIER, primitive::SUB_GROUP_BARRIER])
        || primitive::any_called(module, &primitive::FENCES)
        || module.functions().flat_map(Value::instructions).any(orders)
}

/// To LLVM, `restrict` also means that no other work-item touches the memory, even across a barrier.
pub fn drop_restrict(module: &Module, entry: Value) {
    for function in module.functions().filter(|&it| !it.is_declaration() && it != entry) {
        for (index, _) in (0..).zip(function.params()) {
            function.remove_param_attribute(index, "noalias");
        }
    }
}

/// Gives each memory an alias scope, and each buffer too if the launch's buffers are disjoint. What has
/// no marks may alias everything, and so keeps its order: an access whose root is not known, and the
/// barriers, fences, atomics and `volatile` accesses by which work-items communicate.
pub fn separate_buffers(kernel: Value, roots: &Roots, assumptions: &mut Assumptions) {
    let roots_of = |access: Value| -> BTreeSet<_> {
        effects::pointers(access).map(|pointer| roots.of(pointer)).collect()
    };
    let is_understood = |instruction: &Value| {
        effects::address(*instruction).is_some()
            && !instruction.is_atomic()
            && !instruction.is_volatile()
            || effects::is_bulk_access(*instruction)
            || effects::is_pure_call(*instruction) && instruction.intrinsic().is_none()
    };
    let accesses = kernel.instructions().into_iter().filter(is_understood);
    let mut accesses: Vec<_> = accesses.map(|access| (access, roots_of(access))).collect();
    let is_certain = |root: &Root| !matches!(root, Root::Several | Root::Unknown);
    let all_roots = |accesses: &[(Value, BTreeSet<Root>)]| -> BTreeSet<_> {
        accesses.iter().flat_map(|access| &access.1).copied().filter(is_certain).collect()
    };
    let is_buffer = |root: &Root| matches!(root, Root::Argument(_));
    if all_roots(&accesses).into_iter().filter(is_buffer).count() < 2 || !assumptions.disjoint() {
        for (_, roots) in &mut accesses {
            *roots = roots.iter().map(|root| root.among_overlapping()).collect();
        }
    }
    // The other memories need scopes too, since two copies between buffers may share a variable.
    accesses.retain(|access| access.1.iter().all(is_certain));
    add_scopes(&accesses, root_domain());
}

/// Each access comes with the memories that it may touch, of which no two overlap.
pub fn add_scopes<M: Debug + Ord>(accesses: &[(Value, BTreeSet<M>)], domain: Value) {
    let used: BTreeSet<_> = accesses.iter().flat_map(|access| &access.1).collect();
    if used.len() < 2 {
        return;
    }
    let scope = |it: &M| Value::node(&[Value::metadata_string(&format!("{it:?}")), domain]);
    let scopes: Vec<_> = used.into_iter().map(|it| (it, scope(it))).collect();
    for (access, touched) in accesses {
        for (kind, is_own) in [("alias.scope", true), ("noalias", false)] {
            let added = scopes.iter().filter(|(root, _)| touched.contains(root) == is_own);
            // `restrict` may have given it scopes already.
            let earlier = access.metadata(kind).into_iter().flat_map(Value::operands);
            let list: Vec<_> = earlier.chain(added.map(|scope| scope.1)).collect();
            access.set_metadata(kind, (!list.is_empty()).then(|| Value::node(&list)));
        }
    }
}

/// Whether the scopes of two accesses show that they touch different memory.
pub fn have_separate_scopes(first: Value, second: Value) -> bool {
    let scopes = |access: Value, kind| access.metadata(kind).into_iter().flat_map(Value::operands);
    scopes(first, "alias.scope").map(|scope| scope.operand(1)).any(|domain| {
        let mut own = scopes(first, "alias.scope").filter(|it| it.operand(1) == domain);
        own.all(|scope| scopes(second, "noalias").any(|it| it == scope))
    })
}

/// Gives an access the scopes of the one that it replaces.
pub fn copy_scopes(from: Value, to: Value) {
    for kind in ["alias.scope", "noalias"] {
        to.set_metadata(kind, from.metadata(kind));
    }
}

fn root_domain() -> Value {
    Value::node(&[Value::metadata_string("roots")])
}

/// The scopes of [`separate_buffers`] hold between work-items too. Those of `restrict` hold within one.
pub fn keep_only_root_scopes(instruction: Value) {
    for kind in ["alias.scope", "noalias"] {
        let Some(scopes) = instruction.metadata(kind) else { continue };
        let kept: Vec<_> = scopes.operands().filter(|it| it.operand(1) == root_domain()).collect();
        instruction.set_metadata(kind, (!kept.is_empty()).then(|| Value::node(&kept)));
    }
}
