//! The cores that the process may use, as opposed to those of the thread that happens to call.

use std::ffi::{CStr, CString, c_int, c_void};
use std::fs;

use super::PerProcess;

/// Linux supports 8192 cores so far.
const MOST_WORDS: usize = (1 << 20) / 64;

/// An affinity mask of any length.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Cores(Vec<u64>);

impl Cores {
    /// Those of all threads together, and of OpenMP's places, at the first call in this process.
    pub fn of_process() -> &'static Self {
        static CORES: PerProcess<Cores> = PerProcess::new();
        CORES.get(|| {
            let mut cores = Self::of_thread(0).unwrap_or_default();
            // SAFETY: `sysconf` takes any name.
            if i64::from(cores.count()) < unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) } {
                let threads = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
                let ids = threads.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
                ids.filter_map(Self::of_thread).for_each(|other| cores.include(&other));
                openmp_places().into_iter().for_each(|core| cores.insert(core));
            }
            cores
        })
    }

    /// The id 0 names the calling thread.
    pub fn of_thread(id: libc::pid_t) -> Option<Self> {
        Self::read_with(|words| {
            // SAFETY: the size is that of the buffer.
            let status = unsafe {
                libc::sched_getaffinity(id, size_of_val(words), words.as_mut_ptr().cast())
            };
            nix::Error::result(status).map(drop)
        })
    }

    /// The kernel refuses a buffer that is shorter than its own masks.
    fn read_with(read: impl Fn(&mut [u64]) -> nix::Result<()>) -> Option<Self> {
        let mut words = vec![0; 16];
        loop {
            match read(&mut words) {
                Ok(()) => return Some(Self(words)),
                Err(nix::Error::EINVAL) if words.len() < MOST_WORDS => {
                    words.resize(4 * words.len(), 0)
                }
                Err(_) => return None,
            }
        }
    }

    /// Confines the calling thread, and says whether that was allowed.
    pub fn apply(&self) -> bool {
        let (size, mask) = self.as_raw();
        // SAFETY: the size is that of the mask.
        unsafe { libc::sched_setaffinity(0, size, mask) == 0 }
    }

    pub(super) fn as_raw(&self) -> (usize, *const libc::cpu_set_t) {
        (size_of_val(&self.0[..]), self.0.as_ptr().cast())
    }

    pub fn count(&self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> {
        (0..64 * self.0.len()).filter(|core| self.0[core / 64] >> (core % 64) & 1 != 0)
    }

    pub fn without(&self, core: usize) -> Self {
        let mut rest = self.clone();
        if let Some(word) = rest.0.get_mut(core / 64) {
            *word &= !(1 << (core % 64));
        }
        rest
    }

    fn insert(&mut self, core: usize) {
        if let Some(word) = self.0.get_mut(core / 64) {
            *word |= 1 << (core % 64);
        }
    }

    fn include(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own |= other);
    }
}

/// Under `OMP_PROC_BIND`, GNU OpenMP pins the main thread before `main`, and only its list of places
/// still tells which cores the process was given.
fn openmp_places() -> Vec<usize> {
    unsafe extern "C" fn visit(
        object: *mut libc::dl_phdr_info,
        _: usize,
        names: *mut c_void,
    ) -> i32 {
        // SAFETY: the loader passes a loaded object, and the list from below.
        let (name, names) =
            unsafe { (CStr::from_ptr((*object).dlpi_name), &mut *names.cast::<Vec<CString>>()) };
        // Python wheels bring copies with names of their own.
        if name.to_bytes().windows(7).any(|part| part == b"libgomp") {
            names.push(name.into());
        }
        0
    }
    let mut names = Vec::<CString>::new();
    // SAFETY: `visit` expects such a list.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut names).cast()) };
    names.iter().filter_map(|name| places_of(name)).flatten().collect()
}

fn places_of(library: &CStr) -> Option<Vec<usize>> {
    // SAFETY: nothing new is loaded, and the functions have the types that OpenMP gives them.
    unsafe {
        let handle =
            libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD).as_mut()?;
        let handle = std::ptr::from_mut(handle);
        let find =
            |name: &CStr| Some(libc::dlsym(handle, name.as_ptr())).filter(|it| !it.is_null());
        let read = || {
            // LLVM's runtime, installed under this name, would start up and pin this thread.
            find(c"__kmpc_begin").is_none().then_some(())?;
            let count: extern "C" fn() -> c_int = std::mem::transmute(find(c"omp_get_num_places")?);
            let size: extern "C" fn(c_int) -> c_int =
                std::mem::transmute(find(c"omp_get_place_num_procs")?);
            let list: unsafe extern "C" fn(c_int, *mut c_int) =
                std::mem::transmute(find(c"omp_get_place_proc_ids")?);
            let cores = (0..count()).flat_map(|place| {
                let mut ids = vec![0; size(place) as usize];
                list(place, ids.as_mut_ptr());
                ids
            });
            Some(cores.map(|id| id as usize).collect())
        };
        let cores = read();
        libc::dlclose(handle);
        cores
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mask_of_8192_cores_is_read_whole() {
        let cores = Cores::read_with(|words| {
            let mask = words.get_mut(..8192 / 64).ok_or(nix::Error::EINVAL)?;
            (mask[0], mask[100]) = (1, 0b110);
            Ok(())
        });
        let cores = cores.unwrap();
        assert_eq!([cores.count(), cores.without(6401).count()], [3, 2]);
    }
}
