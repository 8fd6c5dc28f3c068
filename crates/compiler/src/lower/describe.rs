//! Prints what each [analysis](crate::analysis) finds in the lowered kernel, for people and file tests.
//!
//! Values and blocks have the labels that they have in the IR. LLVM numbers the whole function to print
//! one of them, so the cost is quadratic in the function.

use anyhow::{Context as _, Result};

use super::pipeline::Lowering;
use super::{canonical_graph, ids};
use crate::analysis::induction::Counter;
use crate::analysis::local_memory::LocalLayout;
use crate::analysis::ranges::{Ranges, Trust};
use crate::analysis::uniformity::{Lanes, Premises, Shape, Uniformity};
use crate::analysis::{self, Graph, Interval, NodeId, Root, conditions};
use crate::library::primitive;
use crate::llvm::{Module, Value};

pub fn control_flow(it: &Lowering) -> Result<String> {
    let graph = graph_of(it)?;
    let names = |nodes: &[NodeId]| list(nodes.iter().map(|&node| node_name(&graph, node)));
    let describe = |&id: &NodeId| {
        let node = &graph.nodes[id];
        let mut facts = Vec::new();
        if let Some(dominator) = node.dominator {
            facts.push(format!("after {}", names(&node.predecessors)));
            facts.push(format!("dominated by {}", node_name(&graph, dominator)));
        }
        facts.extend(node.is_inevitable.then(|| "inevitable".into()));
        if graph.is_loop(id) {
            let certain = graph.blocks_of_each_iteration(id).into_iter().map(|it| it.label());
            facts.push(format!("latches {}", names(&node.latches)));
            facts.push(format!("each iteration runs {}", list(certain)));
        }
        let indent = "  ".repeat(node.depth as usize);
        format!("{indent}{}: {}\n", node_name(&graph, id), facts.join("; "))
    };
    Ok(graph.order.iter().map(describe).collect())
}

/// Each loop's trip count, as the GPU's back end proves it, and its counters.
pub fn induction(it: &Lowering) -> Result<String> {
    let (graph, id_range) = (graph_of(it)?, |call| ids::range(&it.id_ends, call));
    let ranges = Ranges::new(Trust::Operations).with_inputs(&id_range);
    let describe = |loop_id| {
        let bound = analysis::max_trip_count(&graph, loop_id, &ranges);
        let bound = bound.map_or("no bound".into(), |bound| format!("at most {bound} iterations"));
        let counters = graph.header(loop_id).phis().filter_map(|phi| {
            let counter = Counter::in_loop(&graph, loop_id, phi)?;
            let starts = list(counter.starts().map(Value::label));
            let step = counter.step().map_or("not constant".into(), |step| step.to_string());
            let test = counter.latch_test().map_or("no test".into(), |test| {
                let predicate = format!("{:?}", test.predicate).replace("LLVMInt", "");
                format!("repeats while {} {predicate} {}", test.left.label(), test.right.label())
            });
            Some(format!("  counter {}: start {starts}; step {step}; {test}\n", phi.label()))
        });
        format!("{}: {bound}\n{}", node_name(&graph, loop_id), counters.collect::<String>())
    };
    Ok(graph.loops().map(describe).collect())
}

/// Each integer's range where it is computed, with each kind of trust.
pub fn ranges(it: &Lowering) -> Result<String> {
    let (graph, id_range) = (graph_of(it)?, |call| ids::range(&it.id_ends, call));
    let known = conditions::dominating(&graph);
    Ok(annotate(&graph, |node, value| {
        let text = |trust| match Ranges::new(trust).with_inputs(&id_range).of(value)? {
            range if range == Interval::full(value.ty().bits()) => Some("any".into()),
            Interval { min, max } => Some(format!("{min}..={max}")),
        };
        let [operations, flags, control_flow] =
            [Trust::Operations, Trust::Flags, Trust::ControlFlow(&known[node])].map(text);
        Some(format!(
            "operations {}; flags {}; control flow {}",
            operations?, flags?, control_flow?
        ))
    }))
}

/// The root of each access.
pub fn roots(it: &Lowering) -> Result<String> {
    let roots = it.roots();
    let name = |pointer| match roots.of(pointer) {
        Root::Argument(offset) => {
            let arg = it.info.args.iter().rfind(|arg| arg.offset <= offset);
            format!("argument {}", arg.map_or("", |arg| &arg.name))
        }
        other => format!("{other:?}").to_lowercase(),
    };
    Ok(annotate(&graph_of(it)?, |_, access| analysis::effects::address(access).map(name)))
}

