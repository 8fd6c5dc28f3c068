//! Makes a kernel report its own faults, for `ferrule run --check`. See [`ferrule_binary::check`].
//!
//! 1. [`objects`] marks the start of each argument and variable, and follows the pointers from there.
//! 2. [`lookup`] finds the object of each pointer that comes out of memory or an integer.
//! 3. [`bounds`] guards each access with a test of its offset.
//! 4. [`races`] compares each access to shared memory with the latest ones at its place.
//! 5. [`barriers`] counts the work-items that reach each barrier.
//! 6. [`elimination`] later removes the guards that cannot fail, once the launch's sizes are known.

mod barriers;
mod bounds;
mod elimination;
mod intervals;
mod lookup;
mod objects;
mod races;
mod report;

use anyhow::Result;
use ferrule_binary::check::{self, Checks, Fault};
use ferrule_binary::program::{Globals, KernelInfo};

pub use self::elimination::drop_proven;
use self::objects::{Marks, Reach};
use self::report::Reporter;
use super::{Assumptions, components, entry};
use crate::library::primitive;
use crate::llvm::{Builder, Module, Opcode, Type, Value};

/// This leaves out `sroa`, which would delete the accesses that lie outside a private variable.
const FLATTEN: &str =
    "function(mem2reg),always-inline,globaldce,function(mem2reg,sccp,simplifycfg)";

/// Pointers to private variables that are nested deeper in other such variables stay in memory.
const MAX_NESTING: usize = 16;

/// What [`prepare`] leaves for [`instrument`].
pub struct Prepared {
    marks: Marks,
}

/// Changes the program's own code so that no later pass can hide a fault. The library is not linked yet.
pub fn prepare(
    module: &Module,
    entry: Value,
    info: &KernelInfo,
    globals: &Globals,
    races: bool,
) -> Prepared {
    let end = check::position_offset(info, info.args.len());
    let size = if races { end } else { check::header_offset(info) };
    entry.remove_param_attribute(0, "dereferenceable");
    entry.add_param_attribute(0, "dereferenceable", size as u64);
    for function in module.functions().filter(|it| !it.is_declaration()) {
        function.add_attribute("null_pointer_is_valid");
        function.instructions().into_iter().for_each(allow_overflow);
    }
    components::narrow_loads(module);
    module.functions().flat_map(Value::instructions).for_each(bounds::pin);
    Prepared { marks: Marks::new(module, entry, info, globals, races) }
}

/// An index that overflows must reach its check with the value that hardware would give it.
fn allow_overflow(instruction: Value) {
    use Opcode::*;
    match instruction.opcode() {
        Some(LLVMAdd | LLVMSub | LLVMMul | LLVMShl) => instruction.set_no_wrap(false, false),
        Some(LLVMGetElementPtr) => instruction.forget_bounds(),
        _ => {}
    }
}

/// Removes the library's marks that this variant does not read.
pub fn drop_marks(module: &Module, checked: bool, races: bool) {
    for (name, is_read) in
        [(primitive::MARK_OUTSIDE_IMAGE, checked), (primitive::MARK_ORDER, checked && races)]
    {
        module.calls_to(name).into_iter().filter(|_| !is_read).for_each(Value::erase);
    }
}

/// Inlines all into `function`, and adds the checks.
pub fn instrument(
    module: &Module,
    function: Value,
    info: &KernelInfo,
    Prepared { mut marks }: Prepared,
    assumptions: &mut Assumptions,
    sub_group_width: u32,
) -> Result<Checks> {
    module.run_passes(FLATTEN, None)?;
    entry::resolve_block(module, function);
    let mut reporter = Reporter::new(module);
    lookup::follow_integers(function);
    marks.mark_private(module, function);
    // A variable is let go once all accesses to it show. Pointers that it held then show too.
    for _ in 0..MAX_NESTING {
        let mut settled = objects::marks_in(function);
        settled.retain(|&mark| objects::is_private(mark) && !objects::escapes(mark));
        if settled.is_empty() {
            break;
        }
        bounds::check(&mut reporter, function, &Reach::new(&settled));
        settled.into_iter().for_each(objects::unmark);
        function.run_passes("sroa", None)?;
        lookup::follow_integers(function);
    }
    lookup::mark_loaded(module, function, info);
    lookup::mark_null(module, function);

    let all = objects::marks_in(function);
    let touches = bounds::check(&mut reporter, function, &Reach::new(&all));
    function.instructions().into_iter().for_each(bounds::unpin);
    let mut checks = Checks::default();
    if assumptions.offered().races {
        let kernel = races::Kernel { module, function, info, sub_group_width };
        (checks.accesses, checks.shadows) = kernel
            .check(&touches, marks.local_arguments, assumptions)
            .map(|it| (it.0, Some(it.1)))?;
    }
    all.into_iter().for_each(objects::unmark);

    for mark in module.calls_to(primitive::MARK_OUTSIDE_IMAGE) {
        let builder = Builder::before(mark);
        let pixel: Vec<_> = mark.args().map(|it| builder.resize_signed(it, Type::i64())).collect();
        reporter.report(&builder, mark, Fault::OutsideImage, &pixel);
        mark.erase();
    }
    function.run_passes("unreachableblockelim,loop-simplify,lcssa", None)?;
    barriers::check_all(&mut reporter, function);
    Ok(Checks { objects: marks.names, sites: reporter.into_sites(), ..checks })
}
