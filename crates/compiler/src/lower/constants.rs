//! `fold-target-constants`: answers what the built-in library asks about the target and the variant.
//!
//! The branches that they decide disappear once the library is inlined:
//!
//! ```text
//! if (__ferrule_has_fma()) ...    =>    if (true) ...
//! ```
//!
//! Needs: the linked library. Linear in the number of calls.

use super::Traits;
use crate::llvm::Module;

pub fn fold(module: &Module, traits: &Traits, narrow: bool, relaxed: bool) {
    let constants = [
        traits.library.selector(),
        ("__ferrule_has_fma", traits.has_fma.into()),
        ("__ferrule_has_fine_estimates", traits.has_fine_estimates.into()),
        ("__ferrule_is_relaxed", relaxed.into()),
        ("__ferrule_is_narrow", narrow.into()),
        ("__ferrule_sub_group_width", traits.sub_group_width.into()),
    ];
    for (name, value) in constants {
        for call in module.calls_to(name) {
            call.replace(call.ty().const_int(value));
        }
    }
}
