//! gdb, and the way from a trace to a launch's code.

use std::fs;
use std::process::Command;

use ferrule_client::{Context, Device, Kind, Program};
use serde_json::{Value, json};

use crate::again::{self, is_again};
use crate::built;
use crate::command::errors;

const SOURCE: &str = "int twice(int x) {
    return 2 * x;
}
kernel void reverse(global int* data) {
    local int tile[8];
    int own = get_local_id(0), pair[2] = {own, 7};
    tile[own] = twice(own);
    barrier(CLK_LOCAL_MEM_FENCE);
    int seen = tile[7 - own];
    data[get_global_id(0)] = seen + pair[1];
}";

fn launch(build: impl FnOnce(&Context) -> anyhow::Result<Program>, name: &str) -> Vec<i32> {
    let context = Context::new(Device::first(Kind::Cpu).unwrap()).unwrap();
    let (queue, data) = (context.queue(0).unwrap(), context.allocate::<i32>(16).unwrap());
    queue.launch(&build(&context).unwrap().kernel(name, &[&data]).unwrap(), &[16], &[8]).unwrap();
    queue.read(&data).unwrap()
}

/// Runs the calling test under gdb, whose output must have these parts in order.
fn expect_in_gdb(commands: &[&str], expected: &[&str]) {
    let commands = ["set breakpoint pending on"].iter().chain(commands).flat_map(|&it| ["-ex", it]);
    let words = ["--", "gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off"];
    let words: Vec<_> = words.into_iter().chain(commands).chain(["--args"]).collect();
    let output = again::output(&words, &[("FERRULE_CPU_THREADS", "1"), ("FERRULE_GPU", "0")]);
    let text = String::from_utf8_lossy(&output.stdout);
    let rest =
        expected.iter().try_fold(&*text, |rest, part| Ok(rest.split_once(part).ok_or(part)?.1));
    rest.unwrap_or_else(|part: &&str| panic!("no `{part}` in {text}{}", errors(&output)));
}

#[test]
fn gdb_stops_at_a_line_steps_and_prints() {
    if is_again() {
        return assert_eq!(launch(|it| it.build(SOURCE, "-g"), "reverse")[10], 17);
    }
    expect_in_gdb(
        &[
            "break kernel.cl:2 if x == 3",
            "run",
            "backtrace 2",
            "delete",
            "break kernel.cl:9 if __global_id[0] == 10",
            "continue",
            "print own",
            "print pair",
            "print tile",
            "print __group_id",
            "next",
            "print seen",
            "delete",
            "continue",
        ],
        &[
            "twice (x=3)",
            "reverse (data=",
            "kernel.cl:7",
            "int seen = tile[7 - own];",
            "$1 = 2",
            "$2 = {2, 7}",
            "$3 = {0, 2, 4, 6, 8, 10, 12, 14}",
            "$4 = {1, 0, 0}",
            "seen + pair[1];",
            "$5 = 10",
            "1 passed",
        ],
    );
}

#[test]
fn gdb_stops_in_spirv_with_lines() {
    if is_again() {
        return assert_eq!(launch(|it| it.build_spirv(&spirv_with_lines(), ""), "store")[0], 41);
    }
    let commands =
        ["break made.cl:12", "run", "print answer", "print __local_id", "delete", "continue"];
    expect_in_gdb(&commands, &["store () at made.cl:12", "$1 = 41", "$2 = {0, 0, 0}", "1 passed"]);
}

/// `kernel void store(global int* p) { int answer = 41; *p = answer; }`, on lines 11 and 12.
fn spirv_with_lines() -> Vec<u8> {
    use rspirv::binary::Assemble;
    use rspirv::spirv::*;
    let mut b = rspirv::dr::Builder::new();
    b.set_version(1, 0);
    [Capability::Addresses, Capability::Kernel].into_iter().for_each(|it| b.capability(it));
    b.memory_model(AddressingModel::Physical64, MemoryModel::OpenCL);
    let (file, void, int) = (b.string("made.cl"), b.type_void(), b.type_int(32, 0));
    let [global, own] = [StorageClass::CrossWorkgroup, StorageClass::Function]
        .map(|it| b.type_pointer(None, it, int));
    let (signature, constant) = (b.type_function(void, [global]), b.constant_bit32(int, 41));
    let kernel = b.begin_function(void, None, FunctionControl::NONE, signature).unwrap();
    let pointer = b.function_parameter(global).unwrap();
    b.begin_block(None).unwrap();
    let answer = b.variable(own, None, StorageClass::Function, None);
    b.line(file, 11, 0);
    b.store(answer, constant, None, []).unwrap();
    b.line(file, 12, 0);
    let value = b.load(int, None, answer, None, []).unwrap();
    b.store(pointer, value, None, []).unwrap();
    b.ret().and_then(|()| b.end_function()).unwrap();
    b.name(answer, "answer");
    b.entry_point(ExecutionModel::Kernel, kernel, "store", []);
    b.module().assemble().into_iter().flat_map(u32::to_le_bytes).collect()
}

#[test]
fn a_crash_in_any_kernel_shows_its_name() {
    if is_again() {
        let source =
            "kernel void wild(global int* data) { *(global int*)(ulong)(data[0] & 8 | 16) = 1; }";
        launch(|it| it.build(source, ""), "wild");
    }
    expect_in_gdb(&["run", "backtrace 1"], &["SIGSEGV", "#0", " in wild ()"]);
}

#[test]
fn a_dump_has_the_command_that_shows_a_traced_launch() {
    if is_again() {
        return drop(launch(|it| it.build(SOURCE, "-DUNUSED=1"), "reverse"));
    }
    let folder = tempfile::tempdir().unwrap();
    let [dump, trace] =
        ["a dump", "trace"].map(|name| folder.path().join(name).to_str().unwrap().to_owned());
    let output = again::run(&["--dump", &dump, "--trace", &trace], &[("FERRULE_CPU_QUICK", "0")]);
    assert!(errors(&output).contains("build ms  kernel"));
    let events: Vec<Value> = serde_json::from_slice(&fs::read(trace).unwrap()).unwrap();
    let args = |category: &str| &events.iter().find(|it| it["cat"] == category).unwrap()["args"];
    assert_eq!(
        *args("kernel"),
        json!({"global": [16], "offset": [0], "local": [8], "tier": "optimised"})
    );

    let program = std::path::Path::new(args("variant")["program"].as_str().unwrap());
    let read = |name| fs::read_to_string(program.join(name)).unwrap();
    assert_eq!([read("kernel.cl"), read("options")], [SOURCE, "-DUNUSED=1\n"]);
    let mut shell = Command::new("/bin/sh");
    shell.arg("launches").current_dir(program).env("PATH", built("ferrule").parent().unwrap());
    let shown = String::from_utf8(shell.output().unwrap().stdout).unwrap();
    let report = args("variant")["report"].as_str().unwrap();
    assert!(
        report.contains("region 2") && report.lines().all(|line| shown.contains(line)),
        "{shown}"
    );
}
