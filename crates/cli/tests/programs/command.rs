//! Each subcommand of `ferrule`.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

use crate::built;

const KERNELS: &str = "
kernel void twice(global int* data) { data[get_global_id(0)] *= 2; }
kernel void stage(global int* data) {
    local int staged[64];
    staged[get_local_id(0)] = data[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    data[get_global_id(0)] = staged[63 - get_local_id(0)];
}";

/// A working folder with its own cache and a file of kernels.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Folder {
        let folder = Folder(TempDir::new().unwrap());
        fs::write(folder.path("kernels.cl"), KERNELS).unwrap();
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn command(&self, program: PathBuf, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(&self.0).env("TMPDIR", self.0.path());
        command.env("FERRULE_CACHE_DIR", self.path("cache"));
        command
    }

    pub fn output(&self, arguments: &[&str]) -> Output {
        self.command(built("ferrule"), arguments).output().unwrap()
    }

    pub fn text(&self, arguments: &[&str]) -> String {
        let output = self.output(arguments);
        assert!(output.status.success(), "{arguments:?}: {}", errors(&output));
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.text(arguments)).unwrap()
    }
}

pub fn errors(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

#[test]
fn a_mistake_gets_one_line_and_a_failing_status() {
    let folder = Folder::new();
    for (arguments, cause) in [
        (&["inf"][..], "'inf'"),
        (&["info", "--jsno"], "--jsno"),
        (&["run"], "PROGRAM"),
        (&["run", "--trac", "file", "true"], "--trac"),
        (&["run", "--", "./absent"], "cannot run ./absent"),
        (&["run", "--trace", "absent/trace", "true"], "cannot write absent/trace"),
        (&["run", "--driver", "./absent.so", "true"], "absent.so is missing"),
        (&["compile", "absent.cl"], "cannot read absent.cl"),
        (&["compile", "kernels.cl", "--device", "tpu"], "'tpu'"),
        (&["compile", "kernels.cl", "--kernel", "thrice"], "no kernel thrice"),
        (&["compile", "kernels.cl", "--local-size", "64,64"], "1 to 1024"),
        (&["cache", "empty"], "'empty'"),
    ] {
        let output = folder.output(arguments);
        let errors = errors(&output);
        assert!(!output.status.success(), "{arguments:?}");
        assert!(errors.lines().count() == 1 && errors.contains(cause), "{arguments:?}: {errors}");
    }
}

#[test]
fn info_tries_the_cpu_even_through_a_link() {
    let folder = Folder::new();
    symlink(built("ferrule"), folder.path("link")).unwrap();
    let output = folder.command(folder.path("link"), &["info", "--json"]).output().unwrap();
    assert!(output.status.success(), "{}", errors(&output));
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let cpu = report["devices"].as_array().unwrap().last().unwrap();
    assert_eq!((&cpu["kind"], &cpu["error"]), (&"cpu".into(), &Value::Null));
}

#[test]
fn info_fails_when_kernels_cannot_be_built() {
    let folder = Folder::new();
    let mut info = folder.command(built("ferrule"), &["info"]);
    let output = info.env("FERRULE_COMPILER", folder.path("absent")).output().unwrap();
    assert!(!output.status.success());
    assert!(String::from_utf8_lossy(&output.stdout).contains("absent"));
}

#[test]
fn run_passes_on_arguments_and_status() {
    let folder = Folder::new();
    let script = ["sh", "-c", r#"cat "$OCL_ICD_VENDORS"*.icd; echo "$1"; exit 7"#, "sh", "--a 'b'"];
    for start in [&["run"][..], &["run", "--"], &["run", "--trace", "trace.json", "--"]] {
        let output = folder.output(&[start, &script].concat());
        let expected =
            format!("{}\n--a 'b'\n", built("libferrule.so").canonicalize().unwrap().display());
        assert_eq!(String::from_utf8_lossy(&output.stdout), expected);
        assert_eq!(output.status.code(), Some(7));
    }
}

#[test]
fn a_terminated_run_stops_its_program_and_closes_the_trace() {
    let folder = Folder::new();
    let script = "kill $PPID; exec sleep 100";
    let output = folder.output(&["run", "--trace", "trace.json", "sh", "-c", script]);
    assert_eq!(output.status.code(), Some(128 + 15));
    serde_json::from_slice::<Value>(&fs::read(folder.path("trace.json")).unwrap()).unwrap();
}

#[test]
fn a_trace_of_several_processes_is_valid_json() {
    let (folder, name) = (Folder::new(), r#"it's a "trace".json"#);
    let ferrule = built("ferrule").display().to_string();
    let output = folder.output(&[
        "run",
        "--trace",
        name,
        "sh",
        "-c",
        r#""$0" info & "$0" info; wait"#,
        &ferrule,
    ]);
    let events: Vec<Value> = serde_json::from_slice(&fs::read(folder.path(name)).unwrap()).unwrap();
    for (category, name) in [
        ("api", "clBuildProgram"),
        ("build", "front end"),
        ("kernel", "square"),
        ("transfer", "read buffer"),
    ] {
        let count = events.iter().filter(|it| it["cat"] == category && it["name"] == name).count();
        assert!(count >= 2, "{count} events for {name}");
    }
    assert!(errors(&output).contains("  square\n"), "{}", errors(&output));
}

#[test]
fn a_trace_replaces_an_earlier_trace_and_no_other_file() {
    let folder = Folder::new();
    for _ in 0..2 {
        folder.text(&["run", "--trace", "trace.json", "true"]);
    }
    fs::write(folder.path("list.json"), "[\n1]").unwrap();
    for name in ["kernels.cl", "list.json"] {
        let before = fs::read(folder.path(name)).unwrap();
        assert!(errors(&folder.output(&["run", "--trace", name, "true"])).contains("no trace"));
        assert_eq!(fs::read(folder.path(name)).unwrap(), before);
    }
    assert!(!folder.output(&["run", "--trace", "python3", "absent.py"]).status.success());
    assert!(!folder.path("python3").exists());
}

#[test]
fn a_trace_goes_whole_into_a_pipe() {
    let ferrule = built("ferrule").display().to_string();
    let script = r#""$0" info > /dev/null"#;
    let events =
        Folder::new().json(&["run", "--trace", "/dev/stdout", "sh", "-c", script, &ferrule]);
    assert!(events.as_array().unwrap().iter().any(|event| event["name"] == "square"));
}

#[test]
fn closed_pipes_change_no_status() {
    let folder = Folder::new();
    fs::write(folder.path("wrong.cl"), "wrong").unwrap();
    for (arguments, status) in [
        (&["inf"][..], 2),
        (&["--help"], 0),
        (&["info"], 0),
        (&["compile", "kernels.cl"], 0),
        (&["compile", "wrong.cl"], 1),
        (&["run", "--check", "--trace", "/dev/stdout", "true"], 1),
        (&["run", "--trace", "/dev/stdout", "true"], 0),
    ] {
        let (_, closed) = std::io::pipe().unwrap();
        let mut command = folder.command(built("ferrule"), arguments);
        command.env("FERRULE_LOG", "debug").env("FERRULE_CPU_THREADS", "many");
        command.stdout(closed.try_clone().unwrap()).stderr(closed);
        assert_eq!(command.status().unwrap().code(), Some(status), "{arguments:?}");
    }
}

#[test]
fn run_works_where_tmpdir_cannot_be_written() {
    let folder = Folder::new();
    let script = r#"cat "$OCL_ICD_VENDORS"*.icd"#;
    let mut run = folder.command(built("ferrule"), &["run", "--check", "sh", "-c", script]);
    let output =
        run.env("TMPDIR", "/proc").env("XDG_RUNTIME_DIR", folder.0.path()).output().unwrap();
    assert!(output.stdout.ends_with(b"libferrule.so\n"), "{}", errors(&output));
}

#[test]
fn compile_overwrites_none_of_its_inputs() {
    let folder = Folder::new();
    fs::write(folder.path("main.cl"), "#include \"kernels.cl\"").unwrap();
    symlink("kernels.cl", folder.path("link")).unwrap();
    for (source, output) in
        [("kernels.cl", "./kernels.cl"), ("kernels.cl", "link"), ("main.cl", "kernels.cl")]
    {
        assert!(errors(&folder.output(&["compile", source, "-o", output])).contains("inputs"));
        assert_eq!(fs::read_to_string(folder.path("kernels.cl")).unwrap(), KERNELS);
    }
}

#[test]
fn compile_finds_headers_in_folders_whose_names_are_not_utf_8() {
    let folder = Folder::new();
    let write = |name: &[u8], text| {
        let path = folder.0.path().join(OsStr::from_bytes(name));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    };
    write(b"caf\xe9/a.cl", "#include \"a.h\"\n#include <b.h>\nkernel void a(global A* a, B b) {}");
    write(b"caf\xe9/a.h", "typedef int A;");
    write(b"donn\xe9es/b.h", "typedef int B;");
    let arguments = [&b"caf\xe9/a.cl"[..], b"--options", b"-I donn\xe9es"].map(OsStr::from_bytes);
    let output = folder.command(built("ferrule"), &["compile"]).args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", errors(&output));
}

#[test]
fn compile_shows_each_listing() {
    let folder = Folder::new();
    let report = folder.json(&["compile", "kernels.cl", "--json"]);
    assert_eq!((&report[1]["kernel"], &report[1]["local_bytes"]), (&"stage".into(), &256.into()));
    for (device, show, expected) in [
        ("cpu", "report", "lanes"),
        ("cpu", "ir", "define "),
        ("avx2", "asm", "ymm"),
        ("gpu", "ptx", ".entry"),
    ] {
        let text = folder.text(&[
            "compile",
            "kernels.cl",
            "--kernel",
            "twice",
            "--device",
            device,
            "--show",
            show,
        ]);
        assert!(text.contains(expected), "{device} {show}: {text}");
    }
    assert!(folder.text(&["compile", "kernels.cl", "--show", "ptx"]).contains(".entry"));
}

#[test]
fn compile_accepts_only_what_the_chosen_device_can_run() {
    let folder = Folder::new();
    let source = "__attribute__((intel_reqd_sub_group_size(16))) kernel void k() {}";
    fs::write(folder.path("narrow.cl"), source).unwrap();
    folder.text(&["compile", "narrow.cl", "--device", "avx2"]);
    let refused = folder.output(&["compile", "narrow.cl", "--device", "gpu", "--show", "ptx"]);
    assert!(!refused.status.success());
    assert!(errors(&refused).contains("requires sub-groups of 16, and the device offers [32]"));
}

#[test]
fn compile_writes_a_program_binary() {
    let folder = Folder::new();
    assert_eq!(folder.text(&["compile", "kernels.cl", "-o", "kernels.bin"]), "");
    let saved =
        ferrule_binary::container::load(&fs::read(folder.path("kernels.bin")).unwrap(), &[0; 32]);
    assert!(saved.is_ok());
}

#[test]
fn compile_finds_headers_and_names_the_file_in_errors() {
    let (folder, name) = (Folder::new(), r#"it's "here"/a.cl"#);
    fs::create_dir(folder.path(name).parent().unwrap()).unwrap();
    fs::write(folder.path(name), "#include \"a.h\"\nkernel void a(global T* out) { *out = X; }")
        .unwrap();
    fs::write(folder.path(name).with_extension("h"), "typedef int T;").unwrap();
    fs::write(folder.path("a.h"), "#error the working folder's header").unwrap();
    folder.text(&["compile", name, "--options", "-D X=1"]);
    let output = folder.output(&["compile", name]);
    assert!(!output.status.success());
    assert!(errors(&output).contains(&format!("{name}:2:")), "{}", errors(&output));
}

#[test]
fn cache_counts_and_clears_entries() {
    let folder = Folder::new();
    let entries = || folder.json(&["cache", "--json"])["entries"].as_u64().unwrap();
    assert_eq!(entries(), 0);
    folder.text(&["compile", "kernels.cl", "-o", "kernels.bin"]);
    assert!(entries() > 0);
    folder.text(&["cache", "clear"]);
    assert_eq!(entries(), 0);
}

#[test]
fn manual_and_completions_know_the_options() {
    let folder = Folder::new();
    assert!(folder.text(&["completions", "bash"]).contains("--trace"));
    folder.text(&["manual", "."]);
    assert!(fs::read_to_string(folder.path("ferrule-run.1")).unwrap().contains("trace"));
}
