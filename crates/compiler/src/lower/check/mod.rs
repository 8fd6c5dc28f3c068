//! Makes a kernel report its own faults, for `ferrule run --check`. See `Variant::checked`.
//!
//! 1. [`bounds`] guards each access with a test of its offset.
//! 2. [`barriers`] counts the work-items that reach each barrier.
//! 3. [`elimination`] later removes the guards that cannot fail, once the launch's sizes are known.
//!
//! A report is a call of the runtime, with the source line and the work-item's id.

mod barriers;
mod bounds;
mod elimination;

use anyhow::Result;
use ferrule_binary::code::cpu::REPORT_FUNCTION;
use ferrule_binary::program::KernelInfo;

use crate::library::{primitive, space};
use crate::llvm::{Builder, Linkage, Module, Type, Value};
use bounds::{BoundsChecker, Objects};
pub use elimination::drop_proven;

/// This leaves out `sroa`, which would delete the accesses that lie outside a private variable.
const FLATTEN: &str =
    "function(mem2reg),always-inline,globaldce,function(mem2reg,sccp,simplifycfg)";

/// Inlines all into `function`, and adds the checks.
pub fn instrument(module: &Module, function: Value, info: &KernelInfo) -> Result<()> {
    module.run_passes(FLATTEN, None)?;
    let reporter = Reporter { module, kernel: &info.name };
    BoundsChecker::new(&reporter, function, info, Objects::Private).check_all();
    // Now pointers that were kept in structs show where they come from.
    function.run_passes("sroa", None)?;
    BoundsChecker::new(&reporter, function, info, Objects::Others).check_all();
    function.run_passes("unreachableblockelim,loop-simplify,lcssa", None)?;
    barriers::check_all(&reporter, function);
    Ok(())
}

/// Emits the calls that report faults.
struct Reporter<'a> {
    module: &'a Module,
    kernel: &'a str,
}

impl Reporter<'_> {
    /// A constant string in the module.
    fn text(&self, text: &str) -> Value {
        let bytes = Value::c_string(text);
        let variable = self.module.add_variable("", bytes.ty(), space::CONSTANT);
        variable.set_initializer(bytes);
        variable.set_read_only(true);
        variable.set_linkage(Linkage::LLVMPrivateLinkage);
        variable
    }

    /// Emits a call to a `ReportFn` about the fault of `instruction`.
    fn report(
        &self,
        builder: &Builder,
        instruction: Value,
        action: &str,
        object: Value,
        numbers: [Value; 3],
    ) {
        let place = match instruction.source_line() {
            Some((file, line)) if file.is_empty() || file.starts_with('<') => {
                format!(", line {line}")
            }
            Some((file, line)) => format!(", {file}:{line}"),
            None => String::new(),
        };
        let global_id = primitive::GLOBAL_ID.map(|name| {
            let function = self.module.declare(name, Type::function(Type::i64(), &[]));
            function.mark_pure();
            builder.call(function, &[])
        });
        let texts =
            [self.text(&format!("kernel '{}'{place}", self.kernel)), self.text(action), object];
        let args = [texts, numbers, global_id].concat();
        let signature =
            Type::function(Type::void(), &args.iter().map(|arg| arg.ty()).collect::<Vec<_>>());
        let function = self.module.declare(REPORT_FUNCTION, signature);
        function.add_attribute("cold");
        function.mark_self_contained();
        builder.call(function, &args);
    }
}
