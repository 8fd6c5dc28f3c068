//! Saves programs as files: for `FERRULE_DUMP`, and for a debugger to show their source.
//!
//! Each program has a folder, which is named by a hash of what it was made of.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};

use ferrule_binary::code::{Target, Variant};
use ferrule_binary::protocol::{Input, Job};

use crate::executable::Executable;
use crate::process::complain;
use crate::settings::settings;

const SOURCE: &str = "kernel.cl";
const BINARY: &str = "program.bin";

fn folder_for(root: &Path, identity: &[u8]) -> PathBuf {
    root.join(&blake3::hash(identity).to_hex()[..12])
}

fn save(folder: &Path, name: impl AsRef<Path>, write: impl FnOnce(&Path) -> io::Result<()>) {
    let path = folder.join(name);
    let result = fs::create_dir_all(path.parent().unwrap_or(folder)).and_then(|()| write(&path));
    _ = result
        .inspect_err(|error| complain(format_args!("cannot write {}: {error}", path.display())));
}

/// Saves what the front end is given, and returns the folder.
pub(crate) fn job(job: &Job) -> Option<PathBuf> {
    let folder = folder_for(settings().dump.as_ref()?, &ferrule_binary::encode(job));
    let file = |name: &Path, bytes: &[u8]| save(&folder, name, |path| fs::write(path, bytes));
    let (Job::Compile { options, .. } | Job::Link { options, .. }) = job;
    file("options".as_ref(), format!("{}\n", options.trim()).as_bytes());
    match job {
        Job::Compile { input: Input::Source { text, headers }, .. } => {
            for header in headers.iter() {
                // A header's name is the application's text, which must not lead out of the folder.
                let parts = Path::new(&header.name)
                    .components()
                    .filter(|it| matches!(it, Component::Normal(_)));
                file(&Path::new("include").join(PathBuf::from_iter(parts)), &header.text);
            }
            file(SOURCE.as_ref(), text);
        }
        Job::Compile { input: Input::Spirv { bytes, constants }, .. } => {
            file("kernel.spv".as_ref(), bytes);
            if !constants.is_empty() {
                let lines: String =
                    constants.iter().map(|(id, bits)| format!("{id} {bits:#x}\n")).collect();
                file("constants".as_ref(), lines.as_bytes());
            }
        }
        _ => {}
    }
    Some(folder)
}

/// Saves a linked program in the folder of its job, or if it had none in one of its own.
pub(crate) fn executable(executable: &Executable, folder: Option<PathBuf>) {
    let Some(root) = &settings().dump else { return };
    let folder = folder.unwrap_or_else(|| folder_for(root, executable.hash()));
    save(&folder, BINARY, |path| fs::write(path, executable.save()));
    _ = executable.dumped_in.set(folder);
}

/// Adds to a program's folder the options for `ferrule compile` that show a variant.
pub(crate) fn variant(folder: &Path, kernel: &str, target: &Target, variant: &Variant) {
    let kernel = kernel.replace('\'', r"'\''");
    let line = format!(
        "ferrule compile {BINARY} --kernel '{kernel}' --device {target} --variant '{variant}'\n"
    );
    save(folder, "launches", |path| {
        match fs::read_to_string(path).is_ok_and(|it| it.contains(&line)) {
            true => Ok(()),
            false => {
                File::options().append(true).create(true).open(path)?.write_all(line.as_bytes())
            }
        }
    });
}

/// The option that tells a debugger where it finds this source.
pub(crate) fn source_option(text: &[u8]) -> Option<String> {
    let folder = folder_for(&settings().cache_folder.as_ref()?.join("sources"), text);
    save(&folder, SOURCE, |path| fs::write(path, text));
    let path = folder.join(SOURCE).into_os_string().into_string().ok()?;
    (!path.contains(['"', '\\'])).then(|| format!("-s \"{path}\""))
}
