//! Checks every method, bit position and class number of `ferrule_hw` against NVIDIA's headers. Most are
//! in open-gpu-doc; those of Hopper's channels are only in open-gpu-kernel-modules. Needs git, tar and cc.

use std::error::Error;

use xshell::{Shell, cmd};

const DOC_FOLDERS: [&str; 3] = ["classes/compute", "classes/dma-copy", "classes/host"];
const MODULE_FOLDERS: [&str; 1] = ["src/common/sdk/nvidia/inc"];

fn main() -> Result<(), Box<dyn Error>> {
    let [doc, modules] = &std::env::args().skip(1).collect::<Vec<_>>()[..] else {
        return Err("usage: check_classes OPEN_GPU_DOC_CLONE OPEN_GPU_KERNEL_MODULES_CLONE".into());
    };
    let shell = Shell::new()?;
    let folder = shell.create_temp_dir()?;
    let (folder, mut includes) = (folder.path(), Vec::new());
    for (clone, names) in [(doc, &DOC_FOLDERS[..]), (modules, &MODULE_FOLDERS)] {
        for name in names {
            let archive = cmd!(shell, "git -C {clone} archive HEAD:{name}").output()?.stdout;
            let target = shell.create_dir(folder.join(name))?;
            cmd!(shell, "tar -x -C {target}").stdin(archive).quiet().run()?;
            includes.push(format!("-I{}", target.display()));
        }
    }
    let source = ferrule_hw::headers::assertions();
    cmd!(shell, "cc -fsyntax-only -w {includes...} -x c -").stdin(&source).quiet().run()?;
    println!("all {} assertions hold", source.matches("_Static_assert").count());
    Ok(())
}
