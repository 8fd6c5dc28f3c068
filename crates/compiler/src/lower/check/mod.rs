//! Makes a kernel report its own faults: accesses out of bounds, and barriers that only some
//! work-items reach. See `Variant::checked`.

mod barriers;
mod bounds;
mod proof;

use anyhow::Result;
use ferrule_binary::code::cpu::REPORT_FUNCTION;
use ferrule_binary::program::KernelInfo;

use super::{primitive, space};
use crate::llvm::{Builder, Linkage, Module, Type, Value};
use bounds::{Checker, Objects};
pub use proof::drop_proven;

/// Splitting private variables would drop the accesses that miss them, so that comes later.
const FLATTEN: &str =
    "function(mem2reg),always-inline,globaldce,function(mem2reg,sccp,simplifycfg)";

/// Inlines all into `function`, and adds the checks.
pub fn instrument(module: &Module, function: Value, info: &KernelInfo) -> Result<()> {
    module.run_passes(FLATTEN, None)?;
    let reporter = Reporter { module, kernel: &info.name };
    Checker::new(&reporter, function, info, Objects::Private).check_all();
    // Now pointers that were kept in structs show where they come from.
    function.run_passes("sroa", None)?;
    Checker::new(&reporter, function, info, Objects::Shared).check_all();
    function.run_passes("unreachableblockelim,loop-simplify,lcssa", None)?;
    barriers::check_all(&reporter, function);
    Ok(())
}

struct Reporter<'a> {
    module: &'a Module,
    kernel: &'a str,
}

impl Reporter<'_> {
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
