//! What each kernel reaches, and whether all of that can run.
//!
//! Each function is scanned once. A kernel then walks the summaries, so the cost is the size of the
//! module plus, for each kernel, the size of its call graph.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::library;
use crate::llvm::{Layout, Module, Opcode, Value};
use crate::spir;

/// What one function does itself.
#[derive(Default)]
struct Summary {
    callees: Vec<Value>,
    variables: Vec<Value>,
    frame_bytes: u64,
    has_assembly: bool,
}

/// What a kernel does, with all that it calls.
#[derive(Default)]
pub struct Usage {
    pub local_bytes: u64,
    /// Along the deepest chain of calls.
    pub private_bytes: u64,
    pub printf: bool,
    pub assembly: bool,
    pub enqueues: bool,
}

pub struct Survey {
    layout: Layout,
    summaries: FxHashMap<Value, Summary>,
    /// Why the program cannot run, in the order of discovery.
    pub errors: Vec<String>,
    checked_variables: FxHashSet<Value>,
}

impl Survey {
    pub fn new(module: &Module) -> Self {
        let (summaries, errors, checked_variables) = Default::default();
        Self { layout: module.layout(), summaries, errors, checked_variables }
    }

    /// Whether a kernel surveyed so far reaches this function.
    pub fn reached(&self, function: Value) -> bool {
        self.summaries.contains_key(&function)
    }

    pub fn usage(&mut self, kernel: Value) -> Usage {
        let mut usage = Usage::default();
        let mut variables = FxHashSet::default();
        // A function's entry is `None` while it is on the path, then its deepest need.
        let mut depths = FxHashMap::from_iter([(kernel, None)]);
        let mut path = vec![(kernel, 0)];
        self.summarise(kernel);
        while let Some((function, next)) = path.pop() {
            let summary = &self.summaries[&function];
            let Some(&callee) = summary.callees.get(next) else {
                let deepest = summary.callees.iter().filter_map(|callee| depths[callee]).max();
                let need = summary.frame_bytes.saturating_add(deepest.unwrap_or(0));
                depths.insert(function, Some(need));
                variables.extend(&summary.variables);
                usage.assembly |= summary.has_assembly;
                if function.is_declaration() {
                    usage.printf |= function.name() == "printf";
                    usage.enqueues |= super::blocks::needs_host(&function.name());
                }
                continue;
            };
            path.push((function, next + 1));
            match depths.get(&callee) {
                Some(Some(_)) => {}
                Some(None) => self.report(callee, "calls itself; OpenCL has no recursion"),
                None => {
                    self.summarise(callee);
                    depths.insert(callee, None);
                    path.push((callee, 0));
                }
            }
        }
        usage.private_bytes = depths[&kernel].unwrap_or(0);
        let locals =
            variables.into_iter().filter(|v: &Value| v.ty().address_space() == spir::LOCAL);
        usage.local_bytes =
            locals.map(|local| self.padded_size(local)).fold(0, u64::saturating_add);
        usage
    }

    fn padded_size(&self, variable: Value) -> u64 {
        self.layout.size(variable.value_type()).next_multiple_of(variable.align().max(1).into())
    }

    fn summarise(&mut self, function: Value) {
        if self.reached(function) {
            return;
        }
        if function.is_declaration() {
            let name = function.name();
            if name != "printf" && !library::provides(&name) {
                self.report(function, "is used but never defined");
            }
        }
        let mut summary = Summary::default();
        let mut seen = FxHashSet::default();
        for instruction in function.blocks().flat_map(|block| block.instructions()) {
            match instruction.opcode() {
                Some(Opcode::LLVMAlloca) => {
                    let count = instruction.operand(0).as_uint().unwrap_or_else(|| {
                        self.report(function, "has an array whose size is not constant");
                        0
                    });
                    let bytes =
                        self.layout.size(instruction.allocated_type()).saturating_mul(count);
                    summary.frame_bytes = summary.frame_bytes.saturating_add(bytes);
                }
                Some(Opcode::LLVMCall) => {
                    let callee = self.check_call(function, instruction, &mut summary);
                    summary.callees.extend(callee.filter(|&callee| seen.insert(callee)));
                }
                Some(Opcode::LLVMIndirectBr | Opcode::LLVMCallBr | Opcode::LLVMVAArg) => {
                    self.report(function, "uses a computed goto or variable arguments");
                }
                _ => {}
            }
            for operand in instruction.operands() {
                find_variables(operand, &mut seen, &mut summary.variables);
            }
        }
        self.check_variables(summary.variables.clone());
        self.summaries.insert(function, summary);
    }

    /// Returns the function that a call needs a body for.
    fn check_call(&mut self, caller: Value, call: Value, summary: &mut Summary) -> Option<Value> {
        let Some(callee) = call.callee() else {
            match call.assembly() {
                Some(text) => summary.has_assembly |= !text.trim().is_empty(),
                None => self.report(caller, "makes a call through a pointer"),
            }
            return None;
        };
        if !call.matches_callee(callee) {
            self.report(callee, "is declared with different types");
        }
        // A SPIR-V module that imports a kernel cannot know that it is one.
        call.set_calling_convention(callee.calling_convention());
        (!callee.is_intrinsic()).then_some(callee)
    }

    fn check_variables(&mut self, mut pending: Vec<Value>) {
        let mut seen = FxHashSet::default();
        while let Some(variable) = pending.pop() {
            if self.checked_variables.insert(variable) {
                match variable.initializer() {
                    Some(initializer) => find_variables(initializer, &mut seen, &mut pending),
                    None => self.report(variable, "is used but never defined"),
                }
            }
        }
    }

    fn report(&mut self, culprit: Value, problem: &str) {
        let kind = if culprit.is_function() { "function" } else { "variable" };
        let error = format!("{kind} '{}' {problem}", source_name(&culprit.name()));
        if self.errors.len() < 100 && !self.errors.contains(&error) {
            self.errors.push(error);
        }
    }
}

/// Adds the variables that a constant mentions to `found`, skipping the parts that are in `seen`.
pub fn find_variables(value: Value, seen: &mut FxHashSet<Value>, found: &mut Vec<Value>) {
    if value.is_variable() {
        found.extend(seen.insert(value).then_some(value));
    } else if value.is_composite() && seen.insert(value) {
        value.operands().for_each(|part| find_variables(part, seen, found));
    }
}

/// A symbol as the source spells it, followed by its mangled form if it has one.
fn source_name(symbol: &str) -> String {
    let symbol = symbol.strip_prefix(spir::KERNEL_BODY_PREFIX).unwrap_or(symbol);
    match library::mangling::demangle(symbol) {
        Some(signature) if signature.name != symbol => format!("{} ({symbol})", signature.name),
        _ => symbol.into(),
    }
}
