//! What the back end needs to know of an instruction set. Each one's description is in `isa`.

use anyhow::Result;

use crate::llvm::{Builder, Effort, Machine, Module, Value};

pub struct VectorIsa {
    /// LLVM's names for the target.
    pub triple: &'static str,
    pub cpu: &'static str,
    pub features: &'static str,

    pub vector_bytes: u32,
    pub vector_registers: u32,
    /// Whether instructions leave the vector length open, so that LLVM must be told it.
    pub is_scalable: bool,
    pub has_fma: bool,
    /// Whether `estimate_rsqrt` is good to 14 bits rather than 12.
    pub has_fine_estimates: bool,
    /// Whether other cores see no access move past an atomic operation, whatever order that asks for.
    pub has_ordered_memory: bool,
    /// The largest factor by which an address can scale an index.
    pub max_address_scale: i64,
    /// Whether masks have registers of their own. Masked stores are then as fast as plain ones.
    pub has_mask_registers: bool,
    /// The smallest elements, in bytes, that masked loads and stores can move.
    pub least_masked_bytes: Option<i64>,
    /// `None` also where gathers exist but are no faster than a load for each lane.
    pub gather: Option<Gather>,
    pub permute: Option<Permute>,
    pub streaming: Option<Streaming>,

    /// Emits an estimate of `1 / sqrt(x)` for a float or a vector of floats. It must give the same
    /// bits at every width.
    pub estimate_rsqrt: fn(&VectorIsa, &Builder, Value) -> Value,
    /// Replaces guarded conversions from floats with instructions that need no guard, and says
    /// whether there were any.
    pub select_conversions: fn(&VectorIsa, Value) -> bool,
    /// Replaces a function's tests for NaN with an instruction that gives the same bits.
    pub select_nan_fixes: Option<fn(Value)>,
    /// Rewrites what LLVM's code generator would get wrong.
    pub avoid_codegen_faults: fn(&Module, Value),
    pub linking: Linking,
}

/// Instructions that gather and scatter.
#[derive(Clone, Copy)]
pub struct Gather {
    pub least_bytes: i64,
    /// Both for each lane.
    pub load_cycles: f32,
    pub store_cycles: f32,
}

/// Instructions that pick 32-bit words from registers by a vector of indices.
#[derive(Clone, Copy)]
pub struct Permute {
    /// The most registers that one instruction picks from.
    pub sources: usize,
    /// For each lane of a look-up in a table.
    pub cycles: f32,
    /// Emits one instruction. Indices are taken modulo the words in the registers.
    pub emit: fn(&Builder, registers: &[Value], indices: Value) -> Value,
}

/// Stores that bypass the cache.
#[derive(Clone, Copy)]
pub struct Streaming {
    /// The size and the alignment of the narrowest one.
    pub least_bytes: u32,
    /// Emits the fence that orders them before later stores.
    pub fence: fn(&Builder),
}

#[derive(Clone, Copy)]
pub struct Linking {
    /// Code that jumps to the address in the 8 bytes after it. Its length is a multiple of 8.
    pub stub: &'static [u8],
    /// What an ELF relocation type asks for.
    pub relocation: fn(u32) -> Option<Relocation>,
}

pub enum Relocation {
    /// The symbol's 64-bit address.
    Absolute,
    /// 32 bits that refer to the symbol.
    InWord(Patch),
    /// 32 bits that refer to a word with the symbol's address.
    SlotInWord(Patch),
}

/// Changes the word at one offset of the image so that it refers to another. `None` if that is out of reach.
pub type Patch = fn(word: u32, at: i64, target: i64) -> Option<u32>;

pub fn distance_32(_: u32, at: i64, target: i64) -> Option<u32> {
    Some(i32::try_from(target - at).ok()?.cast_unsigned())
}

impl VectorIsa {
    /// The lanes of 32 bits in a register.
    pub fn native_width(&self) -> u32 {
        self.vector_bytes / 4
    }

    /// The registers that hold so many bits.
    pub fn registers_for(&self, bits: u32) -> u32 {
        bits.div_ceil(8 * self.vector_bytes)
    }

    pub fn machine(&self, is_quick: bool) -> Result<Machine> {
        let effort = if is_quick { Effort::Least } else { Effort::Normal };
        Machine::new(self.triple, self.cpu, self.features, effort)
    }
}
