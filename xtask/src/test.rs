//! `cargo xtask test`

use anyhow::Result;
use xshell::cmd;

use crate::system;
use crate::workspace::Workspace;

const PYTHON_PACKAGES: &[&str] = &["mypy==1.18.*", "pyopencl==2026.1.*", "ruff==0.14.*"];
const PYTHON_FOLDERS: &[&str] =
    &["crates/bench/python", "examples/python", "packaging", "xtask/python"];

/// Check formatting and lints, build the driver, and run every test
#[derive(clap::Args)]
pub struct Test {}

impl Test {
    pub fn execute(self, workspace: &Workspace) -> Result<()> {
        let shell = &workspace.shell;
        workspace.provide(system::BUILD)?;
        workspace.provide(system::TEST)?;
        let python = workspace.python(PYTHON_PACKAGES)?;

        cmd!(shell, "cargo fmt --all --check").run()?;
        let caches = workspace.target.join("python-caches");
        cmd!(shell, "{python} -m ruff format --no-cache --check {PYTHON_FOLDERS...}").run()?;
        cmd!(shell, "{python} -m ruff check --no-cache {PYTHON_FOLDERS...}").run()?;
        cmd!(shell, "{python} -m mypy --strict --cache-dir {caches} {PYTHON_FOLDERS...}").run()?;
        // One profile throughout, so that build scripts and macros are compiled once.
        cmd!(shell, "cargo clippy --release --workspace --all-targets -- -D warnings").run()?;
        workspace.build()?;

        let _cache = shell.push_env("XDG_CACHE_HOME", workspace.target.join("test-cache"));
        cmd!(shell, "cargo test --release --workspace --no-fail-fast").run()?;
        run_examples(workspace, &python)
    }
}

/// Each example checks its own result.
fn run_examples(workspace: &Workspace, python: &std::path::Path) -> Result<()> {
    let (shell, target) = (&workspace.shell, &workspace.target);
    let [ferrule, phase, rust, c] =
        ["ferrule", "gradient-phase", "saxpy", "saxpy-c"].map(|name| workspace.release(name));
    cmd!(shell, "cc -Wall -Wextra -Werror examples/c/saxpy.c -lOpenCL -o {c}").run()?;
    cmd!(shell, "{ferrule} run -- {c}").run()?;
    cmd!(shell, "{ferrule} run -- {rust}").run()?;
    cmd!(shell, "{ferrule} run -- {python} examples/python/saxpy.py").run()?;
    cmd!(shell, "{ferrule} run -- {phase} {target}").run()?;
    Ok(())
}
