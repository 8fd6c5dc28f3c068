//! `ferrule register`, `unregister` and `env`.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::built;
use crate::command::{Folder, errors};

/// Succeeds if the system's loader has a platform that is Ferrule's.
const FINDS_FERRULE: &str = "
import ctypes as c
loader, ids, count, name = c.CDLL('libOpenCL.so.1'), (c.c_void_p * 16)(), c.c_uint(), c.create_string_buffer(99)
loader.clGetPlatformIDs(16, ids, c.byref(count))
names = [loader.clGetPlatformInfo(c.c_void_p(it), 0x902, c.c_size_t(99), name, None) or name.value for it in ids[:count.value]]
assert b'Ferrule' in names";

#[test]
fn python_in_a_registered_environment_sees_the_driver_without_activation() {
    let folder = Folder::new();
    let prefix = folder.path("it's a venv");
    assert!(
        Command::new("python3")
            .args(["-m", "venv", "--without-pip"])
            .arg(&prefix)
            .status()
            .unwrap()
            .success()
    );
    let ferrule = |words: &[&str]| {
        let mut command = folder.command(built("ferrule"), words);
        let output =
            command.env("VIRTUAL_ENV", &prefix).env_remove("OCL_ICD_VENDORS").output().unwrap();
        assert!(output.status.success(), "{}", errors(&output));
        output.stdout
    };
    let python = |code| {
        let mut command = folder.command(prefix.join("bin/python"), &["-c", code]);
        command.env_remove("OCL_ICD_VENDORS").output().unwrap()
    };
    // The second time replaces the first.
    for _ in 0..2 {
        ferrule(&["register"]);
        assert!(python(FINDS_FERRULE).status.success(), "{}", errors(&python(FINDS_FERRULE)));
    }
    let report: Value = serde_json::from_slice(&ferrule(&["info", "--json"])).unwrap();
    assert_eq!(report["is_seen_there"], true);

    assert!(ferrule(&["unregister"]).starts_with(b"Ferrule is no longer"));
    assert!(python("import os; assert 'OCL_ICD_VENDORS' not in os.environ").status.success());
    assert!(ferrule(&["unregister"]).starts_with(b"Ferrule was not"));
}

#[test]
fn a_conda_environment_gets_an_entry_and_any_other_folder_is_refused() {
    let folder = Folder::new();
    assert!(
        errors(&folder.output(&["register", "--prefix", "."])).contains("is no conda or virtual")
    );
    fs::create_dir(folder.path("conda-meta")).unwrap();
    folder.text(&["register", "--prefix", "."]);
    let entry = folder.path("etc/OpenCL/vendors/ferrule.icd");
    assert!(fs::read_to_string(&entry).unwrap().ends_with("/libferrule.so\n"));
    folder.text(&["unregister", "--prefix", "."]);
    assert!(!entry.exists());
}

#[test]
fn env_makes_a_shell_see_the_driver_and_info_says_so() {
    let folder = Folder::new();
    fs::create_dir(folder.path("it's empty")).unwrap();
    let shell = |script| {
        let mut command = folder.command("sh".into(), &["-c", script]);
        command.arg(built("ferrule")).env_remove("VIRTUAL_ENV").env_remove("CONDA_PREFIX");
        command.envs(["TMPDIR", "OCL_ICD_VENDORS"].map(|name| (name, folder.path("it's empty"))));
        String::from_utf8(command.output().unwrap().stdout).unwrap()
    };
    assert!(shell(r#""$0" info"#).contains("The loader of the system does NOT see Ferrule"));
    assert!(
        shell(r#"eval "$("$0" env)"; "$0" info"#).contains("The loader of the system sees Ferrule")
    );
}
