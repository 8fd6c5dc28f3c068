//! The limits of the process's control groups, of version 1 or 2.

use std::fs;
use std::path::{Path, PathBuf};

pub struct Cgroups {
    /// The text of `/proc/self/cgroup`.
    memberships: String,
    /// Where the hierarchies are mounted.
    root: PathBuf,
}

impl Cgroups {
    pub fn of_process() -> Self {
        let memberships = fs::read("/proc/self/cgroup").unwrap_or_default();
        let memberships = String::from_utf8_lossy(&memberships).into_owned();
        Self { memberships, root: "/sys/fs/cgroup".into() }
    }

    /// The bytes past which the process is killed, or slowed to a crawl.
    pub fn memory(&self) -> Option<u64> {
        let (is_unified, groups) = self.groups("memory");
        let names: &[_] =
            if is_unified { &["memory.max", "memory.high"] } else { &["memory.limit_in_bytes"] };
        let files = groups.iter().flat_map(|group| names.iter().map(|name| group.join(name)));
        files.filter_map(|file| read(&file)?.trim().parse().ok()).min()
    }

    /// The threads that it takes to use up the quota of processor time.
    pub fn cores(&self) -> Option<u64> {
        let (is_unified, groups) = self.groups("cpu");
        let cores = |group: &PathBuf| {
            let parse = |text: &str| text.trim().parse::<u64>().ok().filter(|&number| number > 0);
            if is_unified {
                let text = read(&group.join("cpu.max"))?;
                let (quota, period) = text.split_once(' ')?;
                return Some(parse(quota)?.div_ceil(parse(period)?));
            }
            let number = |name| parse(&read(&group.join(name))?);
            Some(number("cpu.cfs_quota_us")?.div_ceil(number("cpu.cfs_period_us")?))
        };
        groups.iter().filter_map(cores).min()
    }

    /// Whether a controller is in version 2, and the folders of the process's group and those above.
    fn groups(&self, controller: &str) -> (bool, Vec<PathBuf>) {
        let path_for = |wanted: &str| {
            self.memberships.lines().find_map(|line| {
                let (controllers, path) = line.split_once(':')?.1.split_once(":/")?;
                controllers.split(',').any(|name| name == wanted).then_some(Path::new(path))
            })
        };
        let (is_unified, mount, own) = match (path_for(controller), path_for("")) {
            (Some(own), _) => (false, self.root.join(controller), own),
            (None, own) => (true, self.root.clone(), own.unwrap_or(Path::new(""))),
        };
        // A container without a namespace of its own has only its own part of the path mounted.
        let mut rest = own.components();
        while !rest.as_path().as_os_str().is_empty() && !mount.join(&rest).is_dir() {
            rest.next();
        }
        (is_unified, rest.as_path().ancestors().map(|group| mount.join(group)).collect())
    }
}

fn read(file: &Path) -> Option<String> {
    fs::read_to_string(file).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limits(memberships: &str, files: &[(&str, &str)]) -> [Option<u64>; 2] {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{text}\n")).unwrap();
        }
        let groups = Cgroups { memberships: memberships.into(), root: root.path().into() };
        [groups.memory(), groups.cores()]
    }

    #[test]
    fn given_version_2_then_the_tightest_limit_on_the_way_up_counts() {
        let files = [
            ("a/b/memory.max", "max"),
            ("a/b/memory.high", "3000"),
            ("a/memory.max", "5000"),
            ("a/b/cpu.max", "max 100000"),
            ("a/cpu.max", "190000 100000"),
        ];
        assert_eq!(limits("0::/a/b\n", &files), [Some(3000), Some(2)]);
        assert_eq!(limits("0::/\n", &files), [None, None]);
        assert_eq!(limits("0::/\n", &[("cpu.max", "1000 100000")]), [None, Some(1)]);
    }

    #[test]
    fn given_version_1_then_limits_are_found_on_a_host_and_in_a_container() {
        let files = [
            ("memory/memory.limit_in_bytes", "9223372036854771712"),
            ("memory/job/memory.limit_in_bytes", "4096"),
            ("cpu/cpu.cfs_quota_us", "-1"),
            ("cpu/job/cpu.cfs_quota_us", "150000"),
            ("cpu/job/cpu.cfs_period_us", "50000"),
        ];
        for path in ["/job", "/docker/f00/job"] {
            let memberships = format!("5:cpuset:/\n4:memory:{path}\n3:cpu,cpuacct:{path}\n0::/\n");
            assert_eq!(limits(&memberships, &files), [Some(4096), Some(3)]);
        }
    }
}
