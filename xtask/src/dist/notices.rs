//! The licences of what is linked into the shipped programs.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;
use xshell::{Shell, cmd};

pub const SHIPPED: [&str; 3] = ["-pferrule-cli", "-pferrule-compiler", "-pferrule-icd"];

fn is_notice(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_uppercase();
    path.is_file()
        && ["LICEN", "COPYING", "COPYRIGHT", "NOTICE"].iter().any(|start| name.starts_with(start))
}

pub fn collect(shell: &Shell) -> Result<String> {
    let listing =
        cmd!(shell, "cargo tree {SHIPPED...} --edges normal,no-proc-macro --prefix none").read()?;
    let linked: BTreeSet<Vec<&str>> =
        listing.lines().map(|line| line.split(' ').take(2).collect()).collect();
    let metadata =
        cmd!(shell, "cargo metadata --format-version 1 --filter-platform host-tuple").read()?;
    let metadata: Value = serde_json::from_str(&metadata)?;

    // Many crates have the same text, which is then given once.
    let mut users_by_text: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for package in metadata["packages"].as_array().context("cargo metadata lists no packages")? {
        let field = |name: &str| package[name].as_str().unwrap_or_default();
        let version = format!("v{}", field("version"));
        if package["source"].is_null() || !linked.contains(&vec![field("name"), &version]) {
            continue;
        }
        let files = shell.read_dir(Path::new(field("manifest_path")).with_file_name(""))?;
        let texts = files.iter().filter(|path| is_notice(path)).map(|path| shell.read_file(path));
        let mut texts = texts.collect::<Result<Vec<_>, _>>()?;
        if texts.is_empty() {
            texts.push(format!("By {}; see {}", package["authors"], field("repository")));
        }
        for text in texts {
            let user = format!("{} {version} ({})", field("name"), field("license"));
            users_by_text.entry(text.trim().to_owned()).or_default().push(user);
        }
    }

    let mut notices = shell.read_file("packaging/notices.txt")?;
    for (text, users) in users_by_text {
        write!(notices, "\n{}\n{}\n\n{text}\n", "=".repeat(80), users.join("\n"))?;
    }
    Ok(notices)
}
