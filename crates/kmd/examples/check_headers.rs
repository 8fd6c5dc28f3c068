//! Checks every struct layout and constant of `ferrule_kmd::nvidia::abi` against each tagged release
//! of a checked branch, in a clone of NVIDIA's open-gpu-kernel-modules. Needs git, tar and cc.

use std::error::Error;

use ferrule_kmd::nvidia::{Release, abi};
use xshell::{Shell, cmd};

const FOLDERS: [&str; 4] = [
    "src/common/sdk/nvidia/inc",
    "src/nvidia/arch/nvalloc/unix/include",
    "kernel-open/common/inc",
    "kernel-open/nvidia-uvm",
];

fn main() -> Result<(), Box<dyn Error>> {
    let clone = std::env::args().nth(1).ok_or("usage: check_headers PATH_TO_CLONE")?;
    let shell = Shell::new()?;
    let (mut checked, mut failed) = (0, 0);
    for tag in cmd!(shell, "git -C {clone} tag --sort=version:refname").read()?.lines() {
        let Ok(release) = Release::parse(tag) else { continue };
        let folder = shell.create_temp_dir()?;
        let folder = folder.path();
        let archive = cmd!(shell, "git -C {clone} archive {tag} {FOLDERS...}").output()?.stdout;
        cmd!(shell, "tar -x -C {folder}").stdin(archive).quiet().run()?;
        let includes = FOLDERS.map(|name| format!("-I{}", folder.join(name).display()));
        let compile = cmd!(shell, "cc -fsyntax-only -w -DNV_LINUX {includes...} -x c -");
        let agrees = compile.stdin(abi::assertions(release)).quiet().run().is_ok();
        println!("{tag}: {}", if agrees { "agrees" } else { "DIFFERS" });
        checked += 1;
        failed += usize::from(!agrees);
    }
    match (checked, failed) {
        (0, _) => Err("the clone has no tag of a checked branch".into()),
        (_, 0) => Ok(()),
        _ => Err(format!("{failed} of {checked} releases differ").into()),
    }
}
