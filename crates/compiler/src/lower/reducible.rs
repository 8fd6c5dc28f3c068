//! Gives each cycle a single entry, as the analyses and NVIDIA's assembler need.
//!
//! Every edge to one of a cycle's entries notes its target and goes to a new header, which jumps on:
//!
//! ```text
//!    if (c) goto b;               next = c ? B : A;
//! a: ...; goto b;       =>     h: switch (next) { case A: goto a; case B: goto b; }
//! b: ...; goto a;              a: ...; next = B; goto h;   b: ...; next = A; goto h;
//! ```
//!
//! Values pass through memory meanwhile, so no phi needs repair. LLVM 22's `fix-irreducible` gets that
//! repair wrong. Each level of nesting takes time linear in the function.

use anyhow::{Context as _, Result};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{Graph, predecessor_map, reverse_postorder};
use crate::llvm::{Block, Builder, Type, Value};

/// Brings a function into reducible, loop-simplified and loop-closed form, and returns its graph.
pub fn canonical_graph(function: Value) -> Result<Graph> {
    make_reducible(function)?;
    function.run_passes("unreachableblockelim,loop-simplify,lcssa", None)?;
    Graph::new(function).context("a loop has several entries")
}

/// Leaves a function that is reducible as it is.
pub fn make_reducible(function: Value) -> Result<()> {
    if Graph::new(function).is_none() {
        function.run_passes("unreachableblockelim,reg2mem", None)?;
        add_headers(function);
        function.run_passes("mem2reg", None)?;
    }
    Ok(())
}

type Predecessors = FxHashMap<Block, Vec<Block>>;

fn add_headers(function: Value) {
    let mut pending = vec![reverse_postorder(function.entry(), |_| true)];
    while !pending.is_empty() {
        let predecessors = predecessor_map(function);
        let found = pending.iter().flat_map(|blocks| cycles(blocks, &predecessors));
        pending = found.collect();
        for cycle in &mut pending {
            let members: FxHashSet<_> = cycle.iter().copied().collect();
            let is_entry =
                |block: &Block| predecessors[block].iter().any(|it| !members.contains(it));
            // Inner cycles are those that do not pass through the header.
            match cycle.iter().copied().filter(is_entry).collect::<Vec<_>>()[..] {
                [header] => cycle.retain(|&block| block != header),
                ref entries => add_header(entries, &predecessors),
            }
        }
    }
}

/// The strongly connected components among `blocks` that hold a cycle, by Kosaraju's method.
fn cycles(blocks: &[Block], predecessors: &Predecessors) -> Vec<Vec<Block>> {
    let mut unvisited: FxHashSet<_> = blocks.iter().copied().collect();
    let mut unassigned = unvisited.clone();
    let mut trees = Vec::new();
    for &start in blocks {
        if unvisited.contains(&start) {
            let tree = reverse_postorder(start, |block| unvisited.contains(&block));
            tree.iter().for_each(|block| _ = unvisited.remove(block));
            trees.push(tree);
        }
    }
    let mut found = Vec::new();
    for first in trees.into_iter().rev().flatten() {
        let mut component = Vec::from_iter(unassigned.take(&first));
        let mut next = 0;
        while let Some(block) = component.get(next) {
            let sources = predecessors.get(block).into_iter().flatten();
            component.extend(sources.filter_map(|source| unassigned.take(source)));
            next += 1;
        }
        if component.len() > 1 {
            found.push(component);
        }
    }
    found
}

fn add_header(entries: &[Block], predecessors: &Predecessors) {
    let builder = Builder::at_end(entries[0].function().append_block());
    let (header, target) = (builder.block(), builder.variable(Type::i32()));
    let jump = builder.switch(builder.load(Type::i32(), target), entries[0]);
    for (number, &entry) in (0..).zip(entries) {
        if number > 0 {
            jump.add_case(Value::i32(number), entry);
        }
        for &from in &predecessors[&entry] {
            for (edge, _) in (0..).zip(from.successors()).filter(|&(_, to)| to == entry) {
                builder.move_to_end(builder.new_block());
                builder.store(Value::i32(number), target);
                builder.br(header);
                from.set_successor(edge, builder.block());
            }
        }
    }
}
