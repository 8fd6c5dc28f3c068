//! Writes the loop over chunks, before the old loop.

use rustc_hash::FxHashMap;

use super::ARRAY_BYTES;
use super::counted::{CountedLoop, advance};
use super::outline::{Halves, entry};
use crate::cpu::components;
use crate::cpu::emit::widen::{self, Site, Wide};
use crate::cpu::parameters::Parameter;
use crate::cpu::plan::step::Step;
use crate::cpu::plan::vector::VectorPlan;
use crate::cpu::tuning::access::CACHE_LINE;
use crate::llvm::{Builder, IntPredicate, Linkage, Module, Type, Value};

/// Leaves variables, which `mem2reg` turns into phis.
pub fn emit(module: &Module, counted: &CountedLoop, halves: Halves, plan: &VectorPlan) {
    let (builder, old_loop) = Builder::cut_before(counted.entering.terminator());
    let (function, lanes) = (counted.header.function(), plan.step.lanes());
    let start_of = |phi: Value| phi.incoming().position(|edge| edge.1 == old_loop);
    let start_of = |phi| start_of(phi).expect("the loop is entered there") as u32;
    let mut state = FxHashMap::default();
    for phi in counted.header.phis() {
        let variable = builder.variable(phi.ty());
        builder.store(phi.operand(start_of(phi)), variable);
        phi.set_operand(start_of(phi), Builder::at_start(old_loop).load(phi.ty(), variable));
        state.insert(phi, variable);
    }
    let current = |phi: Value| builder.load(phi.ty(), state[&phi]);
    let arguments = |lane: Value| {
        let mut own: Vec<_> = function.params().take(Parameter::ALL.len()).collect();
        own[Parameter::Lane as usize] = lane;
        let phis = counted.header.phis().map(current);
        own.into_iter().chain(phis).chain(halves.outside.iter().copied()).collect::<Vec<_>>()
    };
    let offered: Vec<_> = halves.rest.params().skip(halves.ahead.params().count() - 1).collect();
    let handed = offered.iter().filter(|it| it.is_used());
    let count = 1 + handed.map(|it| components::types(it.ty()).len()).sum::<usize>();
    let arrays = Type::i8().array(count as u64 * u64::from(ARRAY_BYTES));
    let arrays = builder.variable(arrays).with_align(CACHE_LINE);

    let [chunk, full] = [(); 2].map(|()| builder.new_block());
    builder.br(chunk);
    builder.move_to_end(chunk);
    let repeats = repeats(&builder, counted, current(counted.tested.phi), lanes);
    let last = repeats.ty().const_int(1 << (lanes - 1));
    let all = repeats.ty().const_int(-1);
    let is_full = builder.icmp(IntPredicate::LLVMIntEQ, builder.or(repeats, last), all);
    builder.cond_br(is_full, full, old_loop);

    builder.move_to_end(full);
    let ahead = widened(module, halves.ahead, plan);
    builder.call(ahead, &[arguments(Value::i32(0)), vec![arrays]].concat());
    let run_rest = |lane: Value| {
        let mut numbers = 1..;
        let mut load = |ty: Type| {
            let address = entry(&builder, arrays, numbers.next().unwrap_or_default(), ty, lane);
            builder.resize_unsigned(builder.load(ty.stored(), address), ty)
        };
        let values = offered.iter().map(|it| match it.is_used() {
            true => components::join(&builder, it.ty(), &mut load),
            false => it.ty().poison(),
        });
        let carried = builder.call(halves.rest, &[arguments(lane), values.collect()].concat());
        for (index, phi) in (0..).zip(&counted.carried) {
            builder.store(builder.extract_value(carried, index), state[phi]);
        }
    };
    if halves.has_gate {
        let bits = gate_bits(&builder, arrays, plan.step);
        builder.when(builder.icmp(IntPredicate::LLVMIntNE, bits, bits.ty().zero()), || {
            builder.each_set_bit(bits, |lane| run_rest(builder.resize_unsigned(lane, Type::i32())));
        });
    } else {
        builder.count(Value::i32(0), Value::i32(lanes), 1, run_rest);
    }
    halves.rest.add_attribute("alwaysinline");

    for &counter in &counted.counters {
        let from = [current(counter.phi), Value::i32(lanes)];
        builder
            .store(advance(&builder, module.layout(), counter, from, |it| it), state[&counter.phi]);
    }
    // The chunks of a later loop may have cut the block that used to follow.
    let exit = counted.latch.successors().find(|&it| it != counted.header).expect("the loop ends");
    for result in exit.phis() {
        let value = result.operand(0);
        result.add_incoming(counted.phi_fed_by(value).map_or(value, current), builder.block());
    }
    match counted.max_iterations.is_some_and(|count| count <= lanes) {
        true => builder.br(exit),
        false => builder.cond_br(builder.icmp(IntPredicate::LLVMIntEQ, repeats, all), chunk, exit),
    };
}

/// A bit for each iteration of the chunk: whether the loop's test would let another follow it.
fn repeats(builder: &Builder, counted: &CountedLoop, first: Value, lanes: u32) -> Value {
    let CountedLoop { test, tested, .. } = counted;
    let taken = i64::from(test.left == tested.next);
    let steps: Vec<_> = (0..lanes).map(|it| first.ty().const_int(i64::from(it) + taken)).collect();
    let [first, each, limit] =
        [first, tested.next.operand(1), test.right].map(|it| builder.splat(it, lanes));
    let values = builder.add(first, builder.mul(Value::vector(&steps), each));
    builder.bitcast(builder.icmp(test.predicate, values, limit), Type::int(lanes))
}

/// Reads each part's flags as they were stored, so that the load can take them from the store.
fn gate_bits(builder: &Builder, arrays: Value, step: Step) -> Value {
    step.each_part().fold(Value::i64(0), |all, part| {
        let (first, ty) = (step.first_column(part), Type::i8().vector(step.width));
        let flags = builder.load(ty, entry(builder, arrays, 0, Type::i1(), Value::i32(first)));
        let flags = builder.icmp(IntPredicate::LLVMIntNE, flags, ty.zero());
        let bits =
            builder.resize_unsigned(builder.bitcast(flags, Type::int(step.width)), Type::i64());
        builder.or(all, builder.shl(bits, Value::i64(first.into())))
    })
}

/// Replaces `ahead` with its vector code. That is inlined only after the passes for scalar code have run.
fn widened(module: &Module, ahead: Value, plan: &VectorPlan) -> Value {
    let function = module.add_function("ahead", ahead.value_type());
    function.set_linkage(Linkage::LLVMInternalLinkage);
    function.add_attribute("alwaysinline");
    let builder = Builder::at_end(function.append_block());
    // Only loads may have lanes off.
    let spare = function.params().last().expect("the arrays come last");
    let site = Site {
        builder: &builder,
        step: plan.step,
        spare,
        columns_left: None,
        has_long_rows: false,
    };
    widen::emit(ahead, function.params().map(Wide::uniform).collect(), plan, site);
    builder.ret_void();
    ahead.erase();
    function
}
