//! Finds LLVM 22 and runs its programs.

use std::env;
use std::path::PathBuf;
use std::process::{Command, Stdio};

const PREFIX_VARIABLE: &str = "LLVM_SYS_221_PREFIX";
/// The prefix of the LLVM that is linked, where that is for another architecture than the one that runs.
const TARGET_VARIABLE: &str = "FERRULE_TARGET_LLVM";

pub struct Toolchain {
    config: PathBuf,
    bin: PathBuf,
}

impl Toolchain {
    pub fn find() -> Self {
        let candidates = match variable(PREFIX_VARIABLE) {
            Some(prefix) => vec![PathBuf::from(prefix).join("bin/llvm-config")],
            None => vec!["llvm-config-22".into(), "llvm-config".into()],
        };
        let is_22 = |config: &PathBuf| {
            let version = Command::new(config).arg("--version").output();
            version.is_ok_and(|output| output.stdout.starts_with(b"22."))
        };
        let config = candidates.into_iter().find(is_22).unwrap_or_else(|| {
            panic!("LLVM 22 is missing: run `cargo xtask setup`, or set {PREFIX_VARIABLE}")
        });
        let bin = run(Command::new(&config).arg("--bindir")).into();
        Self { config, bin }
    }

    /// What `llvm-config` prints for these arguments.
    pub fn config(&self, arguments: &[&str]) -> String {
        run(Command::new(&self.config).args(arguments))
    }

    /// The folder `lib` or `include` of the LLVM that is linked.
    pub fn target_folder(&self, name: &str) -> PathBuf {
        let own = || self.config(&[&format!("--{name}dir")]).into();
        variable(TARGET_VARIABLE).map_or_else(own, |prefix| PathBuf::from(prefix).join(name))
    }

    /// The C++ compiler for the target.
    pub fn cxx(&self) -> Command {
        let name =
            format!("CXX_{}", env::var("TARGET").expect("cargo sets TARGET").replace('-', "_"));
        variable(&name).map_or_else(|| self.tool("clang++"), Command::new)
    }

    /// A program from LLVM's `bin` folder.
    pub fn tool(&self, name: &str) -> Command {
        Command::new(self.bin.join(name))
    }
}

fn variable(name: &str) -> Option<std::ffi::OsString> {
    println!("cargo:rerun-if-env-changed={name}");
    env::var_os(name)
}

/// Runs a command that must succeed, and returns its trimmed output.
pub fn run(command: &mut Command) -> String {
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?} failed");
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

pub fn out_dir() -> PathBuf {
    env::var_os("OUT_DIR").expect("cargo sets OUT_DIR").into()
}
