//! Reading and editing instructions.

use llvm_sys::LLVMGEPFlagInBounds;
use llvm_sys::core::*;

use super::{
    Block, Context, FloatPredicate, IntPredicate, Layout, Opcode, Ordering, RmwOp, Type, Value,
    copy_text, ffi,
};

impl Value {
    /// `None` for a value that is no instruction.
    pub fn opcode(self) -> Option<Opcode> {
        self.is_instruction().then(|| ffi!(LLVMGetInstructionOpcode(self.0)))
    }

    pub fn is(self, opcode: Opcode) -> bool {
        self.opcode() == Some(opcode)
    }

    pub fn is_terminator(self) -> bool {
        !ffi!(LLVMIsATerminatorInst(self.0)).is_null()
    }

    pub fn is_binary(self) -> bool {
        !ffi!(LLVMIsABinaryOperator(self.0)).is_null()
    }

    pub fn is_cast(self) -> bool {
        !ffi!(LLVMIsACastInst(self.0)).is_null()
    }

    pub fn block(self) -> Block {
        Block(ffi!(LLVMGetInstructionParent(self.0)))
    }

    /// The file and the line that the instruction comes from, if the program has line tables.
    pub fn source_line(self) -> Option<(String, u32)> {
        let (line, mut length) = (ffi!(LLVMGetDebugLocLine(self.0)), 0);
        (line > 0).then(|| {
            let start = ffi!(LLVMGetDebugLocFilename(self.0, &mut length));
            (copy_text(start, length as usize), line)
        })
    }

    pub fn next(self) -> Option<Value> {
        Self::from_nullable(ffi!(LLVMGetNextInstruction(self.0)))
    }

    /// The function that a direct call calls; `None` for any other value.
    pub fn callee(self) -> Option<Value> {
        self.is(Opcode::LLVMCall)
            .then(|| Self(ffi!(LLVMGetCalledValue(self.0))))
            .filter(|callee| callee.is_function())
    }

    /// Whether this is a call of a function with one of these names.
    pub fn is_call_to(self, names: &[&str]) -> bool {
        self.callee().is_some_and(|callee| names.contains(&callee.name().as_str()))
    }

    pub fn args(self) -> impl Iterator<Item = Value> {
        (0..ffi!(LLVMGetNumArgOperands(self.0))).map(move |index| self.operand(index))
    }

    /// The name of the intrinsic that a call calls, without `llvm.` and without its types.
    pub fn intrinsic(self) -> Option<String> {
        let id = ffi!(LLVMGetIntrinsicID(self.callee()?.0));
        let mut length = 0;
        (id != 0).then(|| {
            // The release build of LLVM gives the base name for overloaded intrinsics too.
            let start = ffi!(LLVMIntrinsicGetName(id, &mut length));
            copy_text(start, length).split_off("llvm.".len())
        })
    }

    pub fn incoming(self) -> impl Iterator<Item = (Value, Block)> {
        (0..ffi!(LLVMCountIncoming(self.0)))
            .map(move |edge| (self.operand(edge), self.incoming_block(edge)))
    }

    pub fn incoming_block(self, edge: u32) -> Block {
        Block(ffi!(LLVMGetIncomingBlock(self.0, edge)))
    }

    pub fn add_incoming(self, mut value: Value, mut from: Block) {
        ffi!(LLVMAddIncoming(self.0, &mut value.0, &mut from.0, 1));
    }

    /// What a conditional branch or a switch tests.
    pub fn condition(self) -> Option<Value> {
        match self.opcode()? {
            Opcode::LLVMSwitch => Some(self.operand(0)),
            Opcode::LLVMBr if self.operand_count() == 3 => Some(self.operand(0)),
            _ => None,
        }
    }

    /// The constant that selects a switch's successor `edge`, which is not the default edge 0.
    pub fn case_value(self, edge: u32) -> Value {
        Self(ffi!(LLVMGetSwitchCaseValue(self.0, edge)))
    }

