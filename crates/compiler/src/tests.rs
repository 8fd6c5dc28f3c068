//! Rules for the compiler's structure.

use std::fs;
use std::path::{Path, PathBuf};

use ferrule_binary::code::Target;
use ferrule_binary::explain::PassOptions;
use ferrule_binary::isa::Isa;

/// Each folder, and the modules that its code may not name.
const LAYERS: [(&str, &[&str]); 7] = [
    ("llvm", &["library", "analysis", "suspend", "lower", "cpu", "nvptx"]),
    ("library", &["analysis", "suspend", "lower", "cpu", "nvptx"]),
    ("analysis", &["suspend", "lower", "cpu", "nvptx"]),
    ("suspend", &["cpu", "nvptx"]),
    ("lower", &["cpu", "nvptx"]),
    ("cpu", &["nvptx"]),
    ("nvptx", &["cpu"]),
];

/// The files under a folder, at any depth.
fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

/// The words in each path that starts at the crate's root or at a parent, with those of its lists.
fn named_modules(source: &str) -> Vec<&str> {
    let is_word = |it: char| it.is_alphanumeric() || it == '_';
    let paths = ["crate::", "super::"].into_iter().flat_map(|root| source.split(root).skip(1));
    let paths = paths.filter_map(|rest| match rest.starts_with('{') {
        true => rest.split(';').next(),
        false => rest.split(|it| !is_word(it)).next(),
    });
    paths.flat_map(|path| path.split(move |it| !is_word(it))).collect()
}

#[test]
fn no_layer_imports_one_above_it() {
    assert!(named_modules("use crate::{a::b,\n c}; x(super::d::e)").ends_with(&["c", "", "d"]));
    for (folder, forbidden) in LAYERS {
        for file in files_under(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(folder)) {
            let source = fs::read_to_string(&file).unwrap();
            let found = named_modules(&source).into_iter().find(|name| forbidden.contains(name));
            assert_eq!(found, None, "{} imports a higher layer", file.display());
        }
    }
}

#[test]
fn the_passes_of_a_target_have_distinct_kebab_case_names() {
    for target in [Target::Cpu(Isa::host()), Target::Nvidia { sm: 90 }] {
        let mut seen = rustc_hash::FxHashSet::from_iter([PassOptions::ALL.to_owned()]);
        for pass in crate::passes(&target) {
            let is_plain = |it: u8| it.is_ascii_lowercase() || it.is_ascii_digit() || it == b'-';
            assert!(pass.name.bytes().all(is_plain) && seen.insert(pass.name.clone()), "{pass:?}");
        }
    }
}
