//! Removes a parameter that its function does not use, and the arguments for it.

use crate::case::{Case, edited};
use crate::language::{Block, Op};

/// Site 0 is all of them at once, which mostly works and saves many runs.
pub fn without_unused(case: &Case, site: usize) -> Option<Vec<Case>> {
    let mut unused = Vec::new();
    for (id, function) in case.program.functions.iter().enumerate() {
        let used = function.variables();
        let parameters = function.parameters.iter().enumerate().rev();
        unused
            .extend(parameters.filter(|(_, it)| !used.contains(it)).map(|(index, _)| (id, index)));
    }
    let chosen = if site == 0 { &unused[..] } else { unused.get(site - 1..site)? };
    Some(vec![edited(case, |case| chosen.iter().for_each(|&(id, index)| remove(case, id, index)))])
}

fn remove(case: &mut Case, id: usize, index: usize) {
    let functions = &mut case.program.functions;
    functions[id].parameters.remove(index);
    functions.iter_mut().for_each(|caller| remove_from_calls(&mut caller.body, id, index));
    if id + 1 == functions.len() {
        case.setup.launches.iter_mut().for_each(|launch| _ = launch.arguments.remove(index));
    }
}

fn remove_from_calls(block: &mut Block, id: usize, index: usize) {
    for statement in block {
        let (roots, blocks) = statement.parts_mut();
        for call in roots.into_iter().filter(|it| it.op == Op::Call(id)) {
            call.operands.remove(index);
        }
        blocks.into_iter().for_each(|block| remove_from_calls(block, id, index));
    }
}
