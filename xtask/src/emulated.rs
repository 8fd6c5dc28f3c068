//! `cargo xtask test --target` and `fuzz --target`: the tests of another architecture, under qemu.
//!
//! Only the driver and the tests are emulated. Kernels are built by this machine's `ferrulec`.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use xshell::{Cmd, cmd};

use crate::system::{Need, Probe, need};
use crate::toolchain::{Target, Toolchain};
use crate::workspace::Workspace;

const QEMU: &[Need] =
    &[need("qemu-user", "qemu's user-mode emulator", Probe::Program("qemu-aarch64"))];
const EMULATOR: &str = "qemu-aarch64";

/// With 256-bit SVE, `max` also checks pointers, which takes most of qemu's time unless it is switched off.
const PROCESSORS: [&str; 2] = ["neoverse-n1", "max,sve256=on,pauth=off"];

/// Tests that need of the system what qemu does not give.
const SKIPPED: [&str; 7] = [
    // It fails an assertion of its own when a forked child starts a thread.
    "a_fork_during_a_build",
    "a_forked_child_uses_the_cpu",
    // It knows no subreapers, and no `clone` without an exit signal.
    "a_program_that_adopts_orphans",
    "the_compiler_is_no_child",
    // It ignores this limit, and takes `LD_PRELOAD` for itself.
    "under_a_limit_on_address_space",
    "the_cores_that_openmp_has_taken",
    // Its `mremap` cannot map a file a second time.
    "keeps_its_compiler_when_the_file_is_replaced",
];

pub struct Emulation<'a> {
    workspace: &'a Workspace,
    toolchain: Toolchain<'a>,
    vendors: PathBuf,
    loader: PathBuf,
}

impl<'a> Emulation<'a> {
    /// Builds the whole workspace for the target.
    pub fn new(workspace: &'a Workspace, target: Target) -> Result<Self> {
        ensure!(
            target == Target::Aarch64 && target != Target::HOST,
            "only AArch64 can be emulated, on x86-64"
        );
        workspace.provide(QEMU)?;
        workspace.build()?;
        let (toolchain, loader) = Toolchain::for_aarch64(workspace)?;
        if workspace.may_build {
            toolchain.cargo("build").args(["--workspace", "--all-targets"]).run()?;
        }
        let (vendors, library) =
            (toolchain.release("vendors/"), toolchain.release("libferrule.so"));
        workspace.shell.write_file(vendors.join("ferrule.icd"), library.as_os_str().as_bytes())?;
        Ok(Self { workspace, toolchain, vendors, loader })
    }

    fn on(&self, processor: &str, command: Cmd<'a>) -> Cmd<'a> {
        let Self { workspace, vendors, loader, .. } = self;
        let mut libraries = OsString::from("LD_LIBRARY_PATH=");
        libraries.push(loader);
        command
            .env("QEMU_CPU", processor)
            .env("QEMU_LD_PREFIX", "/usr/aarch64-linux-gnu")
            .env("QEMU_SET_ENV", libraries)
            .env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER", EMULATOR)
            .env("FERRULE_TEST_EMULATOR", EMULATOR)
            .env("FERRULE_COMPILER", workspace.release("ferrulec"))
            .env("OCL_ICD_VENDORS", vendors)
            .env("XDG_CACHE_HOME", workspace.target.join("test-cache"))
    }

    /// Runs one of the workspace's programs on each processor.
    pub fn run(&self, program: &str, arguments: &[OsString]) -> Result<()> {
        let program = self.toolchain.release(program);
        PROCESSORS.into_iter().try_for_each(|processor| {
            eprintln!("On {processor}");
            Ok(self
                .on(processor, cmd!(self.workspace.shell, "{EMULATOR} {program} {arguments...}"))
                .run()?)
        })
    }

    pub fn test(&self) -> Result<()> {
        for processor in PROCESSORS {
            let test = |name| {
                let cargo =
                    self.toolchain.cargo("test").args(["--workspace", "--test", name, "--"]);
                self.on(processor, cargo.args(SKIPPED.iter().flat_map(|name| ["--skip", name])))
            };
            eprintln!("The API and kernel tests on {processor}");
            test("api").run()?;
            test("kernels").env("FERRULE_TEST_DEVICE", "cpu").run()?;
            test("kernels")
                .env("FERRULE_TEST_DEVICE", "cpu")
                .env("FERRULE_CPU_QUICK", "0")
                .run()?;
        }
        let findings = self.workspace.target.join("findings");
        self.run(
            "ferrule-kernelgen",
            &["--seeds=0..100".into(), "--findings".into(), findings.into()],
        )?;
        self.run("gradient-phase", &[self.toolchain.release("").into()])
    }
}
