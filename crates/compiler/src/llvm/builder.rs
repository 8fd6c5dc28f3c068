//! Making instructions. Operations on constants fold to constants.

use llvm_sys::core::*;
use llvm_sys::prelude::*;

use super::{
    Block, Context, FloatPredicate, IntPredicate, Linkage, Module, Opcode, Ordering, RmwOp, Type,
    UNNAMED, Value, ffi,
};

pub struct Builder(pub(super) LLVMBuilderRef);

/// Defines methods that pass their values straight to LLVM.
macro_rules! plain_operations {
    ($($name:ident($($operand:ident),*) = $build:ident;)*) => {$(
        pub fn $name(&self, $($operand: Value),*) -> Value {
            Value(ffi!($build(self.0, $($operand.0,)* UNNAMED)))
        }
    )*};
}

fn raw_list(values: &[Value]) -> (*mut LLVMValueRef, u32) {
    (values.as_ptr().cast_mut().cast(), values.len() as u32)
}

impl Builder {
    pub fn at_end(block: Block) -> Self {
        let builder = Self(ffi!(LLVMCreateBuilderInContext(Context::raw())));
        builder.move_to_end(block);
        builder
    }

    pub fn before(instruction: Value) -> Self {
        let builder = Self::at_end(instruction.block());
        builder.move_before(instruction);
        builder
    }

    pub fn at_start(block: Block) -> Self {
        block.instructions().next().map_or_else(|| Self::at_end(block), Self::before)
    }

    /// Cuts a block before an instruction. The builder is at the end of the first part, which has no
    /// terminator yet; the block is the second part.
    pub fn cut_before(instruction: Value) -> (Self, Block) {
        let rest = instruction.block();
        let head = rest.split_before(instruction);
        head.terminator().erase();
        (Self::at_end(head), rest)
    }

    pub fn move_to_end(&self, block: Block) {
        ffi!(LLVMPositionBuilderAtEnd(self.0, block.0));
    }

    pub fn move_before(&self, instruction: Value) {
        ffi!(LLVMPositionBuilderBefore(self.0, instruction.0));
    }

    pub fn block(&self) -> Block {
        Block(ffi!(LLVMGetInsertBlock(self.0)))
    }

    /// A new block at the end of the current function.
    pub fn new_block(&self) -> Block {
        self.block().function().append_block()
    }

    /// Moves an instruction here.
    pub fn take(&self, instruction: Value) {
        ffi!(LLVMInstructionRemoveFromParent(instruction.0));
        ffi!(LLVMInsertIntoBuilder(self.0, instruction.0));
    }

    /// Copies an instruction with its flags and metadata, passing each operand through `map`.
    pub fn copy(&self, instruction: Value, mut map: impl FnMut(Value) -> Value) -> Value {
        let copy = Value(ffi!(LLVMInstructionClone(instruction.0)));
        for (index, operand) in (0..).zip(instruction.operands()) {
            if !operand.is_block() {
                copy.set_operand(index, map(operand));
            }
        }
        ffi!(LLVMInsertIntoBuilder(self.0, copy.0));
        copy
    }

    plain_operations! {
        add(a, b) = LLVMBuildAdd;
        add_nsw(a, b) = LLVMBuildNSWAdd;
        sub(a, b) = LLVMBuildSub;
        mul(a, b) = LLVMBuildMul;
        mul_nsw(a, b) = LLVMBuildNSWMul;
        udiv(a, b) = LLVMBuildUDiv;
        urem(a, b) = LLVMBuildURem;
        and(a, b) = LLVMBuildAnd;
        or(a, b) = LLVMBuildOr;
        xor(a, b) = LLVMBuildXor;
        shl(a, b) = LLVMBuildShl;
        lshr(a, b) = LLVMBuildLShr;
        ashr(a, b) = LLVMBuildAShr;
        not(a) = LLVMBuildNot;
        fadd(a, b) = LLVMBuildFAdd;
        fmul(a, b) = LLVMBuildFMul;
        fdiv(a, b) = LLVMBuildFDiv;
        fneg(a) = LLVMBuildFNeg;
        freeze(a) = LLVMBuildFreeze;
        select(condition, yes, no) = LLVMBuildSelect;
        extract_element(vector, lane) = LLVMBuildExtractElement;
        insert_element(vector, element, lane) = LLVMBuildInsertElement;
    }

