//! `ferrule register`, `unregister` and `env`: the ways for a loader to see the driver without `ferrule run`.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use ferrule_client::Driver;

use crate::{installation, print};

/// These are below the root, or below an environment's prefix.
const VENDORS: &str = "etc/OpenCL/vendors";
const ENTRY: &str = "ferrule.icd";
/// The drivers that the environment's Python shows to any loader. Debian 12's reads only one folder.
const PYTHON_VENDORS: &str = "etc/OpenCL/ferrule-vendors";
const PYTHON_HOOK: &str = "ferrule-opencl.pth";

/// Python runs such a line at its start, so that a kernel of Jupyter's needs no activated environment.
fn python_hook() -> String {
    format!(
        "import os, sys; v = os.path.join(sys.prefix, '{PYTHON_VENDORS}/'); \
         'OCL_ICD_VENDORS' in os.environ or not os.path.isdir(v) \
         or os.environ.update(OCL_ICD_VENDORS=v, FERRULE_WHEEL='0')\n"
    )
}

#[derive(clap::Args, Default)]
pub struct Where {
    /// For every program on this machine, which needs root [default: the active environment, if there is one]
    #[arg(long)]
    system: bool,
    /// For the conda or virtual environment in this folder
    #[arg(long, value_name = "FOLDER", conflicts_with = "system")]
    prefix: Option<PathBuf>,
}

pub enum Place {
    System,
    Environment(PathBuf),
}

impl Where {
    pub fn place(&self) -> Result<Place> {
        let variable = |name| std::env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
        // A virtual environment may be active within conda's.
        let prefix = self
            .prefix
            .clone()
            .or_else(|| variable("VIRTUAL_ENV").or_else(|| variable("CONDA_PREFIX")));
        let Some(prefix) = prefix.filter(|_| !self.system) else { return Ok(Place::System) };
        let is_environment = is_conda(&prefix) || prefix.join("pyvenv.cfg").is_file();
        ensure!(is_environment, "{} is no conda or virtual environment", prefix.display());
        Ok(Place::Environment(std::path::absolute(prefix)?))
    }
}

fn is_conda(prefix: &Path) -> bool {
    prefix.join("conda-meta").is_dir()
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Those of the environment's Pythons.
fn hooks(prefix: &Path) -> Vec<PathBuf> {
    let folders = entries(&prefix.join("lib"))
        .filter(|it| !it.is_symlink())
        .map(|it| it.join("site-packages"));
    folders.filter(|it| it.is_dir()).map(|it| it.join(PYTHON_HOOK)).collect()
}

/// For all users to read, whatever the umask. A package manager's file may be linked into other environments.
fn write(path: &Path, content: &[u8]) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    let replace = || {
        let missing: Vec<_> = folder.ancestors().take_while(|it| !it.exists()).collect();
        DirBuilder::new().recursive(true).create(folder)?;
        missing.iter().try_for_each(|it| fs::set_permissions(it, Permissions::from_mode(0o755)))?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(content)?;
        file.as_file().set_permissions(Permissions::from_mode(0o644))?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    replace().map_err(|error| refused(path, error))
}

fn refused(path: &Path, error: io::Error) -> anyhow::Error {
    let advice = match error.kind() {
        io::ErrorKind::PermissionDenied => {
            "; use sudo, or activate a conda or virtual environment of your own"
        }
        _ => "",
    };
    anyhow::anyhow!("cannot change {}: {}{advice}", path.display(), error.kind())
}

impl Place {
    pub fn name(&self) -> String {
        match self {
            Self::System => "the system".into(),
            Self::Environment(prefix) => format!("the environment {}", prefix.display()),
        }
    }

    /// The file that the place's own loader reads. A virtual environment has no loader.
    fn entry(&self) -> Option<PathBuf> {
        match self {
            Self::System => Some(Path::new("/").join(VENDORS).join(ENTRY)),
            Self::Environment(prefix) => is_conda(prefix).then(|| prefix.join(VENDORS).join(ENTRY)),
        }
    }

    pub fn register(&self) -> Result<()> {
        let library = [installation::library()?.as_os_str().as_bytes(), b"\n"].concat();
        self.entry().iter().try_for_each(|entry| write(entry, &library))?;
        if let Self::Environment(prefix) = self {
            remove_python_files(prefix)?;
            let vendors = prefix.join(PYTHON_VENDORS);
            write(&vendors.join(ENTRY), &library)?;
            // Of two files with one name, the first stays.
            for other in
                entries(&prefix.join(VENDORS)).chain(entries(&Path::new("/").join(VENDORS)))
            {
                _ = symlink(&other, vendors.join(other.file_name().unwrap_or_default()));
            }
            hooks(prefix).iter().try_for_each(|hook| write(hook, python_hook().as_bytes()))?;
        }
        print(format!("Registered Ferrule with {}.\n", self.name()))
    }

    pub fn unregister(&self) -> Result<()> {
        let mut was_there = self.entry().map_or(Ok(false), |entry| remove(&entry))?;
        if let Self::Environment(prefix) = self {
            was_there |= remove_python_files(prefix)?;
        }
        let verb = if was_there { "is no longer" } else { "was not" };
        print(format!("Ferrule {verb} registered with {}.\n", self.name()))
    }

    /// Has a command find what a program of this place would: its loader, and what its Python sets.
    pub fn imitate(&self, command: &mut Command) {
        let Self::Environment(prefix) = self else { return };
        if is_conda(prefix) && prefix.join("lib/libOpenCL.so.1").exists() {
            command.env("LD_LIBRARY_PATH", prefix.join("lib"));
        } else if hooks(prefix).iter().any(|it| it.exists())
            && std::env::var_os("OCL_ICD_VENDORS").is_none()
        {
            command.env("OCL_ICD_VENDORS", prefix.join(PYTHON_VENDORS).join(""));
        }
    }
}

fn remove_python_files(prefix: &Path) -> Result<bool> {
    let vendors = prefix.join(PYTHON_VENDORS);
    let files = hooks(prefix).into_iter().chain(entries(&vendors));
    let removed = files.map(|file| remove(&file)).collect::<Result<Vec<_>>>()?;
    _ = fs::remove_dir(vendors);
    Ok(removed.contains(&true))
}

/// Says whether the file was there.
fn remove(path: &Path) -> Result<bool> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        result => result.map(|()| true).map_err(|error| refused(path, error)),
    }
}

/// `ferrule env`
pub fn print_settings() -> Result<()> {
    let mut command = Command::new("");
    let line = |(name, value): (&OsStr, Option<&OsStr>)| match value {
        Some(value) => {
            let quoted = value
                .as_bytes()
                .split(|&byte| byte == b'\'')
                .collect::<Vec<_>>()
                .join(&br"'\''"[..]);
            [b"export ", name.as_bytes(), b"='", &quoted, b"'\n"].concat()
        }
        None => [b"unset ", name.as_bytes(), b"\n"].concat(),
    };
    let driver =
        Driver::new(&installation::library()?).context("cannot make a folder of vendors")?;
    print(driver.select(&mut command).get_envs().flat_map(line).collect::<Vec<_>>())
}
