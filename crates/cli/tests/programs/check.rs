//! `ferrule run --check`. Each test starts itself again, as the program that is checked.

use std::process::Command;

use ferrule_client::{Context, Device, Kind, Local};

use crate::again::{self, is_again};
use crate::built;

const FAULTY: &str = "
typedef struct { global int* data; } View;
kernel void past_buffer(global int* data, local int* shared) { data[get_global_id(0) + 1] = 1; }
kernel void before_buffer(global int* data, local int* shared) {
    View view = {data};
    data[0] = get_global_id(0) == 2 ? vload4(0, view.data - 1).y : 0;
}
kernel void past_argument(global int* data, local int* shared) { atomic_inc(&shared[get_local_id(0) == 7 ? 16 : 0]); }
kernel void past_variable(global int* data, local int* shared) {
    local int tile[8];
    if (get_global_id(0) < 9) tile[get_global_id(0)] = 1;
    data[0] = tile[0];
}
kernel void past_array(global int* data, local int* shared) {
    int own[4] = {0};
    for (int* p = own; p < own + (get_global_id(0) == 3 ? 5 : 4); p++) *p += 1;
    data[0] = own[0];
}
kernel void part_of_group(global int* data, local int* shared) {
    if (get_global_id(0) >= 5) barrier(CLK_LOCAL_MEM_FENCE);
}";

/// Faults that lie just past what the compiler can prove of counters, ids and barriers.
const BORDERLINE: &str = "
kernel void last_pass(global int* data, local int* shared) {
    int x = get_global_id(0), sum = 0;
    if (x < 32) for (int i = 0; i < 34; i++) sum += data[x + i];
    shared[get_local_id(0)] = sum;
}
kernel void first_pass(global int* data, local int* shared) {
    int x = get_global_id(0), sum = 0;
    if (x >= 19 && x < 40) for (int i = -20; i <= 20; i++) sum += data[x + i];
    shared[get_local_id(0)] = sum;
}
kernel void nested(global int* data, local int* shared) {
    int own[9];
    for (int i = 0; i < 3; i++) for (int j = 0; j < 3; j++) own[3 * i + j + 1] = data[j];
    data[get_global_id(0)] = own[4];
}
kernel void one_more_pass(global int* data, local int* shared) {
    for (int i = 0; i < 3 + (get_global_id(0) == 9); i++) barrier(CLK_LOCAL_MEM_FENCE);
}
kernel void told_by_memory(global int* data, local int* shared) {
    shared[get_local_id(0)] = get_global_id(0) != 20;
    if (shared[get_local_id(0)]) barrier(CLK_LOCAL_MEM_FENCE);
}";

const SOUND: &str = "
kernel void reverse(global int* data, local int* shared) {
    int l = get_local_id(0), own[3] = {1, 2, 3};
    for (int pass = 0; pass < 3; pass++) {
        shared[l] = data[get_global_id(0)] + own[(l + pass) % 3];
        barrier(CLK_LOCAL_MEM_FENCE);
        data[get_global_id(0)] = shared[15 - l];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}";

/// In the checked program, launches the kernels and gives `None`; in the test, the faults and whether
/// the command succeeded.
fn checked(source: &str, quick: &str) -> Option<(Vec<String>, bool)> {
    if is_again() {
        let context = Context::new(Device::first(Kind::Cpu).unwrap()).unwrap();
        let (queue, program) = (context.queue(0).unwrap(), context.build(source, "").unwrap());
        let data = context.allocate::<i32>(64).unwrap();
        for name in source.split("kernel void ").skip(1).filter_map(|rest| rest.split('(').next()) {
            queue
                .launch(&program.kernel(name, &[&data, &Local(64)]).unwrap(), &[64], &[16])
                .unwrap();
            queue.finish().unwrap();
        }
        return None;
    }
    let output = again::run(&["--check"], &[("FERRULE_CPU_QUICK", quick)]);
    Some((
        String::from_utf8_lossy(&output.stderr).lines().map(str::to_owned).collect(),
        output.status.success(),
    ))
}

#[test]
fn each_kind_of_fault_is_reported_and_fails_the_command() {
    let expected = [
        "'past_buffer', line 3: work-item (63, 0, 0) writes 4 bytes at offset 256 of argument 0 'data', which has 256 bytes",
        "'before_buffer', line 6: work-item (2, 0, 0) reads 16 bytes at offset -4 of argument 0 'data'",
        "updates 4 bytes at offset 64 of argument 1 'shared', which has 64 bytes",
        "'past_variable', line 11: work-item (8, 0, 0) writes 4 bytes at offset 32 of variable 'tile', which has 32 bytes",
        "'past_array', line 16: work-item (3, 0, 0) reads 4 bytes at offset 16 of a private variable, which has 16 bytes",
        "'past_array', line 16: work-item (3, 0, 0) writes",
        "'part_of_group', line 20: only 11 of 16 work-items reach the barrier, in the group of work-item (5, 0, 0)",
        "the check found 7 faults",
    ];
    expect_faults(FAULTY, &expected);
}

#[test]
fn no_fault_is_optimised_away() {
    let expected = [
        "'last_pass', line 4: work-item (31, 0, 0) reads 4 bytes at offset 256",
        "'first_pass', line 9: work-item (19, 0, 0) reads 4 bytes at offset -4",
        "writes 4 bytes at offset 36 of a private variable",
        "'one_more_pass', line 18: only 1 of 16",
        "'told_by_memory', line 22: only 15 of 16",
        "the check found 5 faults",
    ];
    expect_faults(BORDERLINE, &expected);
}

/// In quick and in optimised code.
fn expect_faults(source: &str, expected: &[&str]) {
    for quick in ["1", "0"] {
        let Some((lines, succeeded)) = checked(source, quick) else { return };
        assert!(
            lines.len() == expected.len()
                && lines.iter().zip(expected).all(|(line, part)| line.contains(part)),
            "{lines:#?}"
        );
        assert!(!succeeded);
    }
}

#[test]
fn a_sound_kernel_passes() {
    let Some((lines, succeeded)) = checked(SOUND, "0") else { return };
    assert_eq!(lines, ["ferrule: the check found 0 faults"]);
    assert!(succeeded);
}

#[test]
fn a_checked_program_is_offered_no_gpu() {
    let mut command = Command::new(built("ferrule"));
    command.args(["run", "--check", "--", "printenv", "FERRULE_GPU"]).env("FERRULE_GPU", "1");
    assert_eq!(command.output().unwrap().stdout, b"0\n");
}
