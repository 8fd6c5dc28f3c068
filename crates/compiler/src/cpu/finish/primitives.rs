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
