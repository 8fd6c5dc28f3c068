//! Puts a region's plan into words, for `ferrule compile` and the log.

use std::collections::BTreeMap;
use std::fmt::{self, Write as _};

use super::full_steps::Versions;
use super::step::Step;
use super::{Mode, Narrowing, PlannedRegion, Planner, ScalarReason, cost};

impl fmt::Display for PlannedRegion {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}", self.mode)?;
        for chunk in &self.chunks {
            write!(out, "; a loop runs {chunk} iterations ahead in vectors")?;
        }
        if self.guard.is_some() {
            out.write_str("; stops at the last work-item with work")?;
        }
        Ok(())
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let plan = match self {
            Self::Once => return out.write_str("runs once for the group"),
            Self::Scalar(reason) => return write!(out, "not vectorised: {reason}"),
            Self::Vector(plan) => plan,
        };
        let (Step { width, parts_per_row, rows }, lanes) = (plan.step, plan.step.lanes());
        let blocks = &plan.uniformity.flows[..plan.graph.blocks.len()];
        let divergent = blocks.iter().filter(|flow| flow.splits).count();
        let scattered = plan.accesses.values().filter(|access| access.is_scattered()).count();
        write!(
            out,
            "vectorised: {lanes} work-items a step ({width} lanes x {parts_per_row} vectors x {rows} rows), \
             {divergent} divergent branches, {scattered} scattered accesses"
        )?;
        let mut kinds = BTreeMap::<String, u32>::new();
        plan.accesses
            .values()
            .for_each(|access| *kinds.entry(access.to_string()).or_default() += 1);
        for (index, (kind, count)) in kinds.iter().enumerate() {
            write!(out, "{} {count} {kind}", if index == 0 { "; all accesses:" } else { "," })?;
        }
        Ok(())
    }
}

impl fmt::Display for ScalarReason {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Quick => "this is the quick build",
            Self::Waits => "work-items may wait for each other in a loop",
            Self::DivergentBarriers => "many barriers may be skipped by some work-items",
            Self::FewWorkItems => "too few work-items run it",
            Self::IndexedComponents => "it picks many components of vectors by index",
            Self::Cheaper => {
                "scattered accesses, wide vector types or its own loops make that faster"
            }
        })
    }
}

/// What has been decided so far, and the region's code.
pub fn dump(planner: &Planner) -> String {
    let mut text = String::new();
    let mut note = |line: fmt::Arguments| _ = writeln!(text, "; {line}");
    match &planner.mode {
        Some(mode) => note(format_args!("{mode}")),
        None if planner.width > 1 => {
            note(format_args!("vectors would have {} lanes", planner.width))
        }
        None => {}
    }
    if let Some(columns) = planner.columns {
        note(format_args!("{columns} columns have work"));
    }
    if planner.is_close_call {
        note(format_args!("a close call"));
    }
    if planner.guard.is_some() {
        note(format_args!("stops at the last work-item with work"));
    }
    let Narrowing { by_parts, scalar_columns } = planner.narrowing;
    if by_parts || scalar_columns > 0 {
        note(format_args!(
            "sparse steps: by parts {by_parts}, up to {scalar_columns} columns as scalars"
        ));
    }
    if let Some(Versions { guarded, loops }) = planner.vector_plan().map(|plan| &plan.versions) {
        note(format_args!(
            "also without masks: {} guarded blocks, {} loops",
            guarded.len(),
            loops.len()
        ));
    }
    if let Some(plan) = planner.vector_plan() {
        note(format_args!(
            "cycles a work-item: {:.1}, and {:.1} alone",
            cost::vector(plan),
            planner.scalar_cost
        ));
    }
    for (instruction, access) in planner.vector_plan().into_iter().flat_map(|it| it.each_access()) {
        note(format_args!("{access}: {}", format!("{instruction:?}").trim()));
    }
    format!("{text}{:?}", planner.region.function)
}
