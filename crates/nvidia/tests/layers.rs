//! The crate's files import each other without a cycle.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// A module's path, without `crate`.
type Module = Vec<String>;

/// Adds the code of each file in a folder, without its comments.
fn read_modules(folder: &Path, parent: &Module, modules: &mut BTreeMap<Module, String>) {
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let stem = path.file_stem().unwrap().to_str().unwrap();
        let mut module = parent.clone();
        module.extend((stem != "mod" && stem != "lib").then(|| stem.into()));
        if path.is_dir() {
            read_modules(&path, &module, modules);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = std::fs::read_to_string(&path).unwrap();
            let code = text.lines().map(|line| line.split("//").next().unwrap());
            modules.insert(module, code.collect::<Vec<_>>().join("\n"));
        }
    }
}

/// Every path that starts with `crate`, `super` or `self`, with its braces expanded.
fn paths(module: &Module, code: &str) -> Vec<Module> {
    let mut found = Vec::new();
    for (start, _) in ["crate::", "super::", "self::"].iter().flat_map(|it| code.match_indices(it))
    {
        let (mut path, mut braces) = (module.clone(), Vec::new());
        for piece in code[start..].split_inclusive(|it: char| !it.is_alphanumeric() && it != '_') {
            let (name, end) = piece.split_at(piece.len() - 1);
            match name {
                "crate" => path.clear(),
                "super" => _ = path.pop(),
                "self" | "" => {}
                _ => path.push(name.into()),
            }
            if !name.is_empty() && end != ":" {
                found.push(path.clone());
            }
            match end {
                "{" => braces.push(path.clone()),
                "}" => _ = braces.pop(),
                "," => path = braces.last().cloned().unwrap_or(path),
                _ => {}
            }
            if braces.is_empty() && end != ":" {
                break;
            }
        }
    }
    found
}

#[test]
fn no_files_import_each_other_in_a_cycle() {
    let mut modules = BTreeMap::new();
    read_modules(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &Vec::new(), &mut modules);
    let file_of = |path: Module| {
        (0..=path.len()).rev().find_map(|end| Some(modules.get_key_value(&path[..end])?.0))
    };
    let mut imports = BTreeMap::<_, BTreeSet<_>>::new();
    for (module, code) in &modules {
        let files = paths(module, code).into_iter().filter_map(file_of);
        imports.insert(module, files.filter(|&file| file != module).collect());
        // Methods that one file adds to the type of another are used with no import.
        for line in code.lines().filter(|it| it.starts_with("impl") && !it.contains(" for ")) {
            let name = line.rsplit(' ').nth(1).unwrap().split('<').next().unwrap();
            let is_own = ["struct", "enum"].iter().any(|it| code.contains(&format!("{it} {name}")));
            assert!(is_own, "{module:?} extends {name}");
        }
    }
    let direct = |name: &str| vec!["direct".to_string(), name.into()];
    assert!(imports[&direct("device")].contains(&direct("scheduler")));

    while let Some((&lowest, _)) = imports.iter().find(|(_, files)| files.is_empty()) {
        imports.remove(lowest);
        imports.values_mut().for_each(|files| _ = files.remove(lowest));
    }
    assert!(imports.is_empty(), "these files are in a cycle, or import one: {imports:#?}");
}
