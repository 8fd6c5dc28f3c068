//! `cargo xtask test`

use std::path::Path;

use anyhow::{Result, ensure};
use xshell::cmd;

use crate::assemble::{Assembler, TARGETS};
use crate::emulated::Emulation;
use crate::install::Location;
use crate::system;
use crate::toolchain::Target;
use crate::workspace::Workspace;

const PYTHON_PACKAGES: &[&str] = &["mypy==1.18.*", "pyopencl==2026.1.*", "ruff==0.14.*"];
const PYTHON_FOLDERS: &[&str] =
    &["crates/bench/python", "examples/python", "packaging", "xtask/python"];

const GENERATED_SEEDS: &str = "0..600";

/// Check formatting and lints, build the driver, and run every test
#[derive(clap::Args)]
pub struct Test {
    /// Instead, build for another architecture and run the API and kernel tests under qemu
    #[arg(long)]
    target: Option<Target>,
}

impl Test {
    pub fn execute(self, workspace: &mut Workspace) -> Result<()> {
        if let Some(target) = self.target {
            return Emulation::new(workspace, target)?.test();
        }
        // The tests' dependencies turn on features, so a plain build would compile most crates again.
        workspace.may_build = false;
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
        cmd!(shell, "cargo build --release --workspace --all-targets").run()?;

        let _cache = shell.push_env("XDG_CACHE_HOME", workspace.target.join("test-cache"));
        cmd!(shell, "cargo test --release --workspace --no-fail-fast").run()?;
        check_optimised_code(workspace)?;
        build_benchmark_for_other_devices(workspace)?;
        run_examples(workspace)?;
        try_installation(workspace, &python)
    }
}

/// Most tests have small ranges, which would run only quick code, and only at the host's level.
fn check_optimised_code(workspace: &Workspace) -> Result<()> {
    let (shell, findings) = (&workspace.shell, workspace.target.join("findings"));
    let [ferrule, generator] = ["ferrule", "ferrule-kernelgen"].map(|name| workspace.release(name));
    for level in cmd!(shell, "{ferrule} run -- {generator} --list-levels").read()?.lines() {
        eprintln!("The kernel tests in optimised code at {level}");
        let settings = [
            ("FERRULE_CPU_LEVEL", level),
            ("FERRULE_CPU_QUICK", "0"),
            ("FERRULE_TEST_DEVICE", "cpu"),
        ];
        cmd!(shell, "cargo test --release --workspace --test kernels").envs(settings).run()?;
    }
    cmd!(shell, "{ferrule} run -- {generator} --seeds {GENERATED_SEEDS} --findings {findings}")
        .run()?;
    eprintln!("Generated kernels as PTX, on the mock libcuda");
    cmd!(shell, "{ferrule} run -- {generator} --mock --seeds 0..1500 --findings {findings}")
        .run()?;
    eprintln!("Generated kernels under the checker");
    cmd!(shell, "{ferrule} run -- {generator} --plant --seeds 0..40 --findings {findings}")
        .run()?;
    eprintln!("Generated kernels in code for a debugger");
    cmd!(shell, "{ferrule} run -- {generator} --quick --seeds 0..150 --findings {findings}")
        .envs([("FERRULE_DEBUG", "1"), ("FERRULE_BUILD_OPTIONS", "-g")])
        .run()?;
    eprintln!("Generated kernels that are suspended at every chance");
    cmd!(shell, "{ferrule} run -- {generator} --quick --seeds 0..150 --findings {findings}")
        .env("FERRULE_SUSPEND_EVERYWHERE", "1")
        .run()?;
    Ok(())
}

/// The compiler gives no PTX in which a cycle has neither a poll nor a proven bound.
fn build_benchmark_for_other_devices(workspace: &Workspace) -> Result<()> {
    eprintln!("The benchmark's programs as PTX, each for one generation of GPU, and for AArch64");
    let (shell, temporary) = (&workspace.shell, workspace.shell.create_temp_dir()?);
    let (ferrule, assembler) = (workspace.release("ferrule"), Assembler::new(workspace)?);
    for (index, (program, options)) in
        assembler.benchmark_programs(temporary.path())?.iter().enumerate()
    {
        let (target, level) = (TARGETS[index % TARGETS.len()], ["neon82", "sve256"][index % 2]);
        ensure!(assembler.check(program, options, target)?.is_some(), "{program:?} does not build");
        let compile = cmd!(shell, "{ferrule} compile {program} --show ptx --options {options}");
        compile.quiet().ignore_stdout().run()?;
        let binary = program.with_extension("bin");
        cmd!(shell, "{ferrule} compile {program} --device {level} -o {binary} --options {options}")
            .quiet()
            .run()?;
    }
    Ok(())
}

/// Each example checks its own result.
fn run_examples(workspace: &Workspace) -> Result<()> {
    let (shell, target) = (&workspace.shell, &workspace.target);
    let [ferrule, phase, rust, c] =
        ["ferrule", "gradient-phase", "saxpy", "saxpy-c"].map(|name| workspace.release(name));
    cmd!(shell, "cc -Wall -Wextra -Werror examples/c/saxpy.c -lOpenCL -o {c}").run()?;
    cmd!(shell, "{ferrule} run -- {c}").run()?;
    cmd!(shell, "{ferrule} run -- {rust}").run()?;
    cmd!(shell, "{ferrule} run -- {phase} {target}").run()?;
    Ok(())
}

/// Installs under a prefix and from a wheel, uses each, and removes it again.
fn try_installation(workspace: &Workspace, python: &Path) -> Result<()> {
    let (shell, temporary) = (&workspace.shell, workspace.shell.create_temp_dir()?);
    let (folder, prefix) = (temporary.path(), temporary.path().join("a prefix"));
    let location = Location { prefix: Some(prefix.clone()) };
    location.install(workspace)?;
    cmd!(shell, "{prefix}/bin/ferrule info").run()?;

    cmd!(shell, "{python} -B packaging/backend.py {prefix} {folder}").run()?;
    cmd!(shell, "{python} -m pip install --quiet --force-reinstall --no-index --find-links {folder} ferrule-opencl").run()?;
    // With no registered driver in sight, PyOpenCL can only find the wheel's.
    let example =
        cmd!(shell, "{python} examples/python/saxpy.py").env("OCL_ICD_VENDORS", folder).run();
    let ferrule = python.with_file_name("ferrule");
    let count = "import pyopencl; print(len(pyopencl.get_platforms()))";
    let platforms = cmd!(shell, "{ferrule} run -- {python} -c {count}").read();
    cmd!(shell, "{python} -m pip uninstall --quiet --yes ferrule-opencl").run()?;
    example?;
    ensure!(platforms? == "1", "`ferrule run` offers PyOpenCL the driver twice");

    location.uninstall(workspace)?;
    let left = cmd!(shell, "find {prefix} ! -type d").read()?;
    ensure!(left.is_empty(), "uninstall left {left}");
    Ok(())
}
