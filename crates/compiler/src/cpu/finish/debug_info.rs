//! `describe-for-debugger`: makes each function that holds code of the kernel one that a debugger can show.
//!
//! Its source locations become those of a kernel that was inlined into it, and its variables are found through
//! the [frame](crate::lower::frame):
//!
//! ```text
//! mark(frame);    =>    current = frame;      x lies at current + 72
//! ```
//!
//! Needs: the frame's layout. Cost: the functions times the variables.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::llvm::{Builder, DebugBuilder, Declaration, Location, Module, Type, Value};
use crate::lower::frame::{Frame, ID_BYTES, IDS, MARK};

pub fn describe(module: &Module, frame: &Frame, kernel: &str) {
    let marks = module.calls_to(MARK);
    let first_location =
        |function: Value| function.instructions().into_iter().find_map(Value::location);
    let functions: Vec<_> =
        module.functions().filter_map(|it| Some((it, first_location(it)?))).collect();
    if let Some((_, first)) = functions.first() {
        let (debug, file) = (DebugBuilder::new(module), first.scope().file());
        debug.start_unit(file);
        for &(function, _) in &functions {
            let scope = debug.function(function, &format!("work_items_of_{kernel}"), file, 0);
            describe_function(&debug, function, Location::new(0, 0, scope, None), frame);
        }
    }
    marks.into_iter().for_each(Value::erase);
}

fn describe_function(debug: &DebugBuilder, function: Value, root: Location, frame: &Frame) {
    let start = function.entry().first_non_phi();
    let current = Builder::before(start).variable(Type::ptr(0));
    for mark in function.instructions().into_iter().filter(|it| it.is_call_to(&[MARK])) {
        Builder::before(mark).store(mark.operand(0), current).set_location(None);
    }

    // One location for each inlined copy of a function of the source.
    let (mut copies, mut seen, mut moved) =
        (Vec::new(), FxHashSet::default(), FxHashMap::default());
    for instruction in function.instructions() {
        let location =
            instruction.location().map(|it| *moved.entry(it).or_insert_with(|| it.below(root)));
        // A loop's notes have locations too.
        instruction.set_metadata("llvm.loop", None);
        // A call must have a location, and any other instruction goes with the one before it.
        instruction.set_location(location.or(instruction.callee().map(|_| root)));
        let callers =
            std::iter::successors(location, |it| it.inlined_at()).take_while(|&it| it != root);
        let wholes = callers.map(|it| Location::new(0, 0, it.scope().function(), it.inlined_at()));
        copies.extend(wholes.filter(|&whole| seen.insert(whole)));
    }

    let declare = |variable, location, steps: &[u64]| {
        debug.declare(
            &Declaration { address: current, variable, location },
            steps,
            function.entry().terminator(),
        );
    };
    for &(variable, location, offset) in &frame.variables {
        declare(variable, location.below(root), &[offset]);
    }
    let id_type = debug.id_type();
    for copy in copies {
        for (name, offset) in IDS.into_iter().zip((0..).step_by(ID_BYTES as usize)) {
            declare(debug.variable(copy.scope(), name, id_type), copy, &[offset]);
        }
        let own = frame.variables.iter().filter(|it| it.1.scope() == copy.scope());
        let own: FxHashSet<_> = own.map(|it| it.0.variable_name()).collect();
        for (name, ty, offset) in frame.shared.iter().filter(|it| !own.contains(&it.0)) {
            declare(debug.variable(copy.scope(), name, *ty), copy, &[*offset, 0]);
        }
    }
}
