//! What kernels print reaches the process's standard output.

use std::process::Command;

use ferrule_ult::rig::Rig;

/// Set for the child process whose output a test reads.
const CHILD: &str = "FERRULE_TEST_PRINTS";

/// The lines that start with `>` when the test `name` runs `source` over `items`, on each device.
fn printed(name: &str, source: &str, items: usize) -> Vec<Vec<String>> {
    if std::env::var_os(CHILD).is_some() {
        Rig::each(|rig| {
            println!("\n=====");
            rig.launch(&rig.build(source, "").kernel("k", &[]), &[items], &[]);
            rig.finish();
        });
        std::process::exit(0);
    }
    let mut child = Command::new(std::env::current_exe().unwrap());
    let output = child
        .args(["--exact", &format!("printf::{name}"), "--nocapture"])
        .env(CHILD, "1")
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let text = String::from_utf8(output.stdout).unwrap();
    let lines = |text: &str| {
        text.lines().filter_map(|line| line.strip_prefix('>')).map(String::from).collect()
    };
    let devices: Vec<_> = text.split("=====").skip(1).map(lines).collect();
    assert!(!devices.is_empty());
    devices
}

#[test]
fn every_kind_of_argument() {
    let source = r#"constant char* pick(int i) { return i ? "a longer string" : "b"; }
    kernel void k() {
        printf(">100%% %5d|%-5u|%#x|%ld|%hhd %c\n", -5, 42u, 255, 1L << 40, (char)-3, 'z');
        printf(">%.2f %.1e %g %f\n", 1.5f, 250.0, 0.25f, INFINITY);
        printf(">%v4hld %.1v2hlf %v3hhx\n", (int4)(1, -2, 3, -4), (float2)0.5f, (uchar3)255);
        printf(">[%4s] %s %.8s\n", "ab", pick(get_global_id(0)), pick(get_global_size(0)));
    }"#;
    let expected = [
        "100%    -5|42   |0xff|1099511627776|-3 z",
        "1.50 2.5e+02 0.25 inf",
        "1,-2,3,-4 0.5,0.5 ff,ff,ff",
        "[  ab] b a longer",
    ];
    for lines in printed("every_kind_of_argument", source, 1) {
        assert_eq!(lines, expected);
    }
}

#[test]
fn calls_past_the_buffer_are_lost_and_the_rest_print_whole() {
    let source = r#"kernel void k() { printf(">%v16hlu\n", (uint16)get_global_id(0)); }"#;
    let (items, record_bytes) = (100_000, 8 * 19);
    for mut lines in
        printed("calls_past_the_buffer_are_lost_and_the_rest_print_whole", source, items)
    {
        assert!(lines.iter().all(|line| *line == [line.split(',').next().unwrap(); 16].join(",")));
        lines.sort();
        lines.dedup();
        assert!(lines.len().abs_diff(ferrule_runtime::printf::BUFFER_SIZE / record_bytes) <= 1);
    }
}
