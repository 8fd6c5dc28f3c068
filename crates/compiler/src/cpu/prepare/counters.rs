//! `split-counters`: in a loop with barriers, counts from zero where each work-item would count from a start
//! of its own. The count is then kept once for the group, and the sum keeps the stride of the start.
//!
//! ```text
//! for (p = a + id; ...; p += n) barrier(), f(p);    =>    for (k = 0; ...; k += n) barrier(), f(a + id + k);
//! ```
//!
//! Needs: control flow, induction, uniformity. Linear in the kernel times the depth of its loops.

use anyhow::Result;

use crate::analysis::induction::Counter;
use crate::cpu::kernel::Kernel;
use crate::cpu::regions;
use crate::library::primitive;
use crate::llvm::{Builder, Layout, Opcode, Type, Value};
use crate::lower::canonical_graph;

pub fn split(kernel: &mut Kernel) -> Result<()> {
    let (graph, premises) = (canonical_graph(kernel.function())?, kernel.premises());
    let has_barrier =
        |&id: &_| graph.instructions_in(id).any(|it| it.is_call_to(&[primitive::BARRIER]));
    let counters_of = |id| {
        let graph = &graph;
        graph.header(id).phis().filter_map(move |phi| Counter::in_loop(graph, id, phi))
    };
    let mut counters: Vec<_> = graph.loops().filter(has_barrier).flat_map(counters_of).collect();
    counters.retain(|it| it.edges().is_some_and(|edges| edges.start.is_instruction()));
    if counters.is_empty() {
        return Ok(());
    }
    let uniformity = regions::uniformity(&graph, premises);
    counters.retain(|&Counter { phi, next }| {
        (next.is(Opcode::LLVMAdd) && phi.ty().is_int()
            || next.is(Opcode::LLVMGetElementPtr) && phi.ty().is_ptr())
            && uniformity.shape(phi).lanes.guess().is_some()
            && !uniformity.shape(phi).is_uniform()
            && next.operands().skip(1).all(|it| uniformity.shape(it).is_uniform())
    });
    counters.into_iter().for_each(|counter| count_from_zero(counter, premises.layout));
    Ok(())
}

fn count_from_zero(counter: Counter, layout: Layout) {
    let (Counter { phi, next }, edges) = (counter, counter.edges().expect("it has two edges"));
    let is_pointer = phi.ty().is_ptr();
    let is_in_bounds = is_pointer && next.is_in_bounds();
    let from_start = |builder: &Builder, count: Value| match (is_pointer, is_in_bounds) {
        (true, true) => builder.gep_in_bounds(Type::i8(), edges.start, &[count]),
        (true, false) => builder.offset(edges.start, count),
        (false, _) => builder.add(edges.start, count),
    };
    let count = Builder::before(phi).phi(if is_pointer { Type::i64() } else { phi.ty() });
    let builder = Builder::before(next);
    let step = if is_pointer { super::offset_of(&builder, layout, next) } else { next.operand(1) };
    let next_count = builder.add(count, step);
    count.add_incoming(count.ty().zero(), edges.entering);
    count.add_incoming(next_count, edges.latch);
    next.replace(from_start(&builder, next_count));
    phi.replace(from_start(&Builder::before(phi.block().first_non_phi()), count));
}