    pub fn add_case(self, value: Value, to: Block) {
        ffi!(LLVMAddCase(self.0, value.0, to.0));
    }

    pub fn int_predicate(self) -> IntPredicate {
        ffi!(LLVMGetICmpPredicate(self.0))
    }

    pub fn float_predicate(self) -> FloatPredicate {
        ffi!(LLVMGetFCmpPredicate(self.0))
    }

    pub fn allocated_type(self) -> Type {
        Type(ffi!(LLVMGetAllocatedType(self.0)))
    }

    pub fn gep_source_type(self) -> Type {
        Type(ffi!(LLVMGetGEPSourceElementType(self.0)))
    }

    /// What a `getelementptr` adds to its base: constant bytes, and (index, bytes per unit) terms.
    pub fn gep_terms(self, layout: Layout) -> (i64, Vec<(Value, i64)>) {
        let (mut constant, mut terms, mut ty) = (0i64, Vec::new(), self.gep_source_type());
        for (position, index) in self.operands().skip(1).enumerate() {
            if position > 0 && ty.is_struct() {
                let field = index.as_int().unwrap_or_default() as u32;
                constant = constant.wrapping_add(layout.field_offset(ty, field) as i64);
                ty = ty.field(field);
                continue;
            }
            if position > 0 {
                ty = ty.element();
            }
            let scale = layout.size(ty) as i64;
            match index.as_int() {
                Some(units) => constant = constant.wrapping_add(units.wrapping_mul(scale)),
                None => terms.push((index, scale)),
            }
        }
        (constant, terms)
    }

    /// The bytes that a `getelementptr` adds, if all its indices are constant.
    pub fn constant_offset(self, layout: Layout) -> Option<i64> {
        let (constant, terms) = self.gep_terms(layout);
        terms.is_empty().then_some(constant)
    }

    pub fn is_in_bounds(self) -> bool {
        ffi!(LLVMGEPGetNoWrapFlags(self.0)) & LLVMGEPFlagInBounds != 0
    }

    /// Takes `inbounds` and the flags that it implies off a `getelementptr`.
    pub fn forget_bounds(self) {
        ffi!(LLVMGEPSetNoWrapFlags(self.0, 0));
    }

    /// The path of an `extractvalue` or an `insertvalue`.
    pub fn indices(self) -> Vec<u32> {
        let count = ffi!(LLVMGetNumIndices(self.0)) as usize;
        ffi!(std::slice::from_raw_parts(LLVMGetIndices(self.0), count)).to_vec()
    }

    /// The lanes that a shuffle picks; `None` where the result is undefined.
    pub fn shuffle_mask(self) -> Vec<Option<u32>> {
        let lanes = 0..ffi!(LLVMGetNumMaskElements(self.0));
        lanes.map(|lane| u32::try_from(ffi!(LLVMGetMaskValue(self.0, lane))).ok()).collect()
    }

    pub fn is_volatile(self) -> bool {
        ffi!(LLVMGetVolatile(self.0)) != 0
    }

    pub fn set_volatile(self, volatile: bool) {
        ffi!(LLVMSetVolatile(self.0, volatile.into()));
    }

    pub fn is_atomic(self) -> bool {
        ffi!(LLVMIsAtomic(self.0)) != 0
    }

    pub fn ordering(self) -> Ordering {
        ffi!(LLVMGetOrdering(self.0))
    }

    pub fn set_ordering(self, ordering: Ordering) {
        ffi!(LLVMSetOrdering(self.0, ordering));
    }

    /// Gives a `cmpxchg` the strongest orders.
    pub fn order_exchange(self) {
        let order = Ordering::LLVMAtomicOrderingSequentiallyConsistent;
        ffi!((
            LLVMSetCmpXchgSuccessOrdering(self.0, order),
            LLVMSetCmpXchgFailureOrdering(self.0, order)
        ));
    }

