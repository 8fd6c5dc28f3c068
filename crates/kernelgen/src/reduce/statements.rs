//! Removes statements, or puts a block of their own in their place.

use crate::case::{Case, edited, nth_statement};
use crate::language::{Block, Stmt};

/// Removes several of the kernel's outer statements at once.
pub fn without_run(case: &Case, site: usize) -> Option<Vec<Case>> {
    const RUN: usize = 4;
    let end = case.program.kernel().body.len().checked_sub(site * RUN).filter(|&end| end >= RUN)?;
    Some(vec![edited(case, |case| {
        let kernel = case.program.functions.last_mut().expect("a program has a kernel");
        kernel.body.drain(end - RUN..end);
    })])
}

pub fn simpler(case: &Case, site: usize) -> Option<Vec<Case>> {
    let statement =
        nth_statement(&mut case.clone(), site).map(|(block, index)| block[index].clone())?;
    let mut replacements = vec![Block::new()];
    replacements.extend(statement.parts().1.into_iter().filter(|it| !it.is_empty()).cloned());
    if let Stmt::Assign(_, value) = statement {
        // The oracle refuses this unless the value has effects.
        replacements.push(vec![Stmt::Evaluate(value)]);
    }
    let replace = |replacement: Block| {
        edited(case, |case| {
            let (block, index) = nth_statement(case, site).expect("the copy has the same sites");
            block.splice(index..=index, replacement);
        })
    };
    Some(replacements.into_iter().map(replace).collect())
}
