//! Runs a test in a process of its own, for what concerns a whole process.

use std::process::Output;

const INSIDE: &str = "FERRULE_TEST_ALONE";

/// Runs the calling test again, in a copy of this executable that has these variables and no cache.
/// There it calls `body` and returns `None`.
pub fn run_alone(variables: &[(&str, &str)], body: impl FnOnce()) -> Option<Output> {
    if std::env::var_os(INSIDE).is_some() {
        // The harness may have left its line unfinished.
        println!();
        body();
        return None;
    }
    let name = std::thread::current().name().unwrap().to_owned();
    let output = ferrule_client::this_executable()
        .args(["--exact", &name, "--nocapture"])
        .envs([(INSIDE, "1"), ("FERRULE_CACHE_SIZE", "0")].iter().chain(variables).copied())
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("running 1 test"));
    Some(output)
}

/// Like [`run_alone`], and expects success. Returns what the copy printed.
pub fn alone_with(variables: &[(&str, &str)], body: impl FnOnce()) -> Option<String> {
    let Output { status, stdout, stderr } = run_alone(variables, body)?;
    assert!(status.success(), "{status}: {}", String::from_utf8_lossy(&stderr));
    Some(String::from_utf8(stdout).unwrap())
}

pub fn alone(body: impl FnOnce()) {
    alone_with(&[], body);
}

/// The lines that start with `>`, without it.
pub fn marked_lines(text: &str) -> Vec<String> {
    text.lines().filter_map(|line| line.strip_prefix('>')).map(String::from).collect()
}

/// The process's address space and its resident part, in MiB.
pub fn mebibytes() -> [usize; 2] {
    let sizes = std::fs::read_to_string("/proc/self/statm").unwrap();
    let mut pages = sizes.split(' ').map(|pages| pages.parse::<usize>().unwrap());
    [0; 2].map(|_| pages.next().unwrap() >> 8)
}
