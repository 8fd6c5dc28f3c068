//! Reads the declarations of a Khronos header.
//!
//! Those headers are regular enough to be read line by line. A C parser would lose what is needed
//! most: only the comment above a group of macros says which type they have.

/// The core API, or one extension.
#[derive(Debug, Default)]
pub struct Section<'a> {
    /// Empty for what comes before the first extension.
    pub name: &'a str,
    /// Whether the extension is provisional, so that its numbers may still change.
    pub is_beta: bool,
    pub items: Vec<Item<'a>>,
}

#[derive(Debug)]
pub enum Item<'a> {
    /// A pointer to a struct that is never defined.
    Handle {
        name: &'a str,
    },
    Alias {
        name: &'a str,
        ty: &'a str,
    },
    /// The fields are C declarations.
    Struct {
        name: &'a str,
        fields: Vec<&'a str>,
    },
    /// `group` is the comment above it, and `value` a C expression.
    Constant {
        name: &'a str,
        group: &'a str,
        value: &'a str,
    },
}

impl Item<'_> {
    pub fn name(&self) -> &str {
        let (Self::Handle { name }
        | Self::Alias { name, .. }
        | Self::Struct { name, .. }
        | Self::Constant { name, .. }) = self;
        name
    }
}

pub fn sections(header: &str) -> Vec<Section<'_>> {
    let mut sections = vec![Section::default()];
    let (mut lines, mut group) = (header.lines(), "");
    while let Some(line) = lines.next() {
        if let Some(title) = line.strip_prefix("* ").filter(|title| title.starts_with("cl_")) {
            let name = title.split(' ').next().unwrap_or(title);
            sections.push(Section { name, is_beta: title.contains("(beta)"), items: Vec::new() });
            group = "";
            continue;
        }
        if let Some(comment) = line.strip_prefix("/* ").and_then(|rest| rest.strip_suffix("*/")) {
            // Notes on reserved numbers stand in the middle of groups.
            if !comment.contains("reserved") {
                group = comment.trim();
            }
            continue;
        }
        let item = match words(line)[..] {
            ["#define", name, ..] => constant(line, name, group),
            ["typedef", "struct", _, "{"] => structure(&mut lines),
            ["typedef", "struct", .., name] => Some(Item::Handle { name }),
            ["typedef", ty, name] if line.contains(';') => Some(Item::Alias { name, ty }),
            _ => None,
        };
        sections.last_mut().expect("there is a first section").items.extend(item);
    }
    sections
}

/// The functions of `cl_icd_dispatch`, in order.
pub fn dispatch_slots(header: &str) -> Vec<&str> {
    let mut lines =
        header.lines().skip_while(|line| !line.starts_with("typedef struct _cl_icd_dispatch"));
    let fields = lines.by_ref().take_while(|line| !line.starts_with('}'));
    // The other branch of each `#ifdef` declares the same slots as `void *`.
    let declared = fields.flat_map(|line| words(line).into_iter().next()?.strip_suffix("_t"));
    declared.filter(|name| name.starts_with("cl")).collect()
}

fn without_comment(line: &str) -> &str {
    line.split("/*").next().unwrap_or(line).trim()
}

fn words(line: &str) -> Vec<&str> {
    without_comment(line).split([' ', '\t', ';']).filter(|word| !word.is_empty()).collect()
}

/// Skips the macros that are not numbers of the API: those with parameters or several lines, the
/// extension's own name and version, and the header's switches. The tag of ICD 2 has a value for each
/// size of pointer, which only a preprocessor could choose.
fn constant<'a>(line: &'a str, name: &'a str, group: &'a str) -> Option<Item<'a>> {
    let value = without_comment(line).split_once(name)?.1.trim();
    let is_number = name.starts_with("CL_")
        && !name.contains('(')
        && !name.contains("_EXTENSION_")
        && name != "CL_ICD2_TAG_KHR"
        && !value.is_empty()
        && !value.ends_with('\\');
    is_number.then_some(Item::Constant { name, group, value })
}

/// Of a union, it keeps the last member.
fn structure<'a>(lines: &mut impl Iterator<Item = &'a str>) -> Option<Item<'a>> {
    let (mut fields, mut union_start) = (Vec::new(), None);
    loop {
        match without_comment(lines.next()?) {
            "};" => _ = fields.drain(union_start.take()?..fields.len() - 1),
            line if line.starts_with('}') => {
                return Some(Item::Struct { name: words(line).pop()?, fields });
            }
            line if line.ends_with("union {") => union_start = Some(fields.len()),
            line => fields.extend(line.strip_suffix(';')),
        }
    }
}