    pub fn binary(&self, opcode: Opcode, a: Value, b: Value) -> Value {
        Value(ffi!(LLVMBuildBinOp(self.0, opcode, a.0, b.0, UNNAMED)))
    }

    pub fn icmp(&self, predicate: IntPredicate, a: Value, b: Value) -> Value {
        Value(ffi!(LLVMBuildICmp(self.0, predicate, a.0, b.0, UNNAMED)))
    }

    pub fn fcmp(&self, predicate: FloatPredicate, a: Value, b: Value) -> Value {
        Value(ffi!(LLVMBuildFCmp(self.0, predicate, a.0, b.0, UNNAMED)))
    }

    /// Returns `value` itself if it has the type already.
    pub fn cast(&self, opcode: Opcode, value: Value, to: Type) -> Value {
        Value(ffi!(LLVMBuildCast(self.0, opcode, value.0, to.0, UNNAMED)))
    }

    pub fn bitcast(&self, value: Value, to: Type) -> Value {
        self.cast(Opcode::LLVMBitCast, value, to)
    }

    /// Zero-extends or truncates. A value of any kind that has the type already stays as it is.
    pub fn resize_unsigned(&self, value: Value, to: Type) -> Value {
        Value(ffi!(LLVMBuildIntCast2(self.0, value.0, to.0, 0, UNNAMED)))
    }

    /// Sign-extends or truncates.
    pub fn resize_signed(&self, value: Value, to: Type) -> Value {
        Value(ffi!(LLVMBuildIntCast2(self.0, value.0, to.0, 1, UNNAMED)))
    }

    /// Converts a pointer to another address space, or to an integer.
    pub fn pointer_cast(&self, pointer: Value, to: Type) -> Value {
        Value(ffi!(LLVMBuildPointerCast(self.0, pointer.0, to.0, UNNAMED)))
    }

    /// Picks lanes from `a` followed by `b`.
    pub fn shuffle(&self, a: Value, b: Value, lanes: impl IntoIterator<Item = u32>) -> Value {
        let mask = Value::vector(&lanes.into_iter().map(Value::i32).collect::<Vec<_>>());
        Value(ffi!(LLVMBuildShuffleVector(self.0, a.0, b.0, mask.0, UNNAMED)))
    }

    pub fn splat(&self, scalar: Value, lanes: u32) -> Value {
        let empty = scalar.ty().vector(lanes).poison();
        let first = self.insert_element(empty, scalar, Value::i32(0));
        self.shuffle(first, empty, (0..lanes).map(|_| 0))
    }

    /// Applies `scalar` to operands of one type: to each lane in turn, if they are vectors.
    pub fn each_lane<const N: usize>(
        &self,
        operands: [Value; N],
        scalar: impl Fn([Value; N]) -> Value,
    ) -> Value {
        let ty = operands[0].ty();
        if !ty.is_vector() {
            return scalar(operands);
        }
        (0..ty.lanes()).map(Value::i32).fold(ty.poison(), |vector, lane| {
            let result = scalar(operands.map(|operand| self.extract_element(operand, lane)));
            self.insert_element(vector, result, lane)
        })
    }

    pub fn extract_value(&self, aggregate: Value, index: u32) -> Value {
        Value(ffi!(LLVMBuildExtractValue(self.0, aggregate.0, index, UNNAMED)))
    }

    pub fn insert_value(&self, aggregate: Value, field: Value, index: u32) -> Value {
        Value(ffi!(LLVMBuildInsertValue(self.0, aggregate.0, field.0, index, UNNAMED)))
    }

    /// An alloca at the start of the current function.
    pub fn variable(&self, ty: Type) -> Value {
        let start = Self::at_start(self.block().function().entry());
        Value(ffi!(LLVMBuildAlloca(start.0, ty.0, UNNAMED)))
    }

    pub fn load(&self, ty: Type, pointer: Value) -> Value {
        Value(ffi!(LLVMBuildLoad2(self.0, ty.0, pointer.0, UNNAMED)))
    }

