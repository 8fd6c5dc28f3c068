//! The totals of `ferrule run --check`, which every process of the run adds to one file.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use anyhow::Result;
use ferrule_client::in_scratch_folder;
use ferrule_runtime::check::Count;
use ferrule_runtime::process::complain;
use tempfile::{NamedTempFile, TempDir};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Checked {
    /// Bounds, barriers, races and reads of unwritten local memory
    All,
    /// Only bounds and barriers, which costs much less
    Bounds,
}

pub struct Check {
    counts: NamedTempFile,
    _folder: TempDir,
}

impl Check {
    pub fn start(what: Checked, command: &mut Command) -> Result<Self> {
        // A child may run as another user. Only those who are told the file's name can reach it.
        let folder = in_scratch_folder(|it| TempDir::new_in(it))?;
        fs::set_permissions(&folder, Permissions::from_mode(0o711))?;
        let counts = tempfile::Builder::new().rand_bytes(20).tempfile_in(&folder)?;
        fs::set_permissions(&counts, Permissions::from_mode(0o666))?;
        counts.as_file().set_len(Count::FILE_BYTES as u64)?;
        command.env("FERRULE_CHECK", "/dev/null").env("FERRULE_CHECK_COUNTS", counts.path());
        command.env("FERRULE_CHECK_RACES", if what == Checked::All { "1" } else { "0" });
        // Kernels on a GPU would go unchecked, and seem to pass.
        command.env("FERRULE_GPU", "0");
        Ok(Self { counts, _folder: folder })
    }

    /// Prints the totals, and says whether the program has passed.
    pub fn finish(self) -> Result<bool> {
        let file = fs::read(&self.counts)?;
        let [launches, faults, gaps] =
            [Count::Launches, Count::Faults, Count::Gaps].map(|it| it.read(&file));
        if launches == 0 {
            complain(format_args!("no kernel ran on Ferrule's CPU device, so nothing was checked"));
            return Ok(false);
        }
        let counted = |count, one, many| format!("{count} {}", if count == 1 { one } else { many });
        let (found, ran) =
            (counted(faults, "fault", "faults"), counted(launches, "launch", "launches"));
        let left = match gaps {
            0 => String::new(),
            _ => format!(", and left {} unchecked", counted(gaps, "thing", "things")),
        };
        complain(format_args!("the check found {found} in {ran}{left}"));
        Ok(faults == 0)
    }
}
