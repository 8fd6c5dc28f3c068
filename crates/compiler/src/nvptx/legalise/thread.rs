//! A builder for the code that the driver adds to a kernel: reads of special registers and of the trailer,
//! and structured branches and loops.

use std::ops::Deref;

use crate::library::space;
use crate::llvm::{Builder, IntPredicate, Module, Ordering, RmwOp, Type, Value};
use crate::lower::read_block;
use crate::nvptx::target::AXES;
use crate::suspend::{self, BARRIER_ANY, LOOP};

pub struct Thread<'a> {
    pub module: &'a Module,
    pub builder: Builder,
    /// Where the trailer starts in the kernel's parameter.
    pub trailer: u32,
}

impl Deref for Thread<'_> {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.builder
    }
}

impl Thread<'_> {
    pub fn register(&self, name: &str) -> Value {
        self.intrinsic(&format!("nvvm.read.ptx.sreg.{name}"), &[], &[])
    }

    pub fn registers(&self, name: &str) -> [Value; 3] {
        AXES.map(|axis| self.register(&format!("{name}.{axis}")))
    }

    /// The linear number of `tid` or `ctaid`.
    pub fn linear(&self, name: &str) -> Value {
        let ([x, y, z], [width, height, _]) =
            (self.registers(name), self.registers(&format!("n{name}")));
        self.add(self.mul(self.add(self.mul(z, height), y), width), x)
    }

    pub fn parameter(&self, offset: usize, ty: Type) -> Value {
        read_block(self, self.block().function().param(0), offset as u32, ty)
    }

    pub fn trailer(&self, offset: usize, ty: Type) -> Value {
        self.parameter(self.trailer as usize + offset, ty)
    }

    pub fn trailer_pointer(&self, offset: usize) -> Value {
        self.trailer(offset, Type::ptr(space::GLOBAL))
    }

    pub fn field(&self, base: Value, offset: usize) -> Value {
        self.offset(base, Value::i64(offset as i64))
    }

    /// `base` moved by `count` times `bytes`, both unsigned.
    pub fn step(&self, base: Value, count: Value, bytes: Value) -> Value {
        let [count, bytes] = [count, bytes].map(|it| self.resize_unsigned(it, Type::i64()));
        self.offset(base, self.mul(count, bytes))
    }

    pub fn equals(&self, a: Value, b: Value) -> Value {
        self.icmp(IntPredicate::LLVMIntEQ, a, b)
    }

    pub fn is_set(&self, value: Value) -> Value {
        self.icmp(IntPredicate::LLVMIntNE, value, value.ty().zero())
    }

    pub fn is_below(&self, a: Value, b: Value) -> Value {
        self.icmp(IntPredicate::LLVMIntULT, a, b)
    }

    /// Reads memory that other threads write meanwhile.
    pub fn volatile_load(&self, ty: Type, pointer: Value) -> Value {
        let load = self.load(ty, pointer);
        load.set_volatile(true);
        load
    }

    pub fn volatile_store(&self, value: Value, pointer: Value) {
        self.store(value, pointer).set_volatile(true);
    }

    pub fn atomic(&self, operation: RmwOp, pointer: Value, value: Value) -> Value {
        self.atomic_rmw(operation, pointer, value, Ordering::LLVMAtomicOrderingMonotonic)
    }

    pub fn barrier_any(&self, vote: Value) -> Value {
        suspend::call(self.module, self, BARRIER_ANY, Type::i1(), &[vote])
    }

    pub fn barrier(&self) {
        self.barrier_any(Value::bool(false));
    }

    /// What `body` gives if `condition` holds, and else zero.
    pub fn value_if(&self, condition: Value, body: impl FnOnce() -> Value) -> Value {
        let (before, mut edge) = (self.block(), None);
        self.when(condition, || edge = Some((body(), self.block())));
        let (value, from) = edge.expect("the body was emitted");
        let phi = self.phi(value.ty());
        phi.add_incoming(value, from);
        phi.add_incoming(value.ty().zero(), before);
        phi
    }

    pub fn exit_if(&self, condition: Value) {
        let [exit, after] = [(); 2].map(|()| self.new_block());
        self.likely_br(self.not(condition), after, exit);
        Builder::at_end(exit).ret_void();
        self.move_to_end(after);
    }

    /// Emits `body` for `first`, `first + step` and so on below `end`, which is at most `most`.
    pub fn counted_loop(
        &self,
        [first, step, end]: [Value; 3],
        most: u64,
        body: impl FnOnce(Value),
    ) {
        let (before, [top, inside, after]) = (self.block(), [(); 3].map(|()| self.new_block()));
        self.br(top);
        self.move_to_end(top);
        let index = self.phi(Type::i32());
        suspend::call(self.module, self, LOOP, Type::void(), &[Value::i64(most as i64 + 1)]);
        // Unrolled, the loop would take registers from the kernel.
        self.inline_assembly(".pragma \"nounroll\";", "", Type::void(), &[], true);
        self.cond_br(self.is_below(index, end), inside, after);
        self.move_to_end(inside);
        body(index);
        index.add_incoming(first, before);
        index.add_incoming(self.add(index, step), self.block());
        self.br(top);
        self.move_to_end(after);
    }
}