    /// Reads a constant from memory, where the code generator does not look at it.
    pub fn load_constant(&self, module: &Module, constant: Value) -> Value {
        let ty = constant.ty();
        let variable = module.add_variable("", ty, 0).with_align(module.layout().align(ty));
        variable.set_initializer(constant);
        variable.set_linkage(Linkage::LLVMPrivateLinkage);
        variable.set_read_only(true);
        let load = self.load(ty, variable);
        load.set_metadata("invariant.load", Some(Value::node(&[])));
        load
    }

    pub fn store(&self, value: Value, pointer: Value) -> Value {
        Value(ffi!(LLVMBuildStore(self.0, value.0, pointer.0)))
    }

    pub fn gep(&self, ty: Type, base: Value, indices: &[Value]) -> Value {
        let (start, count) = raw_list(indices);
        Value(ffi!(LLVMBuildGEP2(self.0, ty.0, base.0, start, count, UNNAMED)))
    }

    pub fn gep_in_bounds(&self, ty: Type, base: Value, indices: &[Value]) -> Value {
        let (start, count) = raw_list(indices);
        Value(ffi!(LLVMBuildInBoundsGEP2(self.0, ty.0, base.0, start, count, UNNAMED)))
    }

    /// `base` moved by a signed number of bytes.
    pub fn offset(&self, base: Value, bytes: Value) -> Value {
        if bytes.as_int() == Some(0) { base } else { self.gep(Type::i8(), base, &[bytes]) }
    }

    pub fn memcpy(&self, to: Value, from: Value, bytes: Value, align: u32) -> Value {
        Value(ffi!(LLVMBuildMemCpy(self.0, to.0, align, from.0, align, bytes.0)))
    }

    pub fn atomic_rmw(&self, op: RmwOp, pointer: Value, value: Value, ordering: Ordering) -> Value {
        Value(ffi!(LLVMBuildAtomicRMW(self.0, op, pointer.0, value.0, ordering, 0)))
    }

    /// `single_thread` restrains only the compiler.
    /// A relaxed compare-and-swap, which gives the value that was there.
    pub fn compare_exchange(&self, pointer: Value, expected: Value, new: Value) -> Value {
        let order = Ordering::LLVMAtomicOrderingMonotonic;
        let pair =
            ffi!(LLVMBuildAtomicCmpXchg(self.0, pointer.0, expected.0, new.0, order, order, 0));
        self.extract_value(Value(pair), 0)
    }

    pub fn fence(&self, ordering: Ordering, single_thread: bool) -> Value {
        Value(ffi!(LLVMBuildFence(self.0, ordering, single_thread.into(), UNNAMED)))
    }

    pub fn call(&self, function: Value, args: &[Value]) -> Value {
        let (start, count) = raw_list(args);
        let signature = function.value_type().0;
        let call =
            Value(ffi!(LLVMBuildCall2(self.0, signature, function.0, start, count, UNNAMED)));
        call.set_calling_convention(function.calling_convention());
        call
    }

    /// Without `has_effects`, the optimiser may move or drop it like a computation.
    pub fn inline_assembly(
        &self,
        text: &str,
        constraints: &str,
        result: Type,
        args: &[Value],
        has_effects: bool,
    ) -> Value {
        let signature =
            Type::function(result, &args.iter().map(|arg| arg.ty()).collect::<Vec<_>>()).0;
        let dialect = llvm_sys::LLVMInlineAsmDialect::LLVMInlineAsmDialectATT;
        let (text, rules) = (text.as_bytes(), constraints.as_bytes());
        let code = ffi!(LLVMGetInlineAsm(
            signature,
            text.as_ptr().cast(),
            text.len(),
            rules.as_ptr().cast(),
            rules.len(),
            has_effects.into(),
            0,
            dialect,
            0
        ));
        let (start, count) = raw_list(args);
        Value(ffi!(LLVMBuildCall2(self.0, signature, code, start, count, UNNAMED)))
    }

    /// Calls `llvm.<name>`, whose overloaded types are `overloads`.
    pub fn intrinsic(&self, name: &str, overloads: &[Type], args: &[Value]) -> Value {
        let name = format!("llvm.{name}");
        let id = ffi!(LLVMLookupIntrinsicID(name.as_ptr().cast(), name.len()));
        assert_ne!(id, 0, "LLVM has no intrinsic {name}");
        let module = ffi!(LLVMGetGlobalParent(self.block().function().0));
        let types = overloads.as_ptr().cast_mut().cast();
        self.call(
            Value(ffi!(LLVMGetIntrinsicDeclaration(module, id, types, overloads.len()))),
            args,
        )
    }

