//! Splits the IR that clang prints into symbols that can be joined in any combination.
//!
//! A symbol's text refers to nothing outside itself but other symbols (`@name`) and the node `!0`,
//! which forbids unrolling a loop: types, attributes and branch weights are written in place, and
//! other metadata is dropped. Functions have no linkage, which linking decides.

use std::collections::HashMap;

/// Words that cost parsing time and tell the optimiser nothing once a function is inlined.
const NOISE: [&str; 4] = [" dso_local", " local_unnamed_addr", " noundef", " captures(none)"];

/// The name and text of each function and variable in `ir`. Static ones get `unit` as a suffix.
pub fn split(ir: &str, unit: &str) -> Vec<(String, String)> {
    let tables = Tables::read(ir, unit);
    let mut symbols = Vec::new();
    let mut lines = ir.lines();
    while let Some(line) = lines.next() {
        let text = if line.starts_with("define ") {
            let mut text = tables.rewrite(&line.replacen("define internal", "define", 1), true);
            if is_arithmetic(unit) {
                text = text.replace("{\n", "\"arithmetic\" {\n");
            }
            for line in lines.by_ref().take_while(|&line| line != "}") {
                if !line.contains("@llvm.experimental.noalias.scope.decl") {
                    text += &tables.rewrite(line, false);
                }
            }
            text + "}\n"
        } else if line.starts_with("declare ") && !line.contains("@llvm.") {
            tables.rewrite(line, true)
        } else if line.starts_with('@') && !line.contains(" = external ") {
            let line = escape_strings(line);
            let linkage = if is_static(&line) { " = " } else { " = internal " };
            tables.rewrite(&line.replacen(" = ", linkage, 1), false)
        } else {
            continue;
        };
        symbols.push((symbol_name(&text)[1..].to_owned(), text));
    }
    symbols
}

/// Whether a unit's functions treat all NaNs alike; see `lower::nan`. Those that copy bits are basic.
fn is_arithmetic(unit: &str) -> bool {
    unit.starts_with("math.") && unit != "math.basic"
}

struct Tables<'a> {
    /// What to write for each static symbol and named type.
    names: HashMap<&'a str, String>,
    attributes: HashMap<&'a str, String>,
    metadata: HashMap<&'a str, &'a str>,
}

impl<'a> Tables<'a> {
    fn read(ir: &'a str, unit: &str) -> Self {
        let (mut names, mut attributes, mut metadata) =
            <(HashMap<_, _>, HashMap<_, _>, HashMap<_, _>)>::default();
        for line in ir.lines().filter(|line| !line.starts_with(' ')) {
            let (name, value) = line.split_once(" = ").unwrap_or_default();
            if is_static(line) {
                names.insert(symbol_name(line), format!("{}.{unit}", symbol_name(line)));
            } else if let Some(body) = value.strip_prefix("type ") {
                names.insert(name, body.to_owned());
            } else if let Some(group) = name.strip_prefix("attributes ") {
                // Attributes in quotes come last, and only describe the command line.
                let words = value.split(['{', '"', '}']).nth(1).unwrap_or_default();
                attributes.insert(group, words.trim().to_owned());
            } else if name.starts_with('!') {
                metadata.insert(name, value);
            }
        }
        Self { names, attributes, metadata }
    }

    fn rewrite(&self, line: &str, is_header: bool) -> String {
        let line = line.split(';').next().unwrap_or_default().trim();
        let (code, attachments) = line.split_once(", !").unwrap_or((line, ""));
        let mut text = String::new();
        self.expand(code, is_header, &mut text);
        for noise in NOISE {
            text = text.replace(noise, "");
        }
        for attachment in attachments.split(", !") {
            match attachment.split_once(' ') {
                Some(("prof", node)) => text += &format!(", !prof {}", self.metadata[node]),
                Some(("llvm.loop", node)) if self.forbids_unrolling(node) => {
                    text += ", !llvm.loop !0";
                }
                _ => {}
            }
        }
        if text.is_empty() { text } else { text + "\n" }
    }

    fn expand(&self, mut code: &str, is_header: bool, text: &mut String) {
        while let Some(start) = code.find(['@', '%', '#']) {
            let token = token(&code[start..]);
            text.push_str(&code[..start]);
            code = &code[start + token.len()..];
            match (self.attributes.get(token), self.names.get(token)) {
                (Some(attributes), _) if is_header => text.push_str(attributes),
                (Some(_), _) => {}
                (_, Some(name)) => self.expand(name, false, text),
                _ => text.push_str(token),
            }
        }
        text.push_str(code);
    }

    fn forbids_unrolling(&self, node: &str) -> bool {
        let mut operands = self.metadata[node].split(['{', ',', ' ', '}']);
        operands.any(|node| self.metadata.get(node).is_some_and(|n| n.contains("unroll.disable")))
    }
}

fn is_static(line: &str) -> bool {
    line.starts_with("define internal ")
        || line.starts_with('@') && matches!(line.split(' ').nth(2), Some("internal" | "private"))
}

/// The first `@name` in `text`.
fn symbol_name(text: &str) -> &str {
    token(&text[text.find('@').expect("a symbol has a name")..])
}

/// The sigil that starts `text`, with the name after it.
fn token(text: &str) -> &str {
    let ends_name = |c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '.';
    &text[..text[1..].find(ends_name).map_or(text.len(), |length| length + 1)]
}

/// Escapes the bytes of string constants that would look like syntax.
fn escape_strings(line: &str) -> String {
    let mut in_string = false;
    let mut text = String::new();
    for c in line.chars() {
        in_string ^= c == '"';
        if in_string && "@%#!; ".contains(c) {
            text += &format!("\\{:02X}", c as u8);
        } else {
            text.push(c);
        }
    }
    text
}
