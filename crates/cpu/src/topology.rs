//! Which of the process's cores lie near each other.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// Where Linux describes cores and NUMA nodes.
pub const SYSTEM: &str = "/sys/devices/system";

/// Assumed where Linux names no cache.
const USUAL_CACHE_BYTES: u64 = 8 << 20;

/// Ranks cores so that those of one node, one last-level cache and one physical core are neighbours.
#[derive(Default)]
pub struct Topology {
    ranks: BTreeMap<usize, usize>,
}

impl Topology {
    pub fn read(system: &Path, cores: &BTreeSet<usize>) -> Self {
        let nodes = read_list(&system.join("node/online")).into_iter();
        let nodes: Vec<_> =
            nodes.map(|node| read_list(&system.join(format!("node/node{node}/cpulist")))).collect();
        let caches = groups(cores, |core| last_level_cache(system, core).1);
        let siblings = groups(cores, |core| {
            read_list(&system.join(format!("cpu/cpu{core}/topology/thread_siblings_list")))
        });
        let mut order = Vec::from_iter(cores.iter().copied());
        order.sort_by_cached_key(|core| {
            [&nodes, &caches, &siblings].map(|all| all.iter().position(|it| it.contains(core)))
        });
        Self { ranks: order.into_iter().zip(0..).collect() }
    }

    pub fn core_count(&self) -> usize {
        self.ranks.len()
    }

    /// `None` for a core that the process has been given since.
    pub fn rank(&self, core: usize) -> Option<usize> {
        self.ranks.get(&core).copied()
    }
}

/// The last-level caches that `threads` threads on these cores fill. The C library counts those of a
/// whole socket, of which a virtual machine or a container may have a twelfth.
pub fn cache_bytes(system: &Path, cores: &BTreeSet<usize>, threads: u32) -> u64 {
    let (mut bytes, mut left) = (0, threads as usize);
    groups(cores, |core| {
        let (size, sharers) = last_level_cache(system, core);
        bytes += if left > 0 { size } else { 0 };
        left = left.saturating_sub(sharers.intersection(cores).count().max(1));
        sharers
    });
    if bytes > 0 { bytes } else { USUAL_CACHE_BYTES }
}

/// Whether memory has several nodes, so that it matters which thread touches a page first.
pub fn has_several_nodes(system: &Path) -> bool {
    read_list(&system.join("node/online")).len() > 1
}

/// Asks for the group of each core that no earlier group holds, so few files are read.
fn groups(
    cores: &BTreeSet<usize>,
    mut group_of: impl FnMut(usize) -> BTreeSet<usize>,
) -> Vec<BTreeSet<usize>> {
    let (mut groups, mut seen) = (Vec::new(), BTreeSet::<usize>::new());
    for &core in cores {
        if !seen.contains(&core) {
            let group = group_of(core);
            seen.extend(&group);
            groups.push(group);
        }
    }
    groups
}

/// Its size and the cores that share it.
fn last_level_cache(system: &Path, core: usize) -> (u64, BTreeSet<usize>) {
    let at_index = |index: u32| {
        let folder = system.join(format!("cpu/cpu{core}/cache/index{index}"));
        let size = fs::read_to_string(folder.join("size")).ok()?;
        let kibibytes: u64 = size.trim().strip_suffix('K')?.parse().ok()?;
        Some((kibibytes << 10, read_list(&folder.join("shared_cpu_list"))))
    };
    [3, 2].into_iter().find_map(at_index).unwrap_or_default()
}

/// Reads a list such as `0-3,8`.
fn read_list(path: &Path) -> BTreeSet<usize> {
    let range = |text: &str| {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        Some(first.parse::<usize>().ok()?..=last.parse().ok()?)
    };
    let text = fs::read_to_string(path).unwrap_or_default();
    text.trim().split(',').filter_map(range).flatten().collect()
}
