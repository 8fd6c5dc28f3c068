//! Counts the work-items that reach each barrier.

use std::mem::offset_of;

use ferrule_binary::abi::LaunchHeader;

use super::Reporter;
use crate::llvm::{Builder, IntPredicate, Linkage, Ordering, RmwOp, Type, Value};
use crate::lower::{primitive, read_block, space};

pub fn check_all(reporter: &Reporter, function: Value) {
    let barriers = reporter.module.calls_to(primitive::BARRIER);
    let Some(wait) = barriers.first().and_then(|barrier| barrier.callee()) else { return };
    let counters = reporter
        .module
        .add_variable("", Type::i64().array(barriers.len() as u64), space::LOCAL)
        .with_align(8);
    counters.set_initializer(counters.value_type().undef());
    counters.set_linkage(Linkage::LLVMInternalLinkage);
    let counter = |builder: &Builder, index| {
        builder.gep_in_bounds(Type::i64(), counters, &[Value::i64(index)])
    };

    let first =
        function.entry().instructions().find(|first| !first.is(crate::llvm::Opcode::LLVMAlloca));
    let builder = Builder::before(first.unwrap_or(function.entry().terminator()));
    for index in 0..barriers.len() {
        builder.store(Value::i64(0), counter(&builder, index as i64));
    }
    builder.call(wait, &[]);
    let sides = (offset_of!(LaunchHeader, local_size) as u32..).step_by(4).take(3);
    let sides = sides.map(|offset| read_block(&builder, function.param(0), offset, Type::i32()));
    let size = builder.resize_unsigned(
        sides.fold(Value::i32(1), |size, side| builder.mul(size, side)),
        Type::i64(),
    );

    for (barrier, index) in barriers.into_iter().zip(0..) {
        // The barrier itself becomes a second one, which holds the count still while all read it.
        let rest = barrier.block();
        let head = rest.split_before(barrier);
        head.terminator().erase();
        builder.move_to_end(head);
        let add = RmwOp::LLVMAtomicRMWBinOpAdd;
        builder.atomic_rmw(
            add,
            counter(&builder, index),
            Value::i64(1),
            Ordering::LLVMAtomicOrderingMonotonic,
        );
        builder.call(wait, &[]);
        let arrived = builder.urem(builder.load(Type::i64(), counter(&builder, index)), size);
        let fault = builder.new_block();
        builder.likely_br(
            builder.icmp(IntPredicate::LLVMIntEQ, arrived, Value::i64(0)),
            rest,
            fault,
        );
        builder.move_to_end(fault);
        reporter.report(
            &builder,
            barrier,
            "",
            Type::ptr(space::CONSTANT).zero(),
            [arrived, size, Value::i64(0)],
        );
        builder.ret_void();
    }
}
