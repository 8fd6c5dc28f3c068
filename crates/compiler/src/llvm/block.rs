//! Basic blocks.

use llvm_sys::core::*;
use llvm_sys::prelude::*;

use super::{Opcode, Value, ffi, walk};

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[repr(transparent)]
pub struct Block(pub(super) LLVMBasicBlockRef);

impl Block {
    pub fn function(self) -> Value {
        Value(ffi!(LLVMGetBasicBlockParent(self.0)))
    }

    /// For people: how the IR's text refers to the block.
    pub fn label(self) -> String {
        if self == self.function().entry() {
            return "entry".into();
        }
        let text = format!("{:?}", self.as_value());
        format!("%{}", text.trim_start().split(':').next().unwrap_or_default())
    }

    fn as_value(self) -> Value {
        Value(ffi!(LLVMBasicBlockAsValue(self.0)))
    }

    pub fn instructions(self) -> impl Iterator<Item = Value> {
        walk(ffi!(LLVMGetFirstInstruction(self.0)), LLVMGetNextInstruction).map(Value)
    }

    pub fn phis(self) -> impl Iterator<Item = Value> {
        self.instructions().take_while(|instruction| instruction.is(Opcode::LLVMPHI))
    }

    /// The first instruction after the phis.
    pub fn first_non_phi(self) -> Value {
        self.instructions().find(|it| !it.is(Opcode::LLVMPHI)).expect("a block has a terminator")
    }

    pub fn terminator(self) -> Value {
        Value(ffi!(LLVMGetBasicBlockTerminator(self.0)))
    }

    /// One entry for each edge: true before false, and a switch's default first.
    pub fn successors(self) -> impl Iterator<Item = Block> {
        let last = self.terminator().0;
        (0..ffi!(LLVMGetNumSuccessors(last)))
            .map(move |edge| Self(ffi!(LLVMGetSuccessor(last, edge))))
    }

    /// One entry for each edge.
    pub fn predecessors(self) -> Vec<Block> {
        self.as_value().users().into_iter().map(Value::block).collect()
    }

    /// The side of a two-way branch that its weights make far less likely than the other.
    pub fn unlikely_successor(self) -> Option<Block> {
        let weights: Vec<_> =
            self.terminator().metadata("prof")?.operands().filter_map(Value::as_uint).collect();
        let [yes, no] = weights[..] else { return None };
        (yes.max(no) >= 32 * yes.min(no))
            .then(|| self.successors().nth(usize::from(no < yes)))
            .flatten()
    }

    /// Whether the block ends a loop that LLVM's vectoriser has made, or has left for the last iterations.
    pub fn is_vectorised_latch(self) -> bool {
        // A loop's node starts with itself.
        let hints = self
            .terminator()
            .metadata("llvm.loop")
            .into_iter()
            .flat_map(|it| it.operands().skip(1));
        hints
            .filter_map(|hint| hint.operands().next())
            .any(|name| name.metadata_text() == "llvm.loop.isvectorized")
    }

    pub fn set_successor(self, edge: u32, to: Block) {
        ffi!(LLVMSetSuccessor(self.terminator().0, edge, to.0));
    }

    /// Moves the instructions before `at` to a new block, which takes over all incoming edges and
    /// falls through to this one. Returns the new block. `at` is no phi.
    pub fn split_before(self, at: Value) -> Block {
        let head = Self(ffi!(LLVMInsertBasicBlockInContext(
            super::Context::raw(),
            self.0,
            super::UNNAMED
        )));
        for from in self.predecessors() {
            for (edge, _) in (0..).zip(from.successors()).filter(|(_, to)| *to == self) {
                from.set_successor(edge, head);
            }
        }
        let builder = super::Builder::at_end(head);
        for instruction in self.instructions().take_while(|&instruction| instruction != at) {
            builder.take(instruction);
        }
        builder.br(self);
        head
    }

    /// Changes only the order of a function's blocks, of which the first is the entry.
    pub fn move_before(self, other: Block) {
        ffi!(LLVMMoveBasicBlockBefore(self.0, other.0));
    }

    pub fn erase(self) {
        ffi!(LLVMDeleteBasicBlock(self.0));
    }
}
