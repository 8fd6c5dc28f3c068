//! `convert-address-spaces`: goes from `spir64`'s address spaces to those of NVPTX.
//!
//! ```text
//! ptr addrspace(4)    =>    ptr                 generic pointers join private ones
//! ptr addrspace(2)    =>    ptr addrspace(1)    `constant` memory is global memory
//! ```
//!
//! Types cannot change in place, so the module is printed, edited as text and parsed again.
//!
//! Needs: no handle into the old module to be used afterwards. Linear in the module.

use anyhow::Result;

use crate::llvm::Module;

const RENAMED: [(&str, &str); 3] =
    [(" addrspace(4)", ""), (" addrspace(2)", " addrspace(1)"), (" spir_func ", " ")];

pub fn convert(module: &Module) -> Result<Module> {
    Module::from_text(&convert_text(&module.to_string()))
}

pub fn convert_text(text: &str) -> String {
    // No string holds a quote, so every other piece is a string.
    let pieces: Vec<String> = (text.split('"').enumerate())
        .map(|(index, piece)| match index % 2 {
            0 => RENAMED.iter().fold(piece.replace("addrspacecast", "\0"), |piece, (from, to)| {
                piece.replace(from, to)
            }),
            _ => piece.to_owned(),
        })
        .collect();
    let text = pieces.join("\"").replace("syncscope(\"workgroup\")", "syncscope(\"block\")");

    // A cast within one space must be a bitcast.
    let mut converted = String::with_capacity(text.len());
    let mut rest = text.as_str();
    while let Some((before, cast)) = rest.split_once('\0') {
        let operands = cast.trim_start_matches([' ', '(']);
        let is_within_space = space_of(operands) == space_of(target_type(operands));
        converted += before;
        converted += if is_within_space { "bitcast" } else { "addrspacecast" };
        rest = cast;
    }
    converted + rest
}

/// What follows the first ` to ` outside parentheses and strings.
fn target_type(operands: &str) -> &str {
    let (mut depth, mut in_string) = (0, false);
    for (index, character) in operands.char_indices() {
        match character {
            '"' => in_string = !in_string,
            _ if in_string => {}
            '(' => depth += 1,
            ')' => depth -= 1,
            ' ' if depth == 0 && operands[index..].starts_with(" to ") => {
                return &operands[index + 4..];
            }
            _ => {}
        }
    }
    ""
}

/// The address space of the pointer type, or vector of pointers, with which `text` starts.
fn space_of(text: &str) -> Option<char> {
    text.split_once("ptr")?.1.strip_prefix(" addrspace(")?.chars().next()
}
