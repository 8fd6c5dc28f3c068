//! Lets a test start itself again, as the program of `ferrule run`.

use std::process::{Command, Output};

use crate::built;

const MARK: &str = "FERRULE_TEST_AGAIN";

pub fn is_again() -> bool {
    std::env::var_os(MARK).is_some()
}

/// The words that run only the calling test.
fn words() -> [String; 3] {
    let program = std::env::current_exe().unwrap().to_str().unwrap().to_owned();
    [program, "--exact".into(), std::thread::current().name().unwrap().into()]
}

/// Runs the calling test, which must pass there, with an empty cache.
pub fn run(options: &[&str], settings: &[(&str, &str)]) -> Output {
    let output = output(&[options, &["--"]].concat(), settings);
    let has_passed = String::from_utf8_lossy(&output.stdout).contains("1 passed");
    assert!(has_passed, "the program did not live: {output:?}");
    output
}

/// `before` stands between `ferrule run` and the test.
pub fn output(before: &[&str], settings: &[(&str, &str)]) -> Output {
    let cache = tempfile::tempdir().unwrap();
    let mut command = Command::new(built("ferrule"));
    command.arg("run").args(before).args(words());
    command.env(MARK, "1").env("FERRULE_CACHE_DIR", cache.path()).envs(settings.iter().copied());
    command.output().unwrap()
}
