//! Reports the barriers that only some work-items of a group reach, or reach in different iterations.
//!
//! Each barrier gets a counter in local memory. Those who have returned drop out of barriers, so the
//! count of those who arrive shows the fault. In a loop they also compare a digest of their iterations:
//!
//! ```text
//! barrier();     =>     is_first = atomic_inc(&count) % group_size == 0;
//!                       if (atomic_xchg(&last, digest) != digest && !is_first) report();
//!                       barrier();
//!                       if (count % group_size != 0) { report(); return; }
//!                       barrier();
//! ```
//!
//! Nothing is added if all barriers are proved to be reached together.
//!
//! Needs: uniformity, and so loop-simplified, loop-closed form. Cost: that of uniformity.

use std::mem::offset_of;

use ferrule_binary::abi::LaunchHeader;
use ferrule_binary::check::Fault;
use rustc_hash::FxHashMap;

use super::report::Reporter;
use crate::analysis::uniformity::{Premises, Shape, Uniformity};
use crate::analysis::{Graph, derivation};
use crate::library::{primitive, space};
use crate::llvm::{Builder, IntPredicate, Linkage, Module, Opcode, Ordering, RmwOp, Type, Value};
use crate::lower::read_block;

pub fn check_all(reporter: &mut Reporter, function: Value) {
    let barriers = reporter.module.calls_to(primitive::BARRIER);
    let Some(wait) = barriers.first().and_then(|barrier| barrier.callee()) else { return };
    let graph = Graph::new(function);
    if graph
        .as_ref()
        .is_some_and(|it| all_are_reached_together(reporter.module, function, it, &barriers))
    {
        return;
    }
    let digests =
        graph.map_or_else(|| vec![None; barriers.len()], |it| digest_iterations(&it, &barriers));
    // After the counters comes one place for digests.
    let counters = reporter
        .module
        .add_variable("", Type::i64().array(barriers.len() as u64 + 1), space::LOCAL)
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

    let last = counter(&builder, barriers.len() as i64);
    for ((barrier, digest), index) in barriers.into_iter().zip(digests).zip(0..) {
        // The barrier itself becomes a second one, which holds the count still while all read it.
        let (builder, rest) = Builder::cut_before(barrier);
        let update = |operation, place, value| {
            builder.atomic_rmw(operation, place, value, Ordering::LLVMAtomicOrderingMonotonic)
        };
        let is_equal = |a, b| builder.icmp(IntPredicate::LLVMIntEQ, a, b);
        let before = update(RmwOp::LLVMAtomicRMWBinOpAdd, counter(&builder, index), Value::i64(1));
        // Past the barrier, the back end takes all work-items to be in one iteration.
        if let Some(digest) = digest {
            let is_first = is_equal(builder.urem(before, size), Value::i64(0));
            let agrees = is_equal(update(RmwOp::LLVMAtomicRMWBinOpXchg, last, digest), digest);
            let [in_step, in_turns] = [(); 2].map(|()| builder.new_block());
            builder.likely_br(builder.or(is_first, agrees), in_step, in_turns);
            builder.move_to_end(in_turns);
            reporter.report(&builder, barrier, Fault::BarrierInTurns, &[]);
            builder.br(in_step);
            builder.move_to_end(in_step);
        }
        builder.call(wait, &[]);
        let arrived = builder.urem(builder.load(Type::i64(), counter(&builder, index)), size);
        let few = builder.new_block();
        builder.likely_br(is_equal(arrived, Value::i64(0)), rest, few);
        builder.move_to_end(few);
        reporter.report(&builder, barrier, Fault::FewAtBarrier, &[arrived, size]);
        builder.ret_void();
    }
}

/// For each barrier in a loop, a number made of the iterations of the loops around it.
fn digest_iterations(graph: &Graph, barriers: &[Value]) -> Vec<Option<Value>> {
    const ODD_FACTOR: i64 = 0x2545_f491_4f6c_dd1d;
    let mut counters = FxHashMap::default();
    let count = |loop_id| {
        let header = graph.header(loop_id);
        let counter = Builder::at_start(header).phi(Type::i64());
        let next = Builder::before(header.first_non_phi()).add(counter, Value::i64(1));
        for from in header.predecessors() {
            counter.add_incoming(
                if graph.contains(loop_id, from) { next } else { Value::i64(0) },
                from,
            );
        }
        counter
    };
    let digest = |&barrier: &Value| {
        let builder = Builder::before(barrier);
        let loops = graph.loops_around(graph.node_of(barrier.block()));
        let iterations =
            loops.map(|loop_id| *counters.entry(loop_id).or_insert_with(|| count(loop_id)));
        iterations.reduce(|sum, it| builder.add(builder.mul(sum, Value::i64(ODD_FACTOR)), it))
    };
    barriers.iter().map(digest).collect()
}

/// Whether the way to each barrier depends only on what all work-items of a group share.
fn all_are_reached_together(
    module: &Module,
    function: Value,
    graph: &Graph,
    barriers: &[Value],
) -> bool {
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
    let uniformity = Uniformity::new(graph, premises, &seeds.collect::<Vec<_>>());
    barriers.iter().all(|barrier| uniformity.flows[graph.node_of(barrier.block())].is_convergent)
}
