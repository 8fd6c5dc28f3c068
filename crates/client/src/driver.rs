//! Makes the ICD loader of another process offer one driver in place of the registered ones.

use std::fs::{self, DirBuilder};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use nix::unistd::geteuid;

pub struct Driver {
    /// A folder of `.icd` files: the one setting that ocl-icd and the Khronos loader read alike.
    vendors: PathBuf,
    preload: Option<PathBuf>,
}

impl Driver {
    /// A bare name that is no file in the working folder is left for the dynamic linker to find.
    pub fn new(library: &Path) -> Result<Driver> {
        let library = if library.is_file() {
            std::path::absolute(library)?
        } else {
            ensure!(library.parent() == Some(Path::new("")), "{} is missing", library.display());
            library.to_owned()
        };
        let vendors = crate::in_scratch_folder(|scratch| register(&library, scratch))?;
        Ok(Driver { vendors, preload: None })
    }

    /// Another maker's driver. One that comes with its own C++ library fails to load after the
    /// system's older one, so its own is loaded first.
    pub fn foreign(library: &Path) -> Result<Driver> {
        let folders = library.ancestors().skip(1).take(2);
        let own = folders.map(|folder| folder.join("libstdc++.so.6")).find(|path| path.is_file());
        Ok(Driver { preload: own.map(std::path::absolute).transpose()?, ..Driver::new(library)? })
    }

    pub fn select<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        if let Some(library) = &self.preload {
            let mut list = std::env::var_os("LD_PRELOAD").unwrap_or_default();
            list.extend([":".as_ref(), library.as_os_str()]);
            command.env("LD_PRELOAD", list);
        }
        command.env("FERRULE_WHEEL", "0");
        // Some loaders append a file's name without a separator.
        command.env("OCL_ICD_VENDORS", self.vendors.join("")).env_remove("OCL_ICD_FILENAMES")
    }
}

/// The folder outlives this process, as the program's children may. There is one for each user and
/// library, so they do not pile up.
fn register(library: &Path, scratch: &Path) -> io::Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    (geteuid(), library).hash(&mut hasher);
    let name = format!("ferrule-vendors-{:016x}", hasher.finish());
    let mut folder = scratch.join(name);
    if DirBuilder::new().mode(0o700).create(&folder).is_err() && !is_private(&folder) {
        // Whoever holds the name could make the program load their code.
        folder = tempfile::Builder::new().prefix("ferrule-vendors-").tempdir_in(scratch)?.keep();
    }
    let mut file = tempfile::NamedTempFile::new_in(&folder)?;
    file.write_all(&[library.as_os_str().as_bytes(), b"\n"].concat())?;
    file.persist(folder.join("driver.icd"))?;
    Ok(folder)
}

fn is_private(folder: &Path) -> bool {
    fs::symlink_metadata(folder)
        .is_ok_and(|it| it.is_dir() && it.uid() == geteuid().as_raw() && it.mode() & 0o077 == 0)
}
