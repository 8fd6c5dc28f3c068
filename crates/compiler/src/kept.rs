//! The large modules that a compiler process keeps between requests.
//!
//! Even lazily, reading bitcode takes time for each function and variable in it. So a large module
//! is cut, as its kernels are asked for, into a tree of ever smaller ones. Building all of `n`
//! kernels then takes time in proportion to `n log n`.

use std::cell::OnceCell;
use std::collections::VecDeque;

use anyhow::{Result, ensure};
use ferrule_binary::program::Module;
use ferrule_binary::protocol::ModuleHash;
use rustc_hash::FxHashSet;

use crate::{llvm, lower};

const MOST_MODULES: usize = 16;

/// A module with more kernels or bytes than this is cut into up to `PARTS`.
const MOST_KERNELS: usize = 64;
const MOST_BYTES: usize = 512 << 10;
const PARTS: usize = 16;

/// The one that was used longest ago comes first.
#[derive(Default)]
pub struct Modules(VecDeque<(ModuleHash, Tree)>);

impl Modules {
    /// `None` if the module is neither kept nor `given`.
    pub fn find(&mut self, hash: ModuleHash, given: Option<Module>) -> Option<&Tree> {
        let kept = self.0.iter().position(|kept| kept.0 == hash);
        let entry = kept.and_then(|index| self.0.remove(index));
        let entry = entry.or_else(|| Some((hash, Tree::new(given?))))?;
        if self.0.len() == MOST_MODULES {
            self.0.pop_front();
        }
        self.0.push_back(entry);
        self.0.back().map(|entry| &entry.1)
    }
}

pub struct Tree {
    module: Module,
    /// Each has the same number of consecutive kernels, but for the last.
    parts: [OnceCell<Box<Tree>>; PARTS],
}

impl Tree {
    fn new(module: Module) -> Self {
        Self { module, parts: Default::default() }
    }

    /// A small module that holds the kernel, and the kernel's index there.
    pub fn around(&self, kernel: usize) -> Result<(&Module, usize)> {
        let Module { kind, ir, kernels, .. } = &self.module;
        ensure!(kernel < kernels.len(), "the program has no such kernel");
        if kernels.len() == 1 || (kernels.len() <= MOST_KERNELS && ir.len() <= MOST_BYTES) {
            return Ok((&self.module, kernel));
        }
        // Each cut reads all variables again. Halving soon parts the others from a large table.
        let each = kernels.len().div_ceil(if kernels.len() <= MOST_KERNELS { 2 } else { PARTS });
        let part = &self.parts[kernel / each];
        let part = match part.get() {
            Some(part) => part,
            None => {
                let kernels = kernels.chunks(each).nth(kernel / each).unwrap_or_default().to_vec();
                let names: FxHashSet<_> = kernels.iter().map(|kernel| &*kernel.name).collect();
                let _context = llvm::Context::enter();
                let ir = lower::extract(ir, |name| names.contains(name))?.to_bitcode();
                let module = Module { kernels, ..Module::unlinked(*kind, ir) };
                part.get_or_init(|| Box::new(Self::new(module)))
            }
        };
        part.around(kernel % each)
    }
}

#[cfg(test)]
mod tests {
    use std::fmt::Write;

    use super::*;

    #[test]
    fn given_many_kernels_then_each_is_found_in_a_small_module_with_what_it_calls() {
        let mut source = "int helper(int x) { return x + 1; }\n".to_owned();
        for index in 0..1100 {
            writeln!(source, "kernel void k{index}(global int* o) {{ *o = helper({index}); }}")
                .unwrap();
        }
        let whole = crate::front::build_source(&source, "").unwrap();
        let (size, mut modules) = (whole.ir.len(), Modules::default());
        assert!(modules.find([1; 32], None).is_none());
        modules.find([1; 32], Some(whole));
        for kernel in [0, 68, 69, 1099] {
            let (small, index) = modules.find([1; 32], None).unwrap().around(kernel).unwrap();
            assert_eq!(small.kernels[index].name, format!("k{kernel}"));
            assert!(small.ir.len() < size / 16);
            let _context = llvm::Context::enter();
            let module = llvm::Module::from_bitcode(&small.ir).unwrap();
            for name in ["helper", &small.kernels[index].name] {
                assert!(!module.function(name).unwrap().is_declaration());
            }
        }
    }
}
