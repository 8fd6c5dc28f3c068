//! Replaces the primitives that are still calls with instructions.
//!
//! ```text
//! __ferrule_fence_device()  =>  fence seq_cst        __ferrule_fence_group()  =>  nothing
//! ```
//!
//! Needs no analysis. Linear in the calls.

use crate::cpu::target::VectorIsa;
use crate::library::primitive;
use crate::llvm::{Builder, Module, Ordering};

pub fn lower(module: &Module, isa: &VectorIsa) {
    for call in module.calls_to(primitive::ESTIMATE_RSQRT) {
        call.replace((isa.estimate_rsqrt)(isa, &Builder::before(call), call.operand(0)));
    }
    for call in module.calls_to(primitive::CLOCK) {
        call.replace(Builder::before(call).intrinsic("readcyclecounter", &[], &[]));
    }
    // The rest are the driver's functions.
    for import in module.functions().filter(|it| it.is_declaration()) {
        import.set_calling_convention(0);
        let calls = import.users().into_iter().filter(|it| it.callee() == Some(import));
        calls.for_each(|call| call.set_calling_convention(0));
    }
    // One thread runs a whole group, so only the wider fences are instructions.
    let fences = [
        (primitive::FENCE_DEVICE, true),
        (primitive::FENCE_SYSTEM, true),
        (primitive::FENCE_GROUP, false),
        (primitive::SUB_GROUP_BARRIER, false),
    ];
    for (name, is_wide) in fences {
        for call in module.calls_to(name) {
            if is_wide {
                Builder::before(call)
                    .fence(Ordering::LLVMAtomicOrderingSequentiallyConsistent, false);
            }
            call.erase();
        }
    }
}