pub fn effects(it: &Lowering) -> Result<String> {
    use analysis::effects::{is_computation, is_per_item, pointers};
    Ok(annotate(&graph_of(it)?, |_, instruction| {
        let facts = [
            (is_computation(instruction), "computation"),
            (pointers(instruction).next().is_some(), "reaches memory"),
            (is_per_item(instruction), "for each work-item"),
        ];
        let facts: Vec<_> = facts.into_iter().filter(|fact| fact.0).map(|fact| fact.1).collect();
        (!facts.is_empty()).then(|| facts.join("; "))
    }))
}

/// The values that are live at the start of each block.
pub fn liveness(it: &Lowering) -> Result<String> {
    let graph = graph_of(it)?;
    let live = analysis::live_values(it.function, &it.function.instructions(), &graph.blocks);
    let heading = |node: NodeId| format!("live: {}", list(live[node].iter().map(|it| it.label())));
    Ok(listing(&graph, heading, |_, _| None))
}

pub fn waits(it: &Lowering) -> Result<String> {
    let graph = graph_of(it)?;
    let waits = analysis::waits::find(&graph, &it.roots(), it.variant.disjoint);
    let describe = |loop_id| {
        let verdict = waits.iter().find(|wait| wait.loop_id == loop_id).map(|wait| {
            let whom = if wait.spans_groups { "any group" } else { "its own group" };
            format!("may wait for {whom}{}", if wait.has_barrier { ", at a barrier" } else { "" })
        });
        format!("{}: {}\n", node_name(&graph, loop_id), verdict.as_deref().unwrap_or("cannot wait"))
    };
    Ok(graph.loops().map(describe).collect())
}

/// With lanes along the first dimension. The analysis needs canonical loops, so this shows a copy of
/// the kernel, whose labels may differ.
pub fn uniformity(it: &Lowering) -> Result<String> {
    let module = Module::from_bitcode(&it.module.to_bitcode())?;
    let graph = canonical_graph(module.function(&it.function.name()).context("no kernel")?)?;
    let ids = primitive::LOCAL_ID.into_iter().zip([Shape::COLUMN, Shape::ROW, Shape::ROW]);
    let ids = ids.chain(primitive::GROUP_ID.map(|name| (name, Shape::UNIFORM)));
    let seeds: Vec<_> = ids
        .flat_map(|(name, shape)| module.calls_to(name).into_iter().map(move |call| (call, shape)))
        .collect();
    let premises = Premises { layout: module.layout(), narrow: it.variant.narrow, has_rows: true };
    let uniformity = Uniformity::new(&graph, premises, &seeds);
    let heading = |node: NodeId| {
        String::from(if uniformity.flows[node].is_convergent { "convergent" } else { "divergent" })
    };
    Ok(listing(&graph, heading, |_, value| {
        let shape = uniformity.shape(value);
        let text = match shape.lanes {
            Lanes::Stride(0) if shape.per_row => "uniform in a row".into(),
            Lanes::Stride(0) => "uniform".into(),
            Lanes::Stride(stride) => format!("stride {stride}"),
            Lanes::Likely(stride) => format!("likely stride {stride}"),
            Lanes::Any => "varying".into(),
        };
        (!value.ty().is_void()).then_some(text)
    }))
}

pub fn launch_block(it: &Lowering) -> Result<String> {
    let loads: rustc_hash::FxHashMap<_, _> =
        analysis::launch_block::loads(it.function, it.module.layout()).collect();
    Ok(annotate(&graph_of(it)?, |_, load| Some(format!("offset {}", loads.get(&load)?))))
}

/// With the variables' own alignments; a back end may prefer larger ones.
pub fn local_memory(it: &Lowering) -> Result<String> {
    let offsets = LocalLayout::new(&it.module, 0, |_| 1).offsets.into_iter();
    Ok(offsets.map(|(variable, offset)| format!("{} at {offset}\n", variable.name())).collect())
}

fn graph_of(it: &Lowering) -> Result<Graph> {
    Graph::new(it.function).context("a loop has several entries")
}

fn node_name(graph: &Graph, node: NodeId) -> String {
    format!("{}{}", if graph.is_loop(node) { "loop " } else { "" }, graph.header(node).label())
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

fn annotate(graph: &Graph, note: impl Fn(NodeId, Value) -> Option<String>) -> String {
    listing(graph, |_| String::new(), note)
}

/// The IR, with a comment after each label and instruction that has one.
fn listing(
    graph: &Graph,
    heading: impl Fn(NodeId) -> String,
    note: impl Fn(NodeId, Value) -> Option<String>,
) -> String {
    let line = |code: String, comment: String| match comment.is_empty() {
        true => code + "\n",
        false => format!("{code}  ; {comment}\n"),
    };
    let mut text = String::new();
    for (node, block) in graph.blocks.iter().enumerate() {
        text += &line(block.label() + ":", heading(node));
        for instruction in block.instructions() {
            text += &line(format!("{instruction:?}"), note(node, instruction).unwrap_or_default());
        }
    }
    text
}
