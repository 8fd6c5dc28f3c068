//! Builds for another system than this one: for an old glibc, or for AArch64. What that takes is kept in
//! `target/toolchains`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Cmd, cmd};

use crate::system::{Need, Probe, find_program, need};
use crate::workspace::Workspace;

pub const GLIBC: &str = "2.28";
/// conda-forge builds these against an even older glibc.
const CONDA_LIBRARIES: &[&str] = &["llvmdev=22.1", "clangdev=22.1", "zlib", "zstd-static"];

const CROSS_COMPILER: &[Need] = &[need(
    "g++-aarch64-linux-gnu",
    "a C++ compiler for AArch64",
    Probe::Program("aarch64-linux-gnu-g++"),
)];
const DEBIAN_LIBRARIES: &[&str] =
    &["llvm-22-dev", "libclang-22-dev", "zlib1g-dev", "libzstd-dev", "ocl-icd-libopencl1"];
/// For a machine whose own Rust lacks the target: the latest release for which conda-forge has that.
const CONDA_RUST: &[&str] = &["rust=1.94.0", "rust-std-aarch64-unknown-linux-gnu=1.94.0"];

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
    target: Target,
    /// What the names of GCC's and binutils' programs start with.
    tools: PathBuf,
    /// The prefix of a Rust to use in place of this machine's.
    rust: Option<PathBuf>,
    /// The prefixes of the LLVM that runs, unless that is this machine's, and of the one that is linked.
    host_llvm: Option<PathBuf>,
    target_llvm: PathBuf,
    folder: PathBuf,
}

impl<'a> Toolchain<'a> {
    pub fn for_old_glibc(workspace: &'a Workspace) -> Result<Self> {
        let [arch, _, platform] = Target::HOST.names();
        let tools = [format!("gxx_impl_{platform}=14"), format!("sysroot_{platform}={GLIBC}")];
        let libraries = conda_environment(workspace, "old-libraries", CONDA_LIBRARIES)?;
        let tools = conda_environment(workspace, "old-tools", &tools)?;
        // With this file, each program would look for its libraries in the environment.
        for release in
            workspace.shell.read_dir(tools.join(format!("lib/gcc/{arch}-conda-linux-gnu")))?
        {
            workspace.shell.remove_path(release.join("specs"))?;
        }
        Ok(Self {
            workspace,
            target: Target::HOST,
            tools: tools.join(format!("bin/{arch}-conda-linux-gnu-")),
            rust: None,
            host_llvm: Some(libraries.clone()),
            target_llvm: libraries,
            folder: workspace.target.join("toolchains/old-build"),
        })
    }

    /// Also returns the folder of the target's ICD loader.
    pub fn for_aarch64(workspace: &'a Workspace) -> Result<(Self, PathBuf)> {
        workspace.provide(CROSS_COMPILER)?;
        let (shell, triple) = (&workspace.shell, Target::Aarch64.triple());
        let standard_library =
            cmd!(shell, "rustc --print target-libdir --target {triple}").read()?;
        let rust = (!Path::new(&standard_library).exists())
            .then(|| conda_environment(workspace, "rust", CONDA_RUST));
        let root = debian_root(workspace)?;
        let toolchain = Self {
            workspace,
            target: Target::Aarch64,
            tools: "aarch64-linux-gnu-".into(),
            rust: rust.transpose()?,
            host_llvm: None,
            target_llvm: root.join("usr/lib/llvm-22"),
            folder: workspace.target.join("toolchains/aarch64-build"),
        };
        Ok((toolchain, root.join("usr/lib/aarch64-linux-gnu")))
    }

    /// One of GCC's or binutils' programs.
    pub fn tool(&self, name: &str) -> PathBuf {
        let mut path = self.tools.clone();
        path.as_mut_os_string().push(name);
        path
    }

    pub fn release(&self, file: &str) -> PathBuf {
        self.folder.join(self.target.triple()).join("release").join(file)
    }

    /// `cargo VERB --release` for the target.
    pub fn cargo(&self, verb: &str) -> Cmd<'a> {
        let (shell, triple) = (&self.workspace.shell, self.target.triple());
        let cargo = match &self.rust {
            Some(rust) => shell.cmd(rust.join("bin/cargo")).env("RUSTC", rust.join("bin/rustc")),
            None => shell.cmd("cargo"),
        };
        let suffix = triple.replace('-', "_");
        let tools = [("CC", "gcc"), ("CXX", "g++"), ("AR", "ar")];
        cargo
            .args([verb, "--release", "--target", &triple])
            .env("CARGO_TARGET_DIR", &self.folder)
            .env(format!("CARGO_TARGET_{}_LINKER", suffix.to_uppercase()), self.tool("gcc"))
            .envs(tools.map(|(variable, name)| (format!("{variable}_{suffix}"), self.tool(name))))
            .envs(self.host_llvm.iter().map(|prefix| ("LLVM_SYS_221_PREFIX", prefix)))
            .env("FERRULE_TARGET_LLVM", &self.target_llvm)
    }
}

/// A folder that `make` fills with these packages on first use.
fn kept(
    workspace: &Workspace,
    name: &str,
    packages: &[&str],
    make: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    let (shell, folder) = (&workspace.shell, workspace.target.join("toolchains").join(name));
    let stamp = folder.join("packages");
    if !shell.read_file(&stamp).is_ok_and(|made| made == packages.join(" ")) {
        shell.remove_path(&folder)?;
        make(&folder)?;
        shell.write_file(stamp, packages.join(" "))?;
    }
    Ok(folder)
}

/// Debian's libraries for AArch64, unpacked. This machine's own list of packages stays as it is.
fn debian_root(workspace: &Workspace) -> Result<PathBuf> {
    kept(workspace, "aarch64-libraries", DEBIAN_LIBRARIES, |root| {
        let shell = &workspace.shell;
        let state = shell.create_dir(root.join("apt/lists/partial")).map(|_| root.join("apt"))?;
        let _folder = shell.push_dir(&state);
        let places = &["State", "Cache"].map(|name| format!("-oDir::{name}={}", state.display()));
        let apt = || {
            cmd!(
                shell,
                "apt-get --quiet -oAPT::Architecture=arm64 -oAPT::Architectures::=arm64 -oAPT::Sandbox::User=root {places...}"
            )
        };
        apt().arg("update").ignore_status().run()?;
        apt().arg("download").args(DEBIAN_LIBRARIES).run()?;
        for package in
            shell.read_dir(&state)?.into_iter().filter(|it| it.extension() == Some("deb".as_ref()))
        {
            cmd!(shell, "dpkg-deb --extract {package} {root}").run()?;
        }
        for library in ["libz.a", "libzstd.a"] {
            shell.copy_file(
                root.join("usr/lib/aarch64-linux-gnu").join(library),
                root.join("usr/lib/llvm-22/lib"),
            )?;
        }
        Ok(shell.remove_path(&state)?)
    })
}

fn conda_environment(
    workspace: &Workspace,
    name: &str,
    packages: &[impl AsRef<str>],
) -> Result<PathBuf> {
    let packages: &Vec<_> = &packages.iter().map(AsRef::as_ref).collect();
    kept(workspace, name, packages, |folder| {
        let micromamba =
            find_program("micromamba").context("please install micromamba, from conda-forge")?;
        let create = cmd!(workspace.shell, "{micromamba} create --yes --quiet --prefix {folder}");
        Ok(create.args(["--override-channels", "--channel", "conda-forge"]).args(packages).run()?)
    })
}
