//! What kernels print reaches the process's standard output.

use std::ptr::{null, null_mut};

use ferrule_ult::ok;
use ferrule_ult::process::{alone_with, marked_lines, run_alone};
use ferrule_ult::rig::Rig;

/// The lines that start with `>` when `body` runs, on each device.
fn printed_by(body: impl Fn(&Rig)) -> Vec<Vec<String>> {
    let on_each = || {
        Rig::each(|rig| {
            println!("=====");
            body(rig);
        })
    };
    let Some(text) = alone_with(&[], on_each) else { return Vec::new() };
    let devices: Vec<_> = text.split("=====").skip(1).map(marked_lines).collect();
    assert!(!devices.is_empty());
    devices
}

fn printed(source: &str, items: usize) -> Vec<Vec<String>> {
    printed_by(|rig| {
        rig.launch(&rig.build(source, "").kernel("k", &[]), &[items], &[]);
        rig.finish();
    })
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
    for lines in printed(source, 1) {
        assert_eq!(lines, expected);
    }
}

#[test]
fn the_cpu_prints_every_call_whole_and_a_gpu_those_that_fit() {
    let source = r#"kernel void k() { printf(">%v16hlu\n", (uint16)get_global_id(0)); }"#;
    let (items, record_bytes) = (100_000, 8 * 19);
    for mut lines in printed(source, items) {
        assert!(lines.iter().all(|line| *line == [line.split(',').next().unwrap(); 16].join(",")));
        lines.sort();
        lines.dedup();
        let fitting = ferrule_runtime::printf::BUFFER_SIZE / record_bytes;
        assert!(lines.len() == items || lines.len().abs_diff(fitting) <= 1);
    }
}

#[test]
fn output_follows_events_between_queues_and_needs_no_wait_on_its_own() {
    let source = r#"kernel void k(uint stage, uint n) {
        for (uint i = 0; i < n; i++) if (i * i == 49) printf(">%u\n", stage);
    }"#;
    let stages = |rig: &Rig| {
        let (program, mut last) = (rig.build(source, ""), null_mut());
        let queues = [0; 3].map(|_| rig.with_queue(rig.device.0, 0));
        for stage in 0..12_u32 {
            let kernel = program.kernel("k", &[&stage, &1000]);
            let (queue, before) = (queues[stage as usize % 3].queue.0, last);
            let (count, waits) = if stage == 0 { (0, null()) } else { (1, &raw const before) };
            ok!(clEnqueueNDRangeKernel(
                queue,
                kernel.handle(),
                1,
                null(),
                &1,
                &1,
                count,
                waits,
                &mut last
            ));
        }
        ok!(clWaitForEvents(1, &last));
        // A release would flush.
        std::mem::forget(queues);
    };
    for lines in printed_by(stages) {
        assert_eq!(lines, (0..12).map(|stage| stage.to_string()).collect::<Vec<_>>());
    }
}

#[test]
fn the_cpu_has_printed_every_call_before_a_crash() {
    let source = r#"kernel void k(global int* o, ulong far) {
        for (int i = 0; i < 1000; i++) printf(">%d\n", i);
        o[far] = 1;
    }"#;
    let output = run_alone(&[], || {
        nix::sys::prctl::set_dumpable(false).unwrap();
        let rig = Rig::cpu();
        let buffer = rig.zeros::<i32>(1);
        rig.launch(&rig.build(source, "").kernel("k", &[&buffer, &(1_u64 << 50)]), &[1], &[]);
        rig.finish();
    });
    let output = output.expect("the kernel crashes");
    assert_eq!(output.status.code(), None);
    assert_eq!(marked_lines(&String::from_utf8(output.stdout).unwrap()).len(), 1000);
}

#[test]
fn a_failed_assertion_of_sycl_fails_its_command_and_the_queue_goes_on() {
    let source = r#"void __devicelib_assert_fail(constant char*, constant char*, int, constant char*,
                                                ulong, ulong, ulong, ulong, ulong, ulong);
    kernel void k(global int* data, int bad) {
        if (get_global_id(0) == bad) __devicelib_assert_fail("id != bad", "k.cpp", 7, "k", bad, 0, 0, 0, 0, 0);
        data[get_global_id(0)] = bad;
    }"#;
    Rig::each(|rig| {
        let (program, data) = (rig.build(source, ""), rig.zeros::<i32>(8));
        rig.launch(&program.kernel("k", &[&data, &5_i32]), &[8], &[]);
        assert_eq!(
            ferrule_ult::code!(clFinish(rig.queue.0)),
            ferrule_ult::api::CL_OUT_OF_RESOURCES
        );
        rig.launch(&program.kernel("k", &[&data, &9_i32]), &[8], &[]);
        assert_eq!(rig.read(&data), [9; 8]);
    });
}
