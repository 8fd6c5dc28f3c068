//! The options of `ferrule compile` that look into the compiler.

use std::fs;

use ferrule_binary::code::{Code, Variant};
use ferrule_binary::container::{self, CodeKey, Saved};
use ferrule_client::{Context, Device, Kind};
use serde_json::Value;

use crate::built;
use crate::command::{Folder, errors};

fn compile<'a>(arguments: &[&'a str]) -> Vec<&'a str> {
    [&["compile", "kernels.cl", "--kernel", "twice"], arguments].concat()
}

fn names(entries: &Value) -> Vec<&str> {
    entries.as_array().unwrap().iter().map(|entry| entry["pass"].as_str().unwrap()).collect()
}

#[test]
fn the_listed_passes_are_dumped_verified_and_timed() {
    let folder = Folder::new();
    for (device, generator) in [("cpu", "generate-code"), ("gpu", "generate-ptx")] {
        let listed = folder.json(&["compile", "--list-passes", "--device", device, "--json"]);
        let table = folder.text(&["compile", "--list-passes", "--device", device]);
        assert!(table.lines().map(|line| line.split(' ').next().unwrap()).eq(names(&listed)));

        let options = ["--dump-after", "all", "--verify-each", "--time-passes", "--json"];
        let plain = ["--device", device, "--show", "asm"];
        let kernel = &folder.json(&compile(&[&plain[..], &options].concat()))[0];
        assert_eq!(kernel["text"], folder.text(&compile(&plain)));
        let (dumped, timed) = (names(&kernel["dumps"]), names(&kernel["times"]));
        assert!(dumped.contains(&"inline") && dumped.iter().all(|it| names(&listed).contains(it)));
        assert!(timed.contains(&"inline") && timed.contains(&generator), "{timed:?}");
    }
    let text = folder.text(&compile(&["--dump-after", "inline,specialise", "--time-passes"]));
    assert!(text.starts_with("; *** twice: after inline (ran)\n") && text.ends_with(" total\n"));
    assert_eq!(text.matches("; *** ").count(), 2);
}

#[test]
fn a_switched_off_pass_changes_the_listing_and_nothing_that_is_kept() {
    let folder = Folder::new();
    let usual = folder.text(&compile(&["--show", "ptx"]));
    let entries = || folder.json(&["cache", "--json"])["entries"].clone();
    let before = entries();
    assert_ne!(folder.text(&compile(&["--show", "ptx", "--disable", "coarsen"])), usual);
    assert_eq!((entries(), folder.text(&compile(&["--show", "ptx"]))), (before, usual));
}

#[test]
fn a_mistake_about_passes_gets_one_line() {
    let folder = Folder::new();
    for (arguments, cause) in [
        (&["--disable", "coarsen"][..], "no pass `coarsen`"),
        (&["--disable", "all"], "no pass `all`"),
        (&["--dump-after", "inlnie"], "no pass `inlnie`"),
        (&["--disable", "inline"], "`inline` cannot be switched off"),
        (&["--disable", "inline", "--json"], "`inline` cannot be switched off"),
        (&["--disable", "simplify", "-o", "k.bin"], "cannot be used with"),
        (&["--variant", "narrow fast"], "`fast` is none of"),
        (&["--variant", "checked", "--device", "gpu"], "only the CPU"),
    ] {
        let output = folder.output(&compile(arguments));
        let errors = errors(&output);
        assert!(!output.status.success() && !folder.path("k.bin").exists(), "{arguments:?}");
        assert!(errors.lines().count() == 1 && errors.contains(cause), "{arguments:?}: {errors}");
    }
}

fn saved_codes(folder: &Folder, name: &str) -> Vec<(CodeKey, Code)> {
    let binary = fs::read(folder.path(name)).unwrap();
    // The format's table gives the place of the compiler's identity.
    match container::load(&binary, binary[45..77].try_into().unwrap()).unwrap() {
        Saved::Native { codes, .. } => codes,
        Saved::Foreign(_) => unreachable!(),
    }
}

/// Starts itself again, as the program that is traced.
#[test]
fn the_variant_that_a_launch_names_gives_the_code_that_it_ran() {
    const SOURCE: &str =
        "kernel void k(global int* a, int n) { if (get_global_id(0) < n) a[get_global_id(0)]++; }";
    if std::env::var_os("FERRULE_TRACE").is_some() {
        let context = Context::new(Device::first(Kind::Cpu).unwrap()).unwrap();
        let (queue, program) = (context.queue(0).unwrap(), context.build(SOURCE, "").unwrap());
        let data = context.allocate::<i32>(64).unwrap();
        queue.launch(&program.kernel("k", &[&data, &60i32]).unwrap(), &[64], &[16]).unwrap();
        queue.finish().unwrap();
        return fs::write("ran.bin", program.binary().unwrap()).unwrap();
    }
    for (quick, expected) in [("1", "quick narrow"), ("0", "local=16 global=64 groups=4")] {
        let folder = Folder::new();
        let mut run = folder.command(built("ferrule"), &["run", "--trace", "trace.json", "--"]);
        run.arg(std::env::current_exe().unwrap());
        run.args(["--exact", std::thread::current().name().unwrap()]);
        let run = run.env("FERRULE_CPU_QUICK", quick).env("FERRULE_LOG", "debug").output().unwrap();
        let trace = fs::read(folder.path("trace.json")).unwrap();
        let events: Vec<Value> = serde_json::from_slice(&trace).unwrap();
        let event = events.iter().find(|it| it["cat"] == "variant" && it["name"] == "k").unwrap();
        let [device, variant] = ["device", "variant"].map(|it| event["args"][it].as_str().unwrap());
        assert!(variant.contains(expected), "{variant}");
        let logged = format!("--kernel k --device {device} --variant '{variant}'");
        assert!(errors(&run).contains(&logged), "{}", errors(&run));

        // A cache of its own, so that the code is really made again.
        let again = Folder::new();
        fs::write(again.path("k.cl"), SOURCE).unwrap();
        again.text(&["compile", "k.cl", "--device", device, "--variant", variant, "-o", "k.bin"]);
        let made = saved_codes(&again, "k.bin");
        assert_eq!(made[0].0.variant, variant.parse::<Variant>().unwrap());
        assert!(made == saved_codes(&folder, "ran.bin"), "{variant}");
    }
}
