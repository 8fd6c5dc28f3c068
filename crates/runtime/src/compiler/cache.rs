//! The disk cache, which any number of processes of one user share.
//!
//! An entry is a file named by its key: the data, then a checksum of key and data. It appears by a
//! rename, so a reader sees all of it or none; what a power cut damages fails the checksum. No
//! fault here is an error for the caller: the work is just done again.
//!
//! The folder may hold other people's files, which the prefix of our names keeps apart. An entry's
//! modification time is that of its last use, since few disks keep access times exactly.
//!
//! The length of the ledger counts the blocks written. Appending to it is atomic and gives
//! the new total, so a write costs no scan until the total passes the limit.

use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use nix::fcntl::{OFlag, openat, renameat};
use nix::sys::stat::Mode;
use nix::unistd::{UnlinkatFlags, geteuid, gettid, unlinkat};

use crate::process::check_file_size;
use crate::settings::settings;

pub type Key = blake3::Hash;

const BLOCK: u64 = 4096;
const PREFIX: &str = "ferrule-";
const LEDGER: &str = "ferrule-usage";

#[derive(Debug)]
pub struct Cache {
    folder: PathBuf,
    /// In bytes.
    limit: u64,
}

#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Usage {
    pub entries: u64,
    /// In whole blocks.
    pub bytes: u64,
}

impl Cache {
    pub fn new(folder: PathBuf, limit: u64) -> Self {
        Self { folder, limit }
    }

    /// The cache that the settings name; `None` if it is turned off or there is no home folder.
    pub fn configured() -> Option<Self> {
        let limit = settings().cache_mebibytes.saturating_mul(1 << 20);
        Some(Self::new(settings().cache_folder.clone().filter(|_| limit > 0)?, limit))
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn limit(&self) -> u64 {
        self.limit
    }

    /// An error says why the folder is not used.
    pub fn usage(&self) -> io::Result<Usage> {
        Ok(self.entries()?.fold(Usage::default(), |sum, (_, entry)| Usage {
            entries: sum.entries + 1,
            bytes: sum.bytes + blocks(entry.len()) * BLOCK,
        }))
    }

    /// Removes every entry, and nothing else that the folder may hold.
    pub fn clear(&self) -> io::Result<()> {
        match self.open() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            folder => folder.and_then(|folder| self.shrink(&folder, &open_ledger(&folder)?, 0)),
        }
    }

    pub fn read(&self, key: &Key) -> Option<Vec<u8>> {
        let mut file = open_in(&self.open().ok()?, &name_of(key), OFlag::O_RDONLY).ok()?;
        let found = file.metadata().ok()?;
        if !found.is_file() || !is_private(&found) || found.len() > self.limit {
            return None;
        }
        let mut data = vec![0; found.len() as usize];
        file.read_exact(&mut data).ok()?;
        let stored = data.split_off(data.len().checked_sub(blake3::OUT_LEN)?);
        // On a read-only disk nothing is evicted either.
        _ = file.set_modified(SystemTime::now());
        (checksum(key, &data) == *stored).then_some(data)
    }

    pub fn write(&self, key: &Key, data: &[u8]) {
        if let Err(error) = self.try_write(key, data) {
            tracing::info!("the cache in {} is not written: {error}", self.folder.display());
        }
    }

