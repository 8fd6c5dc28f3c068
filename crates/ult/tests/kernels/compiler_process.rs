//! When the compiler is started, and what a build reports when it is missing, dies or overruns.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use ferrule_binary::language::Language;
use ferrule_binary::protocol::{Build, Input, Job};
use ferrule_runtime::compiler::cache::Cache;
use ferrule_runtime::compiler::{Compiler, compiler};

/// A script around the real compiler, which notes the id of each process.
struct Wrapper(tempfile::TempDir);

impl Wrapper {
    /// `arguments` are those of `serve`: build, seconds and mebibytes.
    fn new(arguments: &str) -> Self {
        let wrapper = Self(tempfile::tempdir().unwrap());
        let real = compiler().path().display();
        let script =
            format!("#!/bin/sh\necho $$ >> \"$0.starts\"\nexec '{real}' serve {arguments}\n");
        // A file that this process wrote could still be open in a child of another test.
        let write = ["-c", r#"printf %s "$1" > "$0" && chmod +x "$0""#];
        let status = Command::new("sh").args(write).arg(wrapper.path("cc")).arg(script).status();
        assert!(status.unwrap().success());
        wrapper
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// As a new application would have it.
    fn client(&self) -> Compiler {
        Compiler::new(self.path("cc"), Some(Cache::new(self.path("cache"), 1 << 20)))
    }

    fn starts(&self) -> Vec<String> {
        fs::read_to_string(self.path("cc.starts")).unwrap().lines().map(String::from).collect()
    }
}

fn build(client: &Compiler, source: &str, options: &str) -> Build {
    let input = Input::Source { text: source.as_bytes(), headers: Vec::new().into() };
    client.build(Job::Compile { input, options, link: true }, &Language::portable())
}

fn kernel_name(build: Build) -> String {
    build.module.expect(&build.log).kernels.remove(0).name
}

#[test]
fn only_a_change_to_a_header_or_its_place_starts_the_compiler_again() {
    let wrapper = Wrapper::new("$2 $3 $4");
    let [first, second] = ["first", "second"].map(|name| wrapper.path(name));
    let options = format!("-I '{}' -I '{}'", first.display(), second.display());
    let write = |folder: &PathBuf, name: &str| {
        fs::create_dir_all(folder).unwrap();
        fs::write(folder.join("k.h"), format!("kernel void {name}() {{}}")).unwrap();
    };
    let built = || {
        (kernel_name(build(&wrapper.client(), "#include <k.h>", &options)), wrapper.starts().len())
    };

    write(&second, "a");
    assert_eq!([built(), built()], [("a".into(), 1), ("a".into(), 1)]);
    write(&second, "b");
    assert_eq!(built(), ("b".into(), 2));
    write(&first, "c");
    assert_eq!([built(), built()], [("c".into(), 3), ("c".into(), 3)]);
}

#[test]
fn one_process_serves_many_builds_and_a_killed_one_is_replaced() {
    let wrapper = Wrapper::new("$2 $3 $4");
    let client = wrapper.client();
    let check = |name| {
        assert_eq!(kernel_name(build(&client, &format!("kernel void {name}() {{}}"), "")), name)
    };
    check("a");
    check("b");
    let [only] = &wrapper.starts()[..] else { panic!("{:?}", wrapper.starts()) };
    assert!(Command::new("sh").args(["-c", "kill -9 $0", only]).status().unwrap().success());
    check("c");
    assert_eq!(wrapper.starts().len(), 2);
}

#[test]
fn a_running_program_keeps_its_compiler_when_the_file_is_replaced_or_removed() {
    let wrapper = Wrapper::new("another-build $3 $4");
    let installed = wrapper.path("installed");
    std::os::unix::fs::symlink(compiler().path(), &installed).unwrap();
    let client = Compiler::new(installed.clone(), None);
    fs::rename(wrapper.path("cc"), &installed).unwrap();
    assert_eq!(kernel_name(build(&client, "kernel void a() {}", "")), "a");
    client.unload();
    fs::remove_file(&installed).unwrap();
    assert_eq!(kernel_name(build(&client, "kernel void b() {}", "")), "b");
}

#[test]
fn each_kernel_of_a_large_program_runs_although_the_compiler_changes_between_them() {
    // Another source on each run, so that the cache does not answer.
    let salt = fastrand::u32(..1 << 30);
    let kernel = |n| format!("kernel void k{n}(global uint* o) {{ *o = table[{n} % 2] + {n}; }}\n");
    let source = format!("constant uint table[] = {{{salt}, 1}};")
        + &(0..1200).map(kernel).collect::<String>();
    let rig = ferrule_ult::rig::Rig::cpu();
    let (program, out) = (rig.build(&source, ""), rig.zeros::<u32>(1));
    for number in [0, 1, 74, 75, 600, 1199] {
        rig.launch(&program.kernel(&format!("k{number}"), &[&out]), &[1], &[]);
        assert_eq!(rig.read(&out), [[salt, 1][number as usize % 2] + number]);
        if number == 74 {
            compiler().unload();
        }
    }
}

#[test]
fn a_missing_or_mismatched_compiler_is_named_in_the_log() {
    let wrapper = Wrapper::new("0.0.1-other $3 $4");
    let log = build(&wrapper.client(), "", "").log;
    assert!(log.contains("/cc stopped") && log.contains("needs build 0.0.1-other"), "{log}");

    let log = build(&Compiler::new(wrapper.path("absent"), None), "", "").log;
    assert!(log.contains("cannot start the compiler") && log.contains("/absent"), "{log}");
}

#[test]
fn a_build_that_never_ends_meets_a_limit() {
    let levels: String = (0..60).map(|n| format!("#define M{} M{n} M{n}\n", n + 1)).collect();
    for (limits, leaf, setting) in [("1 8192", "", "SECONDS"), ("300 100", "1,", "MEMORY")] {
        let source = format!("#define M0 {leaf}\n{levels}constant int all[] = {{ M60 }};");
        let wrapper = Wrapper::new(&format!("$2 {limits}"));
        let log = build(&wrapper.client(), &source, "").log;
        assert!(log.contains(&format!("FERRULE_COMPILER_{setting}")), "{log}");
    }
}
