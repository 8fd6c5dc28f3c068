//! A linked program, and the machine code of its kernels.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::OnceLock;

use ferrule_binary::code::{Code, Target, Variant};
use ferrule_binary::container::{self, CodeKey};
use ferrule_binary::explain::{Explanation, PassOptions};
use ferrule_binary::program::Module;
use ferrule_binary::protocol::{KernelJob, KernelReply, Listing, ModuleHash, OVER_LIMIT, Request};
use serde::de::DeserializeOwned;

use crate::compiler::cache::Key;
use crate::compiler::{Failure, compiler};
use crate::settings::settings;
use crate::sync::Mutex;
use crate::{Error, Result, error};

/// Sending this much IR costs less than asking whether the compiler still has it.
const ALWAYS_SENT_BYTES: usize = 32 << 10;

/// Belongs to no device. All methods may be called from any number of threads.
pub struct Executable {
    module: Module,
    hash: ModuleHash,
    /// The index of each kernel, by its name.
    indices: HashMap<Vec<u8>, usize>,
    /// For each kernel.
    known: Vec<Mutex<Known>>,
    /// The folder in which [`crate::dump`] has saved it.
    pub(crate) dumped_in: OnceLock<PathBuf>,
}

#[derive(Default)]
struct Known {
    /// All that has been used or came with a binary. Saved binaries carry it.
    codes: HashMap<CodeKey, Code>,
    /// What the compiler cannot make, so that it is not asked again.
    refusals: HashMap<CodeKey, Error>,
}

impl Executable {
    /// `codes` are those that came with a saved binary.
    pub fn new(module: Module, codes: Vec<(CodeKey, Code)>) -> Self {
        let kernels = ferrule_binary::encode(&module.kernels);
        let hash = blake3::Hasher::new().update(&module.ir).update(&kernels).finalize().into();
        let named = module.kernels.iter().zip(0..).filter(|(kernel, _)| !kernel.is_block);
        let indices = named.map(|(kernel, index)| (kernel.name.clone().into(), index)).collect();
        let known: Vec<Mutex<Known>> = module.kernels.iter().map(|_| Mutex::default()).collect();
        for (key, code) in codes {
            known.get(key.kernel).map(|known| known.lock().codes.insert(key, code));
        }
        Self { module, hash, indices, known, dumped_in: OnceLock::new() }
    }

    pub fn kernel_index(&self, name: &[u8]) -> Option<usize> {
        self.indices.get(name).copied()
    }

    pub fn hash(&self) -> &ModuleHash {
        &self.hash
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
        if let Some(refusal) = self.known[kernel].lock().refusals.get(&key) {
            return Err(refusal.clone());
        }
        let name = &self.module.kernels[kernel].name;
        let _span = crate::trace::span("machine code", name);
        let code = self.generate(&key).map_err(|failure| {
            let error = self.failure(kernel, &failure.reason);
            if failure.is_permanent {
                self.known[kernel].lock().refusals.insert(key.clone(), error.clone());
            }
            error
        })?;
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
        let known = self.known[kernel].lock();
        let own = known.codes.iter().filter(|(key, _)| key.target == *target);
        own.map(|(key, code)| (key.variant.clone(), code.assumes.clone())).collect()
    }

    /// What [`Self::set_history`] last stored, in any process, if the cache still has it.
    pub fn history(&self, kernel: usize, target: &Target) -> Option<Vec<u8>> {
        compiler().fetch(&self.history_key(kernel, target))
    }

    pub fn set_history(&self, kernel: usize, target: &Target, history: &[u8]) {
        compiler().store(&self.history_key(kernel, target), &history);
    }

    /// The time that the kernel has spent in quick code, as far as any process has stored it.
    pub fn quick_nanos(&self, kernel: usize, target: &Target) -> u64 {
        compiler().fetch(&self.quick_time_key(kernel, target)).unwrap_or(0)
    }

    pub fn set_quick_nanos(&self, kernel: usize, target: &Target, nanos: u64) {
        compiler().store(&self.quick_time_key(kernel, target), &nanos);
    }