    fn try_write(&self, key: &Key, data: &[u8]) -> io::Result<()> {
        let entry = [data, checksum(key, data).as_bytes()].concat();
        let size = entry.len() as u64;
        check_file_size(size.max(2 * self.limit / BLOCK))?;
        if size > self.limit / 2 {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let folder = self.open().or_else(|_| {
            DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
            self.open()
        })?;

        // Counted first, so that what a killed writer leaves behind is evicted like any entry.
        let mut ledger = open_ledger(&folder)?;
        ledger.write_all(&vec![0; blocks(size) as usize])?;
        let is_full = ledger.stream_position()? * BLOCK > self.limit;

        let name = name_of(key);
        let draft = format!("{name}.{}", gettid());
        let mut file = open_in(&folder, &draft, OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_TRUNC)?;
        let written = (file.write_all(&entry))
            // The disk's own clock is coarser than the one that reads use.
            .map(|()| _ = file.set_modified(SystemTime::now()))
            .and_then(|()| Ok(renameat(&folder, draft.as_str(), &folder, name.as_str())?));
        if written.is_err() {
            _ = unlinkat(&folder, draft.as_str(), UnlinkatFlags::NoRemoveDir);
        }
        if is_full && ledger.try_lock().is_ok() {
            let shrunk = self.shrink(&folder, &ledger, self.limit / 4 * 3);
            // Closing would not release the lock while a forked child holds the descriptor.
            ledger.unlock().and(shrunk)?;
        }
        written
    }

    /// Removes the entries that were used longest ago until at most `goal` bytes remain.
    fn shrink(&self, folder: &File, ledger: &File, goal: u64) -> io::Result<()> {
        let newest_to_go = self.newest_to_go(goal)?;
        let mut total = 0;
        for (name, entry) in self.entries()? {
            if Some(last_use(&entry)) > newest_to_go {
                total += blocks(entry.len());
                continue;
            }
            match unlinkat(folder, name.as_str(), UnlinkatFlags::NoRemoveDir) {
                Ok(()) | Err(nix::Error::ENOENT) => {}
                Err(error) => return Err(error.into()),
            }
        }
        ledger.set_len(total)
    }

    /// Keeps no names, which for a full cache would take over 60 MiB of the application's heap.
    fn newest_to_go(&self, goal: u64) -> io::Result<Option<i64>> {
        if goal == 0 {
            return Ok(Some(i64::MAX));
        }
        let mut uses: Vec<_> =
            self.entries()?.map(|(_, entry)| (last_use(&entry), blocks(entry.len()))).collect();
        uses.sort_unstable();
        let mut kept = 0;
        Ok(uses.into_iter().rev().find_map(|(time, blocks)| {
            kept += blocks * BLOCK;
            (kept > goal).then_some(time)
        }))
    }

    fn entries(&self) -> io::Result<impl Iterator<Item = (String, Metadata)>> {
        let listing = match self.open().and_then(|_| fs::read_dir(&self.folder)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            listing => Some(listing?),
        };
        Ok(listing.into_iter().flatten().flatten().filter_map(|entry| {
            let name = entry.file_name().into_string().ok()?;
            let rest = name.strip_prefix(PREFIX)?;
            let (key, writer) = rest.split_once('.').unwrap_or((rest, "0"));
            Key::from_hex(key).ok().and(writer.parse::<u32>().ok())?;
            Some((name, entry.metadata().ok().filter(Metadata::is_file)?))
        }))
    }

    /// Entries are machine code, so they are reached only through a folder that was checked.
    fn open(&self) -> io::Result<File> {
        let folder =
            File::options().read(true).custom_flags(libc::O_DIRECTORY).open(&self.folder)?;
        if !is_private(&folder.metadata()?) {
            return Err(io::Error::other("another user owns it or can write to it"));
        }
        Ok(folder)
    }
}

fn name_of(key: &Key) -> String {
    format!("{PREFIX}{key}")
}

fn is_private(found: &Metadata) -> bool {
    found.uid() == geteuid().as_raw() && found.mode() & 0o022 == 0
}

fn open_in(folder: &File, name: &str, flags: OFlag) -> io::Result<File> {
    let flags = flags | OFlag::O_CLOEXEC | OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK;
    Ok(openat(folder, name, flags, Mode::S_IRUSR | Mode::S_IWUSR)?.into())
}

fn open_ledger(folder: &File) -> io::Result<File> {
    open_in(folder, LEDGER, OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_APPEND)
}

fn checksum(key: &Key, data: &[u8]) -> blake3::Hash {
    blake3::keyed_hash(key.as_bytes(), data)
}

/// In nanoseconds.
fn last_use(entry: &Metadata) -> i64 {
    entry.mtime().saturating_mul(1_000_000_000).saturating_add(entry.mtime_nsec())
}

fn blocks(bytes: u64) -> u64 {
    bytes.div_ceil(BLOCK).max(1)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    fn fresh(limit: u64) -> (tempfile::TempDir, Cache) {
        let home = tempfile::tempdir().unwrap();
        let cache = Cache::new(home.path().join("a b/ferrule"), limit);
        (home, cache)
    }

    fn key(number: u32) -> Key {
        blake3::hash(&number.to_le_bytes())
    }

    fn path_of(cache: &Cache, number: u32) -> PathBuf {
        cache.folder().join(name_of(&key(number)))
    }

    #[test]
    fn a_damaged_or_misplaced_entry_is_a_miss() {
        let (_home, cache) = fresh(1 << 20);
        cache.write(&key(1), b"machine code");
        assert_eq!(cache.read(&key(1)).unwrap(), b"machine code");
        let intact = fs::read(path_of(&cache, 1)).unwrap();

        fs::copy(path_of(&cache, 1), path_of(&cache, 2)).unwrap();
        assert_eq!(cache.read(&key(2)), None);
        for place in 0..intact.len() {
            let mut flipped = intact.clone();
            flipped[place] ^= 1;
            for damaged in [&flipped, &intact[..place]] {
                fs::write(path_of(&cache, 1), damaged).unwrap();
                assert_eq!(cache.read(&key(1)), None);
            }
        }
    }

    #[test]
    fn what_others_can_write_is_not_used() {
        let (_home, cache) = fresh(1 << 20);
        cache.write(&key(1), b"code");
        assert_eq!(fs::metadata(cache.folder()).unwrap().mode() & 0o777, 0o700);

        fs::set_permissions(cache.folder(), fs::Permissions::from_mode(0o770)).unwrap();
        cache.write(&key(2), b"code");
        assert_eq!(cache.read(&key(1)), None);
        assert!(cache.usage().is_err() && !path_of(&cache, 2).exists());

        fs::set_permissions(cache.folder(), fs::Permissions::from_mode(0o700)).unwrap();
        fs::set_permissions(path_of(&cache, 1), fs::Permissions::from_mode(0o606)).unwrap();
        assert_eq!(cache.read(&key(1)), None);
    }

    #[test]
    fn writers_side_by_side_stay_within_the_limit() {
        let (_home, cache) = fresh(64 * BLOCK);
        let data = |number: u32| vec![number as u8; 5000];
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    for number in 0..200 {
                        cache.write(&key(number), &data(number));
                        assert!(cache.read(&key(number)).is_none_or(|read| read == data(number)));
                    }
                });
            }
        });
        (200..300).for_each(|number| cache.write(&key(number), &data(number)));
        assert!((cache.limit() / 2..=cache.limit()).contains(&cache.usage().unwrap().bytes));
        assert_eq!(cache.read(&key(0)), None);
    }

    #[test]
    fn clearing_removes_entries_and_drafts_only() {
        let (_home, cache) = fresh(1 << 20);
        cache.clear().unwrap();
        cache.write(&key(1), b"code");
        fs::write(path_of(&cache, 2).with_extension("77"), "left by a killed writer").unwrap();
        let (hash, named) = (key(3).to_string(), name_of(&key(3)));
        let others = ["notes.txt", "usage", &hash, &format!("{hash}.1"), &format!("{named}.tar")];
        let others = others.map(|name| cache.folder().join(name));
        others.iter().for_each(|path| fs::write(path, "someone's own").unwrap());
        assert_eq!(cache.usage().unwrap(), Usage { entries: 2, bytes: 2 * BLOCK });
        cache.clear().unwrap();
        assert_eq!(cache.usage().unwrap(), Usage::default());
        assert!(others.iter().all(|path| fs::read(path).unwrap() == b"someone's own"));
    }

    #[test]
    fn an_entry_that_is_read_again_and_again_outlives_newer_ones() {
        let (_home, cache) = fresh(16 * BLOCK);
        cache.write(&key(0), b"in use");
        for number in 1..100 {
            cache.write(&key(number), b"used once");
            assert!(cache.read(&key(0)).is_some(), "evicted by write {number}");
        }
        assert_eq!(cache.read(&key(1)), None);
    }
}
