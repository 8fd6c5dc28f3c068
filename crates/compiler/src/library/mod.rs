//! The built-in library, whose sources are under `builtins/`.
//!
//! The build keeps it as optimised IR text, one piece for each function. Linking joins the pieces
//! that a module needs, so the pass `link-builtins` costs one parse and one link of just those.

mod archive;
pub mod mangling;
mod overload;
pub mod primitive;
pub mod printf;
pub mod space;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use anyhow::{Context as _, Result};
use rustc_hash::FxHashSet;

use crate::llvm::{Module, Type};
use overload::Overload;

/// The one metadata node that the archive's text may name.
const KEEP_LOOP: &str = "!0 = distinct !{!0, !{!\"llvm.loop.unroll.disable\"}}\n";

/// Which form of the library a back end takes, where a built-in has several.
#[derive(Clone, Copy, PartialEq)]
pub enum Flavour {
    Cpu,
    /// Uses NVVM's intrinsics, and algorithms that suit warps.
    Nvptx,
}

impl Flavour {
    /// The primitive by which the library tells the flavours apart, and its value.
    pub fn selector(self) -> (&'static str, i64) {
        ("__ferrule_is_gpu", (self == Self::Nvptx).into())
    }
}

/// Whether [`link`] can define the function of this mangled name.
pub fn provides(name: &str) -> bool {
    definition(name).is_some_and(|text| text.starts_with("define"))
}

/// Like [`provides`], for a caller that did not get the function's declaration from clang.
pub fn provides_as(name: &str, signature: Type) -> bool {
    let Some(text) = definition(name).filter(|text| text.starts_with("define")) else {
        return false;
    };
    let Some((_, parameters)) = text.split_once(&format!(" {:?} @{name}(", signature.result()))
    else {
        return false;
    };
    // A mangled name has said what its parameters are.
    name.starts_with("_Z") || {
        let header = parameters.lines().next().unwrap_or_default();
        let offered: Vec<_> = header.split_inclusive('%').filter(|it| it.ends_with('%')).collect();
        let fits = |(offered, wanted): (&&str, &Type)| {
            let (offered, wanted) =
                (offered.split_once(", ").map_or(*offered, |it| it.1), format!("{wanted:?} "));
            offered.strip_prefix(&wanted).is_some_and(|rest| !rest.starts_with("addrspace"))
        };
        let wanted = signature.params();
        offered.len() == wanted.len() && offered.iter().zip(&wanted).all(fits)
    }
}

/// Defines each built-in that `module` calls, as `linkonce_odr`, and all that those need. The
/// primitives of `builtins/primitives.h` stay declarations.
pub fn link(module: &Module) -> Result<()> {
    let wanted =
        module.functions().filter(|function| function.is_declaration() && function.is_used());
    let text = join(wanted.map(|function| function.name()).filter(|name| provides(name)).collect());
    if text == KEEP_LOOP {
        return Ok(());
    }
    let library = Module::from_text(&text).context("in the built-in library")?;
    library.copy_layout(module);
    module.link(library)
}

/// A module that exports `roots`. The rest is internal, so a program's own functions replace none.
fn join(roots: Vec<String>) -> String {
    let root_count = roots.len();
    let mut seen: FxHashSet<_> = roots.iter().cloned().collect();
    let mut names = roots;
    let mut module = KEEP_LOOP.to_owned();
    let mut next = 0;
    while let Some(name) = names.get(next) {
        let declaration = || archive::find(name).map(|symbol| symbol.text.into());
        let text = definition(name).or_else(declaration).unwrap_or_default();
        match text.strip_prefix("define") {
            Some(rest) if next < root_count => module.extend(["define linkonce_odr", rest]),
            Some(rest) => module.extend(["define internal", rest]),
            None => module.push_str(&text),
        }
        for reference in archive::references(&text) {
            if !seen.contains(reference) {
                seen.insert(reference.to_owned());
                names.push(reference.to_owned());
            }
        }
        next += 1;
    }
    module
}

fn definition(name: &str) -> Option<Cow<'static, str>> {
    match archive::find(name) {
        Some(symbol) if !symbol.text.starts_with("declare") => Some(symbol.text.into()),
        _ => Overload::resolve(name).map(|overload| overload.text().into()),
    }
}
