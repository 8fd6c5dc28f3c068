//! Emits the calls that report faults, and numbers the places that they name.

use std::hash::Hash;

use ferrule_binary::check::{Fault, REPORT_FUNCTION, Site};
use rustc_hash::FxHashMap;

use crate::library::primitive;
use crate::llvm::{Builder, Module, Type, Value};
use crate::lower::ids::declare_global_id;

/// Gives equal items one index.
pub struct Numbering<T>(FxHashMap<T, u32>);

impl<T: Eq + Hash> Numbering<T> {
    pub fn new() -> Self {
        Self(FxHashMap::default())
    }

    pub fn index_of(&mut self, item: T) -> u32 {
        let next = self.0.len() as u32;
        *self.0.entry(item).or_insert(next)
    }

    pub fn into_list(self) -> Vec<T> {
        let mut items: Vec<_> = self.0.into_iter().collect();
        items.sort_unstable_by_key(|item| item.1);
        items.into_iter().map(|item| item.0).collect()
    }
}

/// As [`Site::place`] has it.
pub fn place(instruction: Value) -> String {
    match instruction.source_line() {
        Some((file, line)) if file.is_empty() || file.starts_with('<') => format!("line {line}"),
        Some((file, line)) => format!("{file}:{line}"),
        None => String::new(),
    }
}

pub struct Reporter<'a> {
    pub module: &'a Module,
    sites: Numbering<Site>,
}

impl<'a> Reporter<'a> {
    pub fn new(module: &'a Module) -> Self {
        Self { module, sites: Numbering::new() }
    }

    pub fn into_sites(self) -> Vec<Site> {
        self.sites.into_list()
    }

    /// Emits a call to a `ReportFn` about `instruction`, with up to four numbers of 64 bits.
    pub fn report(
        &mut self,
        builder: &Builder,
        instruction: Value,
        fault: Fault,
        numbers: &[Value],
    ) {
        let mut args =
            vec![Value::i32(self.sites.index_of(Site { place: place(instruction), fault }))];
        args.extend(numbers);
        args.resize(5, Value::i64(0));
        args.extend(
            primitive::GLOBAL_ID.map(|it| builder.call(declare_global_id(self.module, it), &[])),
        );
        let function = declare_for(self.module, REPORT_FUNCTION, Type::void(), &args);
        mark_as_report(function);
        builder.call(function, &args);
    }
}

/// Were it known to return, LLVM would drop a report that undefined behaviour follows.
pub fn mark_as_report(function: Value) {
    function.add_attribute("cold");
    function.mark_self_contained();
    function.remove_attribute("willreturn");
}

/// Declares the function that takes these arguments.
pub fn declare_for(module: &Module, name: &str, result: Type, args: &[Value]) -> Value {
    let params: Vec<_> = args.iter().map(|arg| arg.ty()).collect();
    module.declare(name, Type::function(result, &params))
}
