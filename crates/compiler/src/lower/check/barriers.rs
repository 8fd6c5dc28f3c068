//! Reports the barriers that only some work-items of a group reach.
//!
//! Each barrier gets a counter in local memory. Those who have returned drop out of barriers, so the
//! count of those who arrive shows the fault:
//!
//! ```text
//! barrier();     =>     atomic_inc(&count); barrier();
//!                       if (count % group_size != 0) { report(); return; }
//!                       barrier();
//! ```
//!
//! Nothing is added if all barriers are proved to be reached together.
//!
//! Needs: uniformity, and so loop-simplified, loop-closed form. Cost: that of uniformity.

use std::mem::offset_of;

use ferrule_binary::abi::LaunchHeader;

use super::Reporter;
use crate::analysis::uniformity::{Premises, Shape, Uniformity};
use crate::analysis::{Graph, derivation};
use crate::library::{primitive, space};
use crate::llvm::{Builder, IntPredicate, Linkage, Module, Opcode, Ordering, RmwOp, Type, Value};
use crate::lower::read_block;

pub fn check_all(reporter: &Reporter, function: Value) {
    let barriers = reporter.module.calls_to(primitive::BARRIER);
    let Some(wait) = barriers.first().and_then(|barrier| barrier.callee()) else { return };
    if all_are_reached_together(reporter.module, function, &barriers) {
        return;
    }
    let counters = reporter
        .module
        .add_variable("", Type::i64().array(barriers.len() as u64), space::LOCAL)
        .with_align(8);
    counters.set_initializer(counters.value_type().undef());
    counters.set_linkage(Linkage::LLVMInternalLinkage);
    let counter = |builder: &Builder, index| {
        builder.gep_in_bounds(Type::i64(), counters, &[Value::i64(index)])
    };

    let first = function.entry().instructions().find(|first| !first.is(Opcode::LLVMAlloca));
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
        let (builder, rest) = Builder::cut_before(barrier);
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

/// Whether the way to each barrier depends only on what all work-items of a group share.
fn all_are_reached_together(module: &Module, function: Value, barriers: &[Value]) -> bool {
    let Some(graph) = Graph::new(function) else { return false };
    let shared = [primitive::LAUNCH].into_iter().chain(primitive::GROUP_ID);
    let shared = shared.flat_map(|name| module.calls_to(name)).map(|call| (call, Shape::UNIFORM));
    // Even at one address, a race may show each work-item another value.
    let is_writable = |load: &Value| {
        let pointer = load.operand(0);
        let is_launch_block =
            |base: Value| base.is_param() || base.is_call_to(&[primitive::LAUNCH]);
        !derivation(pointer).any(is_launch_block) && pointer.ty().address_space() != space::CONSTANT
    };
    let loads = function.instructions().into_iter().filter(|load| load.is(Opcode::LLVMLoad));
    let seeds = shared.chain(loads.filter(is_writable).map(|load| (load, Shape::VARYING)));
    let premises = Premises { layout: module.layout(), narrow: false, has_rows: true };
    let uniformity = Uniformity::new(&graph, premises, &seeds.collect::<Vec<_>>());
    barriers.iter().all(|barrier| uniformity.flows[graph.node_of(barrier.block())].is_convergent)
}
