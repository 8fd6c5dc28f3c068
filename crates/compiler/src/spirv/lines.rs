//! Source lines and the names of variables, from `OpLine` and from the two common sets of debug instructions.
//! They change no result, so whatever is wrong with them is left out.

use std::cell::RefCell;

use rspirv::spirv::Op;
use rustc_hash::FxHashMap;

use super::Reader;
use super::instruction::{Id, Instruction, string};
use super::types::Shape;
use crate::llvm::{DebugBuilder, Declaration, Location, Module, Node, Opcode, Value};

// These have the same numbers in `OpenCL.DebugInfo.100` and `NonSemantic.Shader.DebugInfo`.
const LOCAL_VARIABLE: u32 = 26;
const DECLARE: u32 = 28;
const SOURCE: u32 = 35;
const LINE: u32 = 103;
const NO_LINE: u32 = 104;

#[derive(Clone, Copy)]
struct Line {
    /// An `OpString`.
    file: Id,
    number: u32,
}

pub struct Lines {
    debug: DebugBuilder,
    strings: FxHashMap<Id, String>,
    /// From which word on each line holds; ascending.
    changes: Vec<(usize, Option<Line>)>,
    /// The string that names a variable.
    names: FxHashMap<Id, Id>,
    /// The current function, by the files that it has code from.
    scopes: RefCell<Vec<(Id, Node)>>,
}

impl Lines {
    /// `None` if the module has no lines.
    pub fn collect(module: &Module, instructions: &[Instruction]) -> Option<Self> {
        let (mut strings, mut changes, mut names) =
            (FxHashMap::default(), Vec::new(), FxHashMap::default());
        // A constant's value, or the string that a debug instruction starts with.
        let (mut sets, mut meanings) = (Vec::new(), FxHashMap::default());
        for &Instruction { op, id, operands, position, .. } in instructions {
            let meaning = |id: &Id| meanings.get(id).copied();
            match (op, operands) {
                (Op::String, _) => strings.extend(string(operands).map(|text| (id, text.0))),
                (Op::ExtInstImport, _) => {
                    sets.extend(
                        string(operands).is_ok_and(|it| it.0.contains(".DebugInfo.")).then_some(id),
                    );
                }
                (Op::Line, &[file, number, ..]) => {
                    changes.push((position, Some(Line { file, number })))
                }
                (Op::NoLine | Op::FunctionEnd, _) => changes.push((position, None)),
                (Op::Constant, &[value]) => _ = meanings.insert(id, value),
                (Op::ExtInst, [set, rest @ ..]) if sets.contains(set) => match *rest {
                    [SOURCE | LOCAL_VARIABLE, text, ..] => _ = meanings.insert(id, text),
                    [DECLARE, described, variable, ..] => {
                        names.extend(meaning(&described).map(|it| (variable, it)))
                    }
                    [LINE, source, number, ..] => {
                        // DPC++ names the string itself.
                        let line = meaning(&source).or(Some(source)).zip(meaning(&number));
                        changes.push((position, line.map(|(file, number)| Line { file, number })));
                    }
                    [NO_LINE] => changes.push((position, None)),
                    _ => {}
                },
                _ => {}
            }
        }
        let first = changes.iter().find_map(|change| change.1)?;
        let lines = Self {
            debug: DebugBuilder::new(module),
            strings,
            changes,
            names,
            scopes: RefCell::default(),
        };
        lines.debug.start_unit(lines.file(first));
        Some(lines)
    }

    fn file(&self, line: Line) -> Node {
        self.debug.file(self.strings.get(&line.file).map_or("", String::as_str))
    }

    fn at(&self, instruction: &Instruction) -> Option<Line> {
        let index = self.changes.partition_point(|change| change.0 < instruction.position);
        self.changes[index.checked_sub(1)?].1
    }

    pub fn start_function(&self, function: Value, name: &str, body: &[Instruction]) {
        let first = body.iter().find_map(|it| self.at(it));
        let scope = |line: Line| {
            (line.file, self.debug.function(function, name, self.file(line), line.number))
        };
        self.scopes.replace(first.map(scope).into_iter().collect());
    }

    /// In a function with lines, every call needs one.
    pub fn location(&self, instruction: &Instruction) -> Option<Location> {
        const MAX_FILES: usize = 64;
        let mut scopes = self.scopes.borrow_mut();
        let function = scopes.first()?.1;
        let Some(line) = self.at(instruction) else {
            return Some(Location::new(0, 0, function, None));
        };
        let scope =
            scopes.iter().find(|scope| scope.0 == line.file).map(|scope| scope.1).unwrap_or_else(
                || {
                    let part = self.debug.part_in(function, self.file(line));
                    scopes.truncate(MAX_FILES);
                    scopes.push((line.file, part));
                    part
                },
            );
        Some(Location::new(line.number, 0, scope, None))
    }
}

impl Reader<'_> {
    /// Describes the named variables of the function that has just been read.
    pub(super) fn describe_variables(&self, function: Value, body: &[Instruction]) {
        let Some(lines) = &self.lines else { return };
        let Some(scope) = lines.scopes.borrow().first().map(|scope| scope.1) else { return };
        for instruction in body.iter().filter(|it| it.op == Op::Variable) {
            let declared =
                lines.names.get(&instruction.id).and_then(|name| lines.strings.get(name));
            let name = declared.map_or(self.notes.name(instruction.id), String::as_str);
            let address = self.body.values[&instruction.id].value;
            if name.is_empty() || !address.is(Opcode::LLVMAlloca) {
                continue;
            }
            let ty = match self.types.pointee(instruction.ty).and_then(|it| self.types.shape(it)) {
                Ok(Shape::Pointer(target)) => {
                    lines.debug.pointer_type(self.types.sized(target).ok())
                }
                _ => lines.debug.plain_type(address.allocated_type(), 0),
            };
            // Clang copies each argument to a variable of this name.
            let variable = lines.debug.variable(scope, name.trim_end_matches(".addr"), ty);
            let declaration =
                Declaration { address, variable, location: Location::new(0, 0, scope, None) };
            lines.debug.declare(&declaration, &[], function.entry().terminator());
        }
    }
}
