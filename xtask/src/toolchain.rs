//! Builds for another system than this one: for an old glibc, or for another architecture.
//!
//! The compilers, glibc 2.28 and LLVM's libraries come from conda-forge, into `target/toolchains`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use xshell::{Cmd, cmd};

use crate::system::find_program;
use crate::workspace::Workspace;

pub const GLIBC: &str = "2.28";
const LIBRARIES: &[&str] = &["llvmdev=22.1", "clangdev=22.1", "zlib", "zstd-static", "ocl-icd"];
/// The latest release for which conda-forge has other architectures' standard libraries.
const RUST: &str = "1.94.0";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Target {
    #[value(name = "x86_64-unknown-linux-gnu")]
    X86_64,
    #[value(name = "aarch64-unknown-linux-gnu")]
    Aarch64,
}

impl Target {
    pub const HOST: Self = if cfg!(target_arch = "aarch64") { Self::Aarch64 } else { Self::X86_64 };

    /// Rust's and RPM's name, Debian's, and conda's.
    pub fn names(self) -> [&'static str; 3] {
        match self {
            Self::X86_64 => ["x86_64", "amd64", "linux-64"],
            Self::Aarch64 => ["aarch64", "arm64", "linux-aarch64"],
        }
    }

    pub fn triple(self) -> String {
        format!("{}-unknown-linux-gnu", self.names()[0])
    }
}

pub struct Toolchain<'a> {
    workspace: &'a Workspace,
    pub target: Target,
    tools: PathBuf,
    /// The prefix of the target's LLVM and ICD loader, and that of the host's.
    pub libraries: PathBuf,
    host_libraries: PathBuf,
}

impl<'a> Toolchain<'a> {
    pub fn new(workspace: &'a Workspace, target: Target) -> Result<Self> {
        let [arch, _, platform] = target.names();
        let mut tools =
            vec![format!("gxx_impl_{platform}=14"), format!("sysroot_{platform}={GLIBC}")];
        if target != Target::HOST {
            tools.extend([format!("rust={RUST}"), format!("rust-std-{}={RUST}", target.triple())]);
        }
        let libraries = |target: Target| {
            environment(workspace, &format!("{}-libraries", target.names()[0]), target, LIBRARIES)
        };
        Ok(Self {
            workspace,
            target,
            tools: environment(workspace, &format!("{arch}-tools"), Target::HOST, &tools)?,
            libraries: libraries(target)?,
            host_libraries: libraries(Target::HOST)?,
        })
    }

    fn prefix(&self) -> String {
        format!("{}-conda-linux-gnu", self.target.names()[0])
    }

    /// One of GCC's or binutils' programs.
    pub fn tool(&self, name: &str) -> PathBuf {
        self.tools.join(format!("bin/{}-{name}", self.prefix()))
    }

    pub fn sysroot(&self) -> PathBuf {
        self.tools.join(self.prefix()).join("sysroot")
    }

    /// Where `libgcc_s` is.
    pub fn gcc_libraries(&self) -> PathBuf {
        self.tools.join(self.prefix()).join("lib")
    }

    fn folder(&self) -> PathBuf {
        self.workspace.target.join("toolchains").join(format!("{}-build", self.target.names()[0]))
    }

    pub fn release(&self, file: &str) -> PathBuf {
        self.folder().join(self.target.triple()).join("release").join(file)
    }

    /// `cargo VERB --release` for the target.
    pub fn cargo(&self, verb: &str) -> Cmd<'a> {
        let (shell, triple, own) =
            (&self.workspace.shell, self.target.triple(), self.tools.join("bin/cargo"));
        let cargo = match own.exists() {
            true => shell.cmd(own).env("RUSTC", self.tools.join("bin/rustc")),
            false => shell.cmd("cargo"),
        };
        let suffix = triple.replace('-', "_");
        cargo
            .args([verb, "--release", "--target", &triple])
            .env("CARGO_TARGET_DIR", self.folder())
            .env(format!("CARGO_TARGET_{}_LINKER", suffix.to_uppercase()), self.tool("gcc"))
            .envs(
                [("CC", "gcc"), ("CXX", "g++"), ("AR", "ar")]
                    .map(|it| (format!("{}_{suffix}", it.0), self.tool(it.1))),
            )
            .env("LLVM_SYS_221_PREFIX", &self.host_libraries)
            .env("FERRULE_TARGET_LLVM", &self.libraries)
    }
}

/// A conda environment with these packages, which is made on first use.
fn environment(
    workspace: &Workspace,
    name: &str,
    target: Target,
    packages: &[impl AsRef<str>],
) -> Result<PathBuf> {
    let (shell, folder) = (&workspace.shell, workspace.target.join("toolchains").join(name));
    let packages: Vec<_> = packages.iter().map(AsRef::as_ref).collect();
    let stamp = folder.join("packages");
    if shell.read_file(&stamp).is_ok_and(|made| made == packages.join(" ")) {
        return Ok(folder);
    }
    let micromamba =
        find_program("micromamba").context("please install micromamba, from conda-forge")?;
    shell.remove_path(&folder)?;
    let (platform, listed) = (target.names()[2], &packages);
    cmd!(shell, "{micromamba} create --yes --quiet --prefix {folder} --platform {platform} --override-channels --channel conda-forge {listed...}")
        .env("CONDA_OVERRIDE_GLIBC", GLIBC)
        .run()?;
    ensure!(
        folder.join("lib").is_dir(),
        "micromamba has installed nothing in {}",
        folder.display()
    );
    shell.write_file(stamp, packages.join(" "))?;
    Ok(folder)
}
