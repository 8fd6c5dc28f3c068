//! A linked program, and the machine code of its kernels.

use std::borrow::Cow;
use std::collections::HashMap;

use ferrule_binary::code::{Code, Target, Variant};
use ferrule_binary::container::{self, CodeKey};
use ferrule_binary::program::Module;
use ferrule_binary::protocol::{Explained, Generated, KernelJob, Listing, Request};

use crate::compiler::cache::Key;
use crate::compiler::compiler;
use crate::sync::Mutex;
use crate::{Error, Result, error};

/// Belongs to no device. All methods may be called from any number of threads.
pub struct Executable {
    module: Module,
    /// Of the module, for cache keys.
    hash: [u8; 32],
    /// All that has been used or came with a binary. Saved binaries carry it.
    codes: Mutex<HashMap<CodeKey, Code>>,
}

impl Executable {
    /// `codes` are those that came with a saved binary.
    pub fn new(module: Module, codes: Vec<(CodeKey, Code)>) -> Self {
        let kernels = ferrule_binary::encode(&module.kernels);
        let hash = blake3::Hasher::new().update(&module.ir).update(&kernels).finalize().into();
        Self { module, hash, codes: Mutex::new(codes.into_iter().collect()) }
    }

    pub fn module(&self) -> &Module {
        &self.module
    }

    /// Machine code from the cache, or else from the compiler.
    pub fn code(&self, kernel: usize, target: &Target, variant: &Variant) -> Result<Code> {
        let key = code_key(kernel, target, variant);
        if let Some(code) = self.find(&key) {
            return Ok(code);
        }
        let name = &self.module.kernels[key.kernel].name;
        let _span = crate::trace::span("machine code", name);
        let code = compiler().ask::<Generated>(&Request::Generate(self.job(&key))).flatten();
        let code = code.map_err(|reason| self.failure(key.kernel, &reason))?;
        compiler().store(&self.cache_key(&key), &code);
        self.remember(&key, &code);
        Ok(code)
    }

    /// Never starts the compiler.
    pub fn cached_code(&self, kernel: usize, target: &Target, variant: &Variant) -> Option<Code> {
        self.find(&code_key(kernel, target, variant))
    }

    /// The variants whose code is in memory: each request, and what its code assumes.
    pub fn variants_at_hand(&self, kernel: usize, target: &Target) -> Vec<(Variant, Variant)> {
        let codes = self.codes.lock();
        let own = codes.iter().filter(|(key, _)| key.kernel == kernel && key.target == *target);
        own.map(|(key, code)| (key.variant.clone(), code.assumes.clone())).collect()
    }

    /// What [`Self::set_note`] last stored, in any process, if the cache still has it.
    pub fn note(&self, kernel: usize, target: &Target) -> Option<Vec<u8>> {
        compiler().fetch(&self.note_key(kernel, target))
    }

    pub fn set_note(&self, kernel: usize, target: &Target, note: &[u8]) {
        compiler().store(&self.note_key(kernel, target), &note);
    }

    /// A listing of what [`Self::code`] makes.
    pub fn explain(
        &self,
        kernel: usize,
        target: &Target,
        variant: &Variant,
        listing: Listing,
    ) -> Result<String> {
        let key = code_key(kernel, target, variant);
        let request = Request::Explain(self.job(&key), listing);
        let text = compiler().ask::<Explained>(&request).flatten();
        text.map_err(|reason| self.failure(kernel, &reason))
    }

    /// A program binary, with the machine code that has been used so far.
    pub fn save(&self) -> Vec<u8> {
        let mut codes: Vec<_> = self.codes.lock().clone().into_iter().collect();
        codes.sort_by_cached_key(|(key, _)| ferrule_binary::encode(key));
        container::save(&self.module, &codes, compiler().id())
    }

    fn find(&self, key: &CodeKey) -> Option<Code> {
        let known = self.codes.lock().get(key).cloned();
        known.or_else(|| {
            compiler().fetch(&self.cache_key(key)).inspect(|code| self.remember(key, code))
        })
    }

    fn remember(&self, key: &CodeKey, code: &Code) {
        self.codes.lock().insert(key.clone(), code.clone());
    }

    fn job<'a>(&'a self, key: &'a CodeKey) -> KernelJob<'a> {
        KernelJob {
            module: Cow::Borrowed(&self.module),
            kernel: key.kernel,
            target: Cow::Borrowed(&key.target),
            variant: Cow::Borrowed(&key.variant),
        }
    }

    fn cache_key(&self, key: &CodeKey) -> Key {
        compiler().key(&("code", self.hash, key))
    }

    fn note_key(&self, kernel: usize, target: &Target) -> Key {
        compiler().key(&("note", self.hash, kernel, target))
    }

    fn failure(&self, kernel: usize, reason: &str) -> Error {
        let name = &self.module.kernels[kernel].name;
        error!(CL_OUT_OF_RESOURCES, "no machine code for kernel '{name}': {reason}")
    }
}

fn code_key(kernel: usize, target: &Target, variant: &Variant) -> CodeKey {
    CodeKey { kernel, target: target.clone(), variant: variant.clone() }
}
