//! Finds the *root* of each pointer: the argument or the memory that it points into.
//!
//! A pointer is followed back through offsets, casts, phis and selects:
//!
//! ```text
//! kernel void k(global int* a, global int* b, global int* global* c)
//!     a + i                   =>     the argument a
//!     n > 0 ? a : b           =>     several
//!     c[0], (global int*)n    =>     unknown, as is a pointer in a struct argument
//! ```
//!
//! Needs: an inlined kernel. Cost: rounds over its pointers until nothing changes. A root can rise only
//! twice, and the number of rounds grows with the nesting of loops.

use std::mem::offset_of;

use ferrule_binary::abi::{ImageDescriptor, LaunchHeader};
use ferrule_binary::program::{ArgKind, KernelInfo};
use rustc_hash::FxHashMap;

use super::{effects, launch_block, reverse_postorder};
use crate::library::space;
use crate::llvm::{Layout, Opcode, Value};

#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub enum Root {
    /// The buffer or image whose address lies at this offset of the launch block.
    Argument(u32),
    /// A private variable, or the launch block.
    Private,
    Local,
    /// The program's constants and variables, the printf buffer, or the checker's shadow memory.
    Program,
    /// One of the above, which is chosen when the kernel runs.
    Several,
    /// Any memory at all, the host's too.
    Unknown,
}

impl Root {
    /// `disjoint` says that no two arguments overlap.
    pub fn may_overlap(self, other: Self, disjoint: bool) -> bool {
        match (self, other) {
            (Self::Several | Self::Unknown, _) | (_, Self::Several | Self::Unknown) => true,
            _ if disjoint => self == other,
            _ => self.among_overlapping() == other.among_overlapping(),
        }
    }

    /// In a launch that is not disjoint, any buffer may be any other, or a variable of the program's.
    pub fn among_overlapping(self) -> Self {
        if matches!(self, Self::Argument(_)) { Self::Program } else { self }
    }

    fn join(self, other: Self) -> Self {
        if self == other { self } else { self.max(other).max(Self::Several) }
    }
}

pub struct Roots {
    known: FxHashMap<Value, Root>,
}

impl Roots {
    /// `kernel` takes the launch block.
    pub fn new(kernel: Value, info: &KernelInfo, layout: Layout) -> Self {
        let blocks = reverse_postorder(kernel.entry(), |_| true);
        let instructions = blocks.iter().flat_map(|block| block.instructions());
        let pointers: Vec<_> = instructions.filter(|it| it.ty().is_ptr()).collect();
        let offsets: FxHashMap<_, _> = launch_block::loads(kernel, layout).collect();
        let mut roots = Self { known: FxHashMap::default() };
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for &pointer in &pointers {
                let root = match offsets.get(&pointer) {
                    Some(&offset) if by_space(pointer).is_none() => named_at(offset, info),
                    _ => roots.derive(pointer),
                };
                let root = roots.known.get(&pointer).map_or(root, |old| old.join(root));
                has_changed |= roots.known.insert(pointer, root) != Some(root);
            }
        }
        roots
    }

    pub fn of(&self, pointer: Value) -> Root {
        let of_constant = || match base_of(pointer).filter(|_| pointer.is_constant()) {
            Some(base) => Some(self.of(base)),
            None => pointer.is_variable().then_some(Root::Program),
        };
        let root = by_space(pointer).or_else(|| self.known.get(&pointer).copied());
        root.or_else(of_constant).unwrap_or(Root::Unknown)
    }

    /// The memory that an instruction may reach.
    pub fn touched_by(&self, instruction: Value) -> impl Iterator<Item = Root> {
        let hidden = effects::is_opaque_call(instruction).then_some(Root::Unknown);
        effects::pointers(instruction).map(|pointer| self.of(pointer)).chain(hidden)
    }

    fn derive(&self, pointer: Value) -> Root {
        use Opcode::*;
        if let Some(root) = by_space(pointer).or_else(|| Some(self.of(source_of(pointer)?))) {
            return root;
        }
        match pointer.opcode() {
            Some(LLVMPHI | LLVMSelect) => {
                // Nothing is reached through null, and a back edge's turn comes in the next round.
                let counts = |source: &Value| match source.is_instruction() {
                    true => self.known.contains_key(source),
                    false => source.ty().is_ptr() && !source.is_zero() && !source.is_undef(),
                };
                let sources = pointer.operands().filter(counts).map(|source| self.of(source));
                sources.reduce(Root::join).unwrap_or(Root::Unknown)
            }
            _ => Root::Unknown,
        }
    }
}

/// The pointer to which an instruction or a constant expression applies an offset or a cast.
pub fn base_of(pointer: Value) -> Option<Value> {
    let opcode = pointer.opcode().or_else(|| pointer.expression_opcode())?;
    matches!(opcode, Opcode::LLVMGetElementPtr | Opcode::LLVMAddrSpaceCast)
        .then(|| pointer.operand(0))
}

/// Like [`base_of`], and also looks through a `freeze`, which keeps the memory that is pointed into.
pub fn source_of(pointer: Value) -> Option<Value> {
    base_of(pointer).or_else(|| pointer.is(Opcode::LLVMFreeze).then(|| pointer.operand(0)))
}

/// A pointer, then each that it was derived from by an offset or a cast.
pub fn derivation(pointer: Value) -> impl Iterator<Item = Value> {
    std::iter::successors(Some(pointer), |&pointer| base_of(pointer))
}

fn by_space(pointer: Value) -> Option<Root> {
    match pointer.ty().scalar().address_space() {
        space::PRIVATE => Some(Root::Private),
        space::LOCAL => Some(Root::Local),
        _ => None,
    }
}

/// What the address at this offset of the launch block points into.
fn named_at(offset: u32, info: &KernelInfo) -> Root {
    let own = [offset_of!(LaunchHeader, globals), offset_of!(LaunchHeader, printf_buffer)];
    let is_argument = info.args.iter().any(|arg| match arg.kind {
        ArgKind::Global | ArgKind::Constant => offset == arg.offset,
        ArgKind::Image(..) => offset == arg.offset + offset_of!(ImageDescriptor, data) as u32,
        _ => false,
    });
    match own.contains(&(offset as usize)) || offset >= info.block_size {
        true => Root::Program,
        false if is_argument => Root::Argument(offset),
        false => Root::Unknown,
    }
}
