//! The system packages that the project needs, and installing those that are missing.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use xshell::{Cmd, Shell};

/// How to tell on any distribution that something is installed.
#[derive(Clone, Copy)]
pub enum Probe {
    /// This program is on the path.
    Program(&'static str),
    /// This command line succeeds.
    Command(&'static [&'static str]),
    /// This file exists under LLVM's prefix.
    Llvm(&'static str),
    /// The C compiler finds this library.
    Library(&'static str),
}

pub struct Need {
    pub debian: &'static str,
    pub what: &'static str,
    pub probe: Probe,
}

pub const fn need(debian: &'static str, what: &'static str, probe: Probe) -> Need {
    Need { debian, what, probe }
}

pub const BUILD: &[Need] = &[
    need("g++", "a C++ compiler", Probe::Program("c++")),
    need("llvm-22-dev", "LLVM 22 with its static libraries", Probe::Llvm("lib/libLLVMCore.a")),
    need("libclang-22-dev", "clang 22's static libraries", Probe::Llvm("lib/libclangFrontend.a")),
    need("clang-22", "clang 22", Probe::Llvm("bin/clang")),
    need("zlib1g-dev", "zlib's development files", Probe::Library("libz.so")),
    need("libzstd-dev", "zstd's development files", Probe::Library("libzstd.so")),
    need("ocl-icd-libopencl1", "an OpenCL ICD loader", Probe::Library("libOpenCL.so.1")),
];

pub const TEST: &[Need] = &[
    need("ocl-icd-opencl-dev", "OpenCL's headers and link library", Probe::Library("libOpenCL.so")),
    need("gdb", "gdb", Probe::Program("gdb")),
];

pub const PYTHON: &[Need] = &[need(
    "python3-venv",
    "Python 3 with venv",
    Probe::Command(&["python3", "-c", "import ensurepip"]),
)];

const LLVM_MAJOR: &str = "22";
const LLVM_SOURCE: &str =
    "Debian 12 has LLVM 22 in bookworm-security, which apt's sources must list.";

fn output(shell: &Shell, words: &[&str]) -> Option<String> {
    shell.cmd(words[0]).args(&words[1..]).quiet().ignore_stderr().read().ok()
}

pub fn find_program(name: &str) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|folder| folder.join(name))
        .find(|path| path.is_file())
}

fn llvm_prefix(shell: &Shell) -> Option<String> {
    let chosen = shell.var("LLVM_SYS_221_PREFIX").map(|prefix| format!("{prefix}/bin/llvm-config"));
    let candidates =
        [chosen.unwrap_or_default(), format!("llvm-config-{LLVM_MAJOR}"), "llvm-config".into()];
    candidates.iter().find_map(|config| {
        let version = output(shell, &[config, "--version"])?;
        (version.split('.').next() == Some(LLVM_MAJOR))
            .then(|| output(shell, &[config, "--prefix"]))?
    })
}

impl Probe {
    fn holds(self, shell: &Shell) -> bool {
        match self {
            Probe::Program(name) => find_program(name).is_some(),
            Probe::Command(words) => output(shell, words).is_some(),
            Probe::Llvm(file) => {
                llvm_prefix(shell).is_some_and(|prefix| Path::new(&prefix).join(file).exists())
            }
            // The compiler echoes the bare name of a library that it does not find.
            Probe::Library(name) => output(shell, &["cc", &format!("-print-file-name={name}")])
                .is_some_and(|path| path != name),
        }
    }
}

pub fn as_root<'a>(shell: &'a Shell, program: &str) -> Result<Cmd<'a>> {
    if output(shell, &["id", "-u"]).as_deref() == Some("0") {
        return Ok(shell.cmd(program));
    }
    ensure!(find_program("sudo").is_some(), "this needs root, and there is no sudo");
    Ok(shell.cmd("sudo").arg(program))
}

/// Installs what is missing where apt can, and otherwise fails with a list of it.
pub fn provide(shell: &Shell, needs: &[Need], may_install: bool) -> Result<()> {
    let missing: Vec<&Need> = needs.iter().filter(|need| !need.probe.holds(shell)).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let lines =
        missing.iter().map(|need| format!("\n  {} (on Debian: {})", need.what, need.debian));
    let request = format!("please install:{}", lines.collect::<String>());
    if !may_install || find_program("apt-get").is_none() {
        bail!(request);
    }
    let packages: Vec<&str> = missing.iter().map(|need| need.debian).collect();
    eprintln!("Installing missing system packages: {}", packages.join(" "));
    install(shell, &packages)
        .map_err(|error| anyhow::anyhow!("{error:#}\n{request}\n{LLVM_SOURCE}"))
}

fn install(shell: &Shell, packages: &[&str]) -> Result<()> {
    // One unreachable third-party source fails the update, though the lists we need are fresh.
    as_root(shell, "apt-get")?.args(["update", "--quiet"]).ignore_status().run()?;
    let install =
        "DEBIAN_FRONTEND=noninteractive apt-get install --yes --quiet --no-install-recommends";
    Ok(as_root(shell, "env")?.args(install.split(' ')).args(packages).run()?)
}
