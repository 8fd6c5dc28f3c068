//! Prints OpenCL C.

mod expression;
mod value;

use std::fmt::{self, Debug, Display, Formatter};

use self::expression::bare;
pub use self::value::initialiser;
use super::*;

pub const KERNEL_NAME: &str = "generated";

/// Each with a word that shows the need for it.
const EXTENSIONS: [(&str, &str); 4] = [
    ("half", "cl_khr_fp16"),
    ("double", "cl_khr_fp64"),
    ("atom_", "cl_khr_int64_base_atomics"),
    ("atom_", "cl_khr_int64_extended_atomics"),
];

fn snake_case(name: impl Debug) -> String {
    let mut text = String::new();
    for letter in format!("{name:?}").chars().take_while(char::is_ascii_alphabetic) {
        if letter.is_ascii_uppercase() && !text.is_empty() {
            text.push('_');
        }
        text.push(letter.to_ascii_lowercase());
    }
    text
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Type::Void => write!(f, "void"),
            Type::Number(Number { scalar, lanes: 1 }) => {
                write!(f, "{}", format!("{scalar:?}").to_lowercase())
            }
            Type::Number(Number { scalar, lanes }) => write!(f, "{}{lanes}", Type::from(*scalar)),
            Type::Array(element, length) => write!(f, "{element}[{length}]"),
            Type::Record(record) => write!(f, "R{}", record.id),
            Type::Pointer(pointer) if pointer.is_integer => write!(f, "ulong"),
            Type::Pointer(pointer) => {
                write!(f, "{} {}*", snake_case(pointer.space), pointer.target)
            }
        }
    }
}

fn declarator(ty: &Type, name: String) -> String {
    match ty {
        Type::Array(element, length) => declarator(element, format!("{name}[{length}]")),
        _ => format!("{ty} {name}"),
    }
}

fn declaration(program: &Program, id: usize) -> String {
    let Variable { ty, space, initial, is_restrict } = &program.variables[id];
    let space = if *space == Space::Private { String::new() } else { snake_case(space) + " " };
    let name = format!("{}v{id}", if *is_restrict { "restrict " } else { "" });
    let initial = initial.as_ref().map(|bytes| format!(" = {}", initialiser(ty, bytes)));
    format!("{space}{}{}", declarator(ty, name), initial.unwrap_or_default())
}

fn assignment(statement: &Stmt) -> String {
    match statement {
        Stmt::Assign(Expr { op: Op::Packed, ty, operands }, value) => {
            format!("vstore{}({}, 0, {})", ty.number().lanes, bare(value), bare(&operands[0]))
        }
        Stmt::Assign(place, value) => format!("{} = {}", bare(place), bare(value)),
        _ => unreachable!("a loop's step holds only assignments"),
    }
}

fn statement(statement: &Stmt) -> String {
    match statement {
        Stmt::Assign(..) => assignment(statement) + ";",
        Stmt::Evaluate(value) => bare(value) + ";",
        Stmt::If(test, then, otherwise) if otherwise.is_empty() => {
            format!("if ({}) {}", bare(test), block(then))
        }
        Stmt::If(test, then, otherwise) => {
            format!("if ({}) {} else {}", bare(test), block(then), block(otherwise))
        }
        Stmt::For { test, step, body } => {
            format!("for (; {}; {}) {}", bare(test), list(step.iter().map(assignment)), block(body))
        }
        Stmt::DoWhile(body, test) => format!("do {} while ({});", block(body), bare(test)),
        Stmt::Switch(value, body) => format!("switch ({}) {}", bare(value), block(body)),
        Stmt::Case(Some(value)) => format!("case {value}:;"),
        Stmt::Case(None) => "default:;".into(),
        Stmt::Label(label) => format!("l{label}:;"),
        Stmt::Goto(label) => format!("goto l{label};"),
        Stmt::Break => "break;".into(),
        Stmt::Continue => "continue;".into(),
        Stmt::Return(None) => "return;".into(),
        Stmt::Return(Some(value)) => format!("return {};", bare(value)),
    }
}

fn braces(parts: impl Iterator<Item = String>) -> String {
    let indented = parts.map(|part| format!("    {}\n", part.replace('\n', "\n    ")));
    format!("{{\n{}}}", indented.collect::<String>())
}

fn block(statements: &Block) -> String {
    braces(statements.iter().map(statement))
}

fn function(program: &Program, id: usize) -> String {
    let function = &program.functions[id];
    let head = match id + 1 == program.functions.len() {
        true => format!("kernel void {KERNEL_NAME}"),
        false => format!("{} f{id}", function.result),
    };
    let parameters = list(function.parameters.iter().map(|&id| declaration(program, id)));
    let locals = program.locals(function).into_iter().map(|id| declaration(program, id) + ";");
    format!("{head}({parameters}) {}\n", braces(locals.chain(function.body.iter().map(statement))))
}

fn record(record: &Record) -> String {
    let field =
        |(index, (_, ty)): (usize, &(usize, Type))| declarator(ty, format!("m{index}")) + "; ";
    let fields: String = record.fields.iter().enumerate().map(field).collect();
    let keyword = if record.is_union { "union" } else { "struct" };
    format!("typedef {keyword} {{ {fields}}} R{};\n", record.id)
}

/// Leaves out what the kernel does not use.
pub fn source(program: &Program) -> String {
    let (mut text, mut needed) = (String::new(), vec![program.functions.len() - 1]);
    let mut variables = Vec::new();
    for (id, definition) in program.functions.iter().enumerate().rev() {
        if needed.contains(&id) {
            needed.extend(definition.callees());
            variables.extend(definition.variables());
            text.insert_str(0, &function(program, id));
        }
    }
    for (id, variable) in program.variables.iter().enumerate() {
        if variable.space == Space::Constant && variables.contains(&id) {
            text.insert_str(0, &(declaration(program, id) + ";\n"));
        }
    }
    for definition in program.records.iter().rev() {
        if text.contains(&format!("R{}", definition.id)) {
            text.insert_str(0, &record(definition));
        }
    }
    let extensions = EXTENSIONS.iter().filter(|(word, _)| text.contains(word));
    let pragmas: String =
        extensions.map(|(_, name)| format!("#pragma OPENCL EXTENSION {name} : enable\n")).collect();
    format!("{pragmas}#pragma OPENCL FP_CONTRACT OFF\n{text}")
}