    pub fn phi(&self, ty: Type) -> Value {
        Value(ffi!(LLVMBuildPhi(self.0, ty.0, UNNAMED)))
    }

    pub fn br(&self, to: Block) -> Value {
        Value(ffi!(LLVMBuildBr(self.0, to.0)))
    }

    pub fn cond_br(&self, condition: Value, yes: Block, no: Block) -> Value {
        Value(ffi!(LLVMBuildCondBr(self.0, condition.0, yes.0, no.0)))
    }

    /// A branch that nearly always goes to `yes`.
    pub fn likely_br(&self, condition: Value, yes: Block, no: Block) {
        let weights = [Value::metadata_string("branch_weights"), Value::i32(2000), Value::i32(1)];
        self.cond_br(condition, yes, no).set_metadata("prof", Some(Value::node(&weights)));
    }

    /// A loop over the places of the set bits, from the lowest up. At least one is set.
    pub fn each_set_bit(&self, bits: Value, body: impl FnOnce(Value)) {
        let (ty, [top, after]) = (bits.ty(), [(); 2].map(|()| self.new_block()));
        let before = self.br(top).block();
        self.move_to_end(top);
        let left = self.phi(ty);
        body(self.intrinsic("cttz", &[ty], &[left, Value::bool(true)]));
        let rest = self.and(left, self.sub(left, ty.const_int(1)));
        left.add_incoming(bits, before);
        left.add_incoming(rest, self.block());
        self.cond_br(self.icmp(IntPredicate::LLVMIntNE, rest, ty.zero()), top, after);
        self.move_to_end(after);
    }

    /// Emits `body` so that it runs only if `condition` holds.
    pub fn when(&self, condition: Value, body: impl FnOnce()) {
        let [inside, after] = [(); 2].map(|()| self.new_block());
        self.cond_br(condition, inside, after);
        self.move_to_end(inside);
        body();
        self.br(after);
        self.move_to_end(after);
    }

    /// Emits `body` for `first`, `first + step` and so on while that is below `end`; at least once.
    pub fn count(&self, first: Value, end: Value, step: u32, body: impl FnOnce(Value)) {
        self.count_until(first, end, step, |index, _| body(index));
    }

    /// As [`Self::count`]; `body` also gets the block after the loop, to which it may jump.
    pub fn count_until(
        &self,
        first: Value,
        end: Value,
        step: u32,
        body: impl FnOnce(Value, Block),
    ) {
        let [top, after] = [(); 2].map(|()| self.new_block());
        let before = self.br(top).block();
        self.move_to_end(top);
        let index = self.phi(first.ty());
        body(index, after);
        let next = Value(ffi!(LLVMBuildNUWAdd(
            self.0,
            index.0,
            first.ty().const_int(step.into()).0,
            UNNAMED
        )));
        index.add_incoming(first, before);
        index.add_incoming(next, self.block());
        self.cond_br(self.icmp(IntPredicate::LLVMIntULT, next, end), top, after);
        self.move_to_end(after);
    }

    /// Calls `llvm.masked.<operation>` for vectors of type `ty`, with no promise of alignment.
    pub fn masked(&self, operation: &str, ty: Type, args: &[Value]) -> Value {
        let pointer = usize::from(matches!(operation, "store" | "scatter"));
        let call = self.intrinsic(&format!("masked.{operation}"), &[ty, args[pointer].ty()], args);
        call.add_param_attribute(pointer as u32, "align", 1);
        call
    }

    pub fn switch(&self, value: Value, default: Block) -> Value {
        Value(ffi!(LLVMBuildSwitch(self.0, value.0, default.0, 0)))
    }

    pub fn ret(&self, value: Value) -> Value {
        Value(ffi!(LLVMBuildRet(self.0, value.0)))
    }

    pub fn ret_void(&self) -> Value {
        Value(ffi!(LLVMBuildRetVoid(self.0)))
    }

    pub fn unreachable(&self) -> Value {
        Value(ffi!(LLVMBuildUnreachable(self.0)))
    }
}

impl Drop for Builder {
    fn drop(&mut self) {
        ffi!(LLVMDisposeBuilder(self.0));
    }
}
