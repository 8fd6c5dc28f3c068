//! Runs each `FOLDER/PASS[.CASE].{cl,ll}` here; `docs/developing.md` gives the format.

mod case;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context as _, Result, ensure};
use ferrule_binary::code::Target;
use ferrule_binary::explain::{PassInfo, PassKind};
use ferrule_binary::isa::Isa;
use libtest_mimic::{Arguments, Trial};

use crate::case::{Case, Source};

const FOLDERS: [&str; 4] = ["lower", "analysis", "cpu", "nvptx"];

#[derive(Clone)]
struct File {
    path: PathBuf,
    folder: &'static str,
    pass: String,
}

impl File {
    fn all() -> Vec<Self> {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("filetests");
        let mut files = Vec::new();
        for folder in FOLDERS {
            for entry in fs::read_dir(root.join(folder)).into_iter().flatten() {
                let path = entry.expect("the folder is readable").path();
                let pass = path.file_prefix().unwrap_or_default().display().to_string();
                files.push(Self { path, folder, pass });
            }
        }
        files.retain(|file| {
            file.path.extension().is_some_and(|extension| extension == "cl" || extension == "ll")
        });
        files.sort_by(|a, b| a.path.cmp(&b.path));
        files
    }

    fn tests(&self, pass: &PassInfo) -> bool {
        let is_analysis = self.folder == "analysis" && pass.kind == PassKind::Analysis;
        self.pass == pass.name && (self.folder == pass.phase || is_analysis)
    }

    fn run(&self, shows_output: bool) -> Result<()> {
        let text = fs::read_to_string(&self.path)?;
        let source = Source { text, is_ir: self.path.extension().is_some_and(|it| it == "ll") };
        let device = if self.folder == "nvptx" { "gpu" } else { "avx2" };
        let cases = Case::all_in(&source, &self.pass, device)?;
        ensure!(!cases.is_empty(), "the file has no `test:` line");
        for (index, case) in cases.iter().enumerate() {
            for target in &case.targets {
                let exists = ferrule_compiler::passes(target).iter().any(|it| self.tests(it));
                ensure!(exists, "{target} has no pass `{}` in {}", self.pass, self.folder);
                let check = || {
                    let output = case.output(&source, target, None)?;
                    if shows_output {
                        println!("\n==== line {}, {target}\n{output}", case.line);
                    }
                    case.expect(&output)?;
                    // Later cases may show where the pass must change nothing.
                    if index == 0 {
                        let without = case.output(&source, target, Some(&self.pass));
                        let is_noticed = without.is_err() || case.expect(&without?).is_err();
                        ensure!(is_noticed, "the checks also hold with the pass switched off");
                    }
                    Ok(())
                };
                check()
                    .with_context(|| format!("{}:{}, {target}", self.path.display(), case.line))?;
            }
        }
        Ok(())
    }
}

fn each_pass_has_a_file(files: &[File]) -> Result<()> {
    let targets = Isa::all().map(Target::Cpu).chain(["gpu".parse()?]);
    let passes = targets.flat_map(|target| ferrule_compiler::passes(&target));
    let untested = passes.filter(|pass| !files.iter().any(|file| file.tests(pass)));
    let missing: std::collections::BTreeSet<_> =
        untested.map(|pass| format!("{}/{}.cl", pass.phase, pass.name)).collect();
    ensure!(missing.is_empty(), "these file tests are missing: {missing:#?}");
    Ok(())
}

fn main() -> ExitCode {
    let (arguments, files) = (Arguments::from_args(), File::all());
    let explained = |result: Result<()>| result.map_err(|error| format!("{error:#}").into());
    let mut trials = Vec::new();
    for file in files.clone() {
        let name =
            format!("{}/{}", file.folder, file.path.file_name().unwrap_or_default().display());
        let shows_output = arguments.nocapture;
        trials.push(Trial::test(name, move || explained(file.run(shows_output))));
    }
    trials
        .push(Trial::test("each_pass_has_a_file", move || explained(each_pass_has_a_file(&files))));
    libtest_mimic::run(&arguments, trials).exit_code()
}
