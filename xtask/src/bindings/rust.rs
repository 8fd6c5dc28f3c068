//! Writes a header's declarations as Rust.

use std::collections::HashSet;
use std::fmt::Write;

use anyhow::{Context, Result};

use super::header::{Item, Section};

/// The types of `cl_platform.h` and of C that the headers build on.
const BASIC_TYPES: &[(&str, &str)] = &[
    ("char", "u8"),
    ("void", "std::ffi::c_void"),
    ("size_t", "usize"),
    ("intptr_t", "isize"),
    ("cl_int", "i32"),
    ("cl_uint", "u32"),
    ("cl_ulong", "u64"),
];

/// The types of the groups whose comment does not begin with a type that exists.
const GROUP_TYPES: &[(&str, &str)] = &[
    ("error codes", "i32"),
    ("command execution status", "i32"),
    ("size constants", "usize"),
    ("cl_mem_alloc_info_intel", "cl_mem_info_intel"),
    ("cl_semaphore_type", "cl_semaphore_type_khr"),
    (
        "cl_unified_shared_memory_capabilities_intel - bitfield",
        "cl_device_unified_shared_memory_capabilities_intel",
    ),
];

#[derive(Default)]
pub struct Writer {
    /// A name may be used before its declaration.
    known: HashSet<String>,
    /// Extensions repeat each other and the core.
    written: HashSet<String>,
}

impl Writer {
    pub fn module(&mut self, imports: &str, sections: &[Section]) -> Result<String> {
        let items = sections.iter().flat_map(|section| &section.items);
        self.known.extend(items.map(|item| item.name().to_owned()));
        let mut text = imports.to_owned();
        for section in sections {
            let mut body = String::new();
            for item in &section.items {
                self.item(item, &mut body).with_context(|| format!("cannot translate {item:?}"))?;
            }
            if !section.name.is_empty() && !body.is_empty() {
                writeln!(
                    text,
                    "\n// {}{}",
                    section.name,
                    if section.is_beta { " (beta)" } else { "" }
                )?;
            }
            text += &body;
        }
        Ok(text)
    }

    fn item(&mut self, item: &Item, text: &mut String) -> Result<()> {
        let name = item.name();
        if !self.written.insert(name.to_owned()) {
            return Ok(());
        }
        match item {
            Item::Handle { .. } => {
                writeln!(text, "#[repr(C)] pub struct _{name}([u8; 0]);")?;
                writeln!(text, "pub type {name} = *mut _{name};")?;
            }
            Item::Alias { ty, .. } => writeln!(text, "pub type {name} = {};", self.ty(ty)?)?,
            Item::Struct { fields, .. } => {
                let has_array = fields.iter().any(|field| field.ends_with(']'));
                let default = if has_array { "" } else { "Default," };
                writeln!(text, "#[derive(Clone, Copy, Debug, {default} Eq, Hash, PartialEq)]")?;
                writeln!(text, "#[repr(C)] pub struct {name} {{")?;
                for field in fields {
                    writeln!(text, "pub {},", self.field(field)?)?;
                }
                writeln!(text, "}}")?;
            }
            Item::Constant { group, value, .. } => {
                writeln!(
                    text,
                    "pub const {name}: {} = {};",
                    self.constant_type(name, group)?,
                    expression(value)
                )?;
            }
        }
        Ok(())
    }

    fn ty<'a>(&self, name: &'a str) -> Result<&'a str> {
        let basic = BASIC_TYPES.iter().find(|basic| basic.0 == name).map(|basic| basic.1);
        let declared = self.known.contains(name).then_some(name);
        basic.or(declared).with_context(|| format!("the type '{name}' is unknown"))
    }

    fn constant_type<'a>(&self, name: &str, group: &'a str) -> Result<&'a str> {
        match GROUP_TYPES.iter().find(|known| known.0.eq_ignore_ascii_case(group)) {
            Some(known) => Ok(known.1),
            None if group.is_empty() && name.contains("_SIZE") => Ok("usize"),
            None if group.is_empty() => Ok("u32"),
            None => self.ty(group.split(' ').next().unwrap_or(group)),
        }
    }

    fn field(&self, declaration: &str) -> Result<String> {
        let (declaration, length) = match declaration.split_once('[') {
            Some((before, length)) => (before, length.strip_suffix(']')),
            None => (declaration, None),
        };
        let words: Vec<_> = declaration.split([' ', '*']).filter(|word| !word.is_empty()).collect();
        let &[ty, name] = words.last_chunk().context("a field has no name")?;
        let pointer = match (declaration.contains('*'), words[0] == "const") {
            (false, _) => "",
            (true, true) => "*const ",
            (true, false) => "*mut ",
        };
        let ty = format!("{pointer}{}", self.ty(ty)?);
        Ok(match length {
            Some(length) => format!("{name}: [{ty}; {length}]"),
            None => format!("{name}: {ty}"),
        })
    }
}

/// Drops a C constant's casts, which the Rust type makes needless, and its outer parentheses.
fn expression(value: &str) -> String {
    let mut text = value.to_owned();
    while let Some(start) = text.find("(cl_") {
        let length = text[start..].find(')').map_or(0, |end| end + 1);
        text.replace_range(start..start + length.max(1), "");
    }
    let inner = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    // Not those of `(a) | (b)`.
    match inner.filter(|inner| inner.find('(') <= inner.find(')')).unwrap_or(&text) {
        "0 - 1" => "!0".into(),
        text => text.into(),
    }
}

pub fn slots(names: &[&str]) -> String {
    let count = names.len();
    format!(
        "/// The order of `cl_icd_dispatch`, which the loaders and every driver share.\n\
         pub const SLOTS: [&str; {count}] = {names:?};\n"
    )
}
