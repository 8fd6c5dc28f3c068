//! Keeps masked loads from `instcombine`.
//!
//! LLVM 22 folds `select(m, masked.load(p, m), x)` into a new load at the select, even after a store to
//! `p`. Under another name the intrinsic is a call that reads memory, which stays where it is.

use super::Module;

const INTRINSIC: &str = "llvm.masked.load.";
const DISGUISE: &str = "__ferrule_masked_load.";

/// A load that one of these passes made could not be hidden from the rest of their pipeline.
const MAKERS: [&str; 3] = ["loop-vectorize", "slp-vectorizer", "load-store-vectorizer"];

/// Calls `run`, which runs `passes` on the module or on one of its functions.
pub(super) fn guard<R>(module: &Module, passes: &str, run: impl FnOnce() -> R) -> R {
    let Some(combining) = passes.rfind("instcombine") else { return run() };
    let earlier = &passes[..combining];
    assert!(!MAKERS.iter().any(|maker| earlier.contains(maker)), "split `{passes}` in two");
    rename(module, INTRINSIC, DISGUISE);
    let result = run();
    rename(module, DISGUISE, INTRINSIC);
    result
}

fn rename(module: &Module, from: &str, to: &str) {
    for function in module.functions() {
        if let Some(types) = function.name().strip_prefix(from) {
            let name = format!("{to}{types}");
            match module.function(&name) {
                Some(twin) => function.replace(twin),
                None => function.set_name(&name),
            }
        }
    }
}