    /// A listing of what [`Self::code`] makes.
    pub fn explain(
        &self,
        kernel: usize,
        target: &Target,
        variant: &Variant,
        listing: Listing,
    ) -> Result<String> {
        let explanation =
            self.inspect(kernel, target, variant, listing, &PassOptions::default())?;
        explanation.listing.map_err(|reason| self.failure(kernel, &reason))
    }

    /// Like [`Self::explain`], with the passes run as `options` say. Nothing of this is kept.
    pub fn inspect(
        &self,
        kernel: usize,
        target: &Target,
        variant: &Variant,
        listing: Listing,
        options: &PassOptions,
    ) -> Result<Explanation> {
        let key = code_key(kernel, target, variant);
        let reply = self.ask(&key, |job| Request::Explain(job, listing, options.clone()));
        reply.map_err(|failure| self.failure(kernel, &failure.reason))
    }

    /// A program binary, with the machine code that has been used so far.
    pub fn save(&self) -> Vec<u8> {
        let mut codes: Vec<_> =
            self.known.iter().flat_map(|known| known.lock().codes.clone()).collect();
        codes.sort_by_cached_key(|(key, _)| ferrule_binary::encode(key));
        container::save(&self.module, &codes, compiler().id())
    }

    fn find(&self, key: &CodeKey) -> Option<Code> {
        let known = self.known[key.kernel].lock().codes.get(key).cloned();
        known.or_else(|| {
            compiler().fetch(&self.cache_key(key)).inspect(|code| self.remember(key, code))
        })
    }

    fn remember(&self, key: &CodeKey, code: &Code) {
        self.known[key.kernel].lock().codes.insert(key.clone(), code.clone());
    }

    /// Sends a large module only to a compiler that does not have it.
    fn ask<'a, T: DeserializeOwned>(
        &'a self,
        key: &'a CodeKey,
        request: impl Fn(KernelJob<'a>) -> Request<'a>,
    ) -> Result<T, Failure> {
        let mut sends = self.module.ir.len() <= ALWAYS_SENT_BYTES;
        loop {
            let job = KernelJob {
                hash: self.hash,
                module: sends.then_some(Cow::Borrowed(&self.module)),
                kernel: key.kernel,
                target: Cow::Borrowed(&key.target),
                variant: Cow::Borrowed(&key.variant),
            };
            let reason = match compiler().ask(&request(job))? {
                KernelReply::Made(result) => return Ok(result),
                KernelReply::Refused(reason) => reason,
                KernelReply::LacksModule if !std::mem::replace(&mut sends, true) => continue,
                KernelReply::LacksModule => "the compiler has lost the module".into(),
            };
            return Err(Failure { reason, is_permanent: true });
        }
    }

    fn cache_key(&self, key: &CodeKey) -> Option<Key> {
        compiler().key(&("code", self.hash, key))
    }

    fn history_key(&self, kernel: usize, target: &Target) -> Option<Key> {
        compiler().key(&("history", self.hash, kernel, target))
    }

    fn quick_time_key(&self, kernel: usize, target: &Target) -> Option<Key> {
        compiler().key(&("quick time", self.hash, kernel, target))
    }

    /// With higher limits, the build is tried again.
    fn overrun_key(&self, key: &CodeKey) -> Option<Key> {
        let limits = (settings().compiler_seconds, settings().compiler_mebibytes);
        compiler().key(&("overrun", self.hash, key, limits))
    }

    /// Asks the compiler, unless the same build has already exceeded its limits in some process.
    fn generate(&self, key: &CodeKey) -> Result<Code, Failure> {
        if let Some(reason) = compiler().fetch(&self.overrun_key(key)) {
            return Err(Failure { reason, is_permanent: true });
        }
        self.ask(key, Request::Generate).inspect_err(|failure| {
            if failure.reason.contains(OVER_LIMIT) {
                compiler().store(&self.overrun_key(key), &failure.reason);
            }
        })
    }

    fn failure(&self, kernel: usize, reason: &str) -> Error {
        let name = &self.module.kernels[kernel].name;
        error!(CL_OUT_OF_RESOURCES, "no machine code for kernel '{name}': {reason}")
    }
}

fn code_key(kernel: usize, target: &Target, variant: &Variant) -> CodeKey {
    CodeKey { kernel, target: target.clone(), variant: variant.clone() }
}
