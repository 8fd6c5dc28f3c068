//! `check-loops`: refuses PTX with a loop that has neither a poll nor a proven bound.
//!
//! Each loop that has one of them starts with a comment that says so. LLVM's code generator could add loops
//! of its own, and those would have none:
//!
//! ```text
//! $L1: // loop: polled                $L1:
//!      @%p bra $L1;       passes           @%p bra $L1;       is refused
//! ```
//!
//! Without the marked lines, the graph of lines must have no cycle. A topological sort decides that.
//!
//! Needs: the marks of `lower-waits`. Linear in the text.

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;

pub const MARK: &str = "// loop: ";

pub fn check(ptx: &str) -> Result<()> {
    // A table of branch targets is a label with a list, which may go over several lines.
    let ptx = ptx.replace(",\n", ", ").replace(".branchtargets\n", ".branchtargets ");
    let lines: Vec<_> = ptx.lines().map(str::trim).collect();
    let labels = lines.iter().zip(0..).filter_map(|(line, at)| Some((line.split_once(':')?.0, at)));
    let labels: FxHashMap<&str, usize> =
        labels.filter(|(name, _)| name.starts_with("$L")).collect();
    let named = |at: usize| {
        let words = lines[at].split(|it: char| it.is_whitespace() || it == ',' || it == ';');
        words.filter_map(|word| labels.get(word).copied())
    };
    // The lines that may follow each line, unless it is a mark.
    let successors = |at: usize| -> Vec<usize> {
        let next = (at + 1 < lines.len()).then_some(at + 1);
        match lines[at].split([' ', '\t', ';']).next().unwrap_or_default() {
            _ if lines[at].starts_with(MARK) => Vec::new(),
            _ if lines[at].contains(".branchtargets") => next.into_iter().collect(),
            "brx.idx" => named(at).flat_map(named).collect(),
            "bra" | "bra.uni" | "ret" | "exit" => named(at).collect(),
            _ => named(at).chain(next).collect(),
        }
    };
    let successors: Vec<_> = (0..lines.len()).map(successors).collect();
    let mut edges_left = vec![0; lines.len()];
    successors.iter().flatten().for_each(|&to| edges_left[to] += 1);
    let mut ready: Vec<_> = (0..lines.len()).filter(|&at| edges_left[at] == 0).collect();
    while let Some(at) = ready.pop() {
        for &to in &successors[at] {
            edges_left[to] -= 1;
            ready.extend((edges_left[to] == 0).then_some(to));
        }
    }
    ensure!(
        edges_left.iter().all(|&left| left == 0),
        "its code has a loop with neither a poll nor a proven bound, which could hold the GPU for ever"
    );
    Ok(())
}
