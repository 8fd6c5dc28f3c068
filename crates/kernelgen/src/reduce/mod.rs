//! Makes a failing case smaller, one edit at a time, while it stays legal and fails in the same way.

mod expressions;
mod launches;
mod parameters;
mod statements;

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::case::Case;
use crate::describe;
use crate::device::Worker;
use crate::oracle;
use crate::verdict::{Fault, judge};

/// The ways to simplify a case at its `n`th site, or `None` if it has no more sites.
type Pass = fn(&Case, usize) -> Option<Vec<Case>>;

const PASSES: [Pass; 6] = [
    launches::simpler,
    statements::without_run,
    statements::simpler,
    parameters::without_unused,
    expressions::simpler,
    parameters::without_unused,
];

pub struct Limits {
    pub total: Duration,
    /// The processor time after which a candidate has hung.
    pub hang: Duration,
}

pub fn reduce(worker: &mut Worker, mut case: Case, fault: Fault, limits: Limits) -> Result<Case> {
    let (start, mut is_shrinking) = (Instant::now(), true);
    while std::mem::take(&mut is_shrinking) {
        for pass in PASSES {
            let mut site = 0;
            'sites: while let Some(candidates) = pass(&case, site) {
                for candidate in candidates {
                    if start.elapsed() > limits.total {
                        return Ok(case);
                    }
                    let Ok(expected) =
                        oracle::interpret(&candidate, worker.abilities.sub_group_size)
                    else {
                        continue;
                    };
                    // Some edits change nothing, such as those in a function that is no longer called.
                    if describe::case(&candidate) == describe::case(&case) {
                        continue;
                    }
                    if judge(worker, &candidate, &expected, limits.hang)?
                        .is_some_and(|found| found.fault == fault)
                    {
                        (case, is_shrinking) = (candidate, true);
                        continue 'sites;
                    }
                }
                site += 1;
            }
        }
    }
    Ok(case)
}