    /// Makes an atomic access or a fence order memory among the same threads as `other`.
    pub fn copy_sync_scope(self, other: Value) {
        ffi!(LLVMSetAtomicSyncScopeID(self.0, LLVMGetAtomicSyncScopeID(other.0)));
    }

    pub fn make_non_atomic(self) {
        // A plain access must have the default scope.
        ffi!(LLVMSetAtomicSingleThread(self.0, 0));
        self.set_ordering(Ordering::LLVMAtomicOrderingNotAtomic);
    }

    pub fn rmw_op(self) -> RmwOp {
        ffi!(LLVMGetAtomicRMWBinOp(self.0))
    }

    /// Of an `add`, `sub`, `mul` or `shl`.
    pub fn has_no_signed_wrap(self) -> bool {
        ffi!(LLVMGetNSW(self.0)) != 0
    }

    pub fn has_no_unsigned_wrap(self) -> bool {
        ffi!(LLVMGetNUW(self.0)) != 0
    }

    /// Of an `or`: the operands share no bit, so it is an addition.
    pub fn is_disjoint(self) -> bool {
        ffi!(LLVMGetIsDisjoint(self.0)) != 0
    }

    /// Of a division or a right shift: it leaves no remainder.
    pub fn is_exact(self) -> bool {
        ffi!(LLVMGetExact(self.0)) != 0
    }

    /// Of a `zext`.
    pub fn is_non_negative(self) -> bool {
        ffi!(LLVMGetNNeg(self.0)) != 0
    }

    pub fn set_non_negative(self) {
        ffi!(LLVMSetNNeg(self.0, 1));
    }

    pub fn metadata(self, kind: &str) -> Option<Value> {
        Self::from_nullable(ffi!(LLVMGetMetadata(self.0, metadata_kind(kind))))
    }

    pub fn set_metadata(self, kind: &str, node: Option<Value>) {
        let node = node.map_or(std::ptr::null_mut(), |node| node.0);
        ffi!(LLVMSetMetadata(self.0, metadata_kind(kind), node));
    }

    /// Asks `loop-unroll` to unroll the loop that this branch repeats; without a count, wholly.
    pub fn request_unrolling(self, count: Option<u32>) {
        use llvm_sys::debuginfo::{LLVMMetadataReplaceAllUsesWith, LLVMTemporaryMDNode};
        let request = match count {
            Some(count) => {
                Value::node(&[Value::metadata_string("llvm.loop.unroll.count"), Value::i32(count)])
            }
            None => Value::node(&[Value::metadata_string("llvm.loop.unroll.full")]),
        };
        // A loop's node starts with itself.
        let stand_in = ffi!(LLVMTemporaryMDNode(Context::raw(), std::ptr::null_mut(), 0));
        let node =
            Value::node(&[Self(ffi!(LLVMMetadataAsValue(Context::raw(), stand_in))), request]);
        self.set_metadata("llvm.loop", Some(node));
        ffi!(LLVMMetadataReplaceAllUsesWith(stand_in, LLVMValueAsMetadata(node.0)));
    }

    /// A metadata node that holds constants.
    pub fn node(items: &[Value]) -> Value {
        Self(ffi!(LLVMMetadataAsValue(Context::raw(), raw_node(items))))
    }
}

pub(super) fn raw_node(items: &[Value]) -> llvm_sys::prelude::LLVMMetadataRef {
    let mut items: Vec<_> = items.iter().map(|item| ffi!(LLVMValueAsMetadata(item.0))).collect();
    ffi!(LLVMMDNodeInContext2(Context::raw(), items.as_mut_ptr(), items.len()))
}

pub(super) fn metadata_kind(name: &str) -> u32 {
    ffi!(LLVMGetMDKindIDInContext(Context::raw(), name.as_ptr().cast(), name.len() as u32))
}
