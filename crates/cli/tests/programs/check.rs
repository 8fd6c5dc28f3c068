//! `ferrule run --check`. Each test starts itself again, as the program that is checked.

use std::process::Command;
use std::ptr::null_mut;

use ferrule_client::sys::*;
use ferrule_client::{Context, Device, Kind, Local, call, create, function};

use crate::again::{self, is_again};
use crate::built;
use crate::command::errors;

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
}
kernel void unused(global int* data, local int* shared) { data[get_global_id(0)] = data[64] ? 1 : 1; }";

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

const HIDDEN: &str = "
constant int weights[4] = {1, 2, 3, 4};
global int counts[4], after[4];
int weight(int j) { return weights[j]; }
kernel void table(global int* data, local int* shared) { data[get_global_id(0)] = weight(5); }
kernel void in_array(global int* data, local int* shared) {
    local int a[16], b[16];
    local int* side[2] = {a, b};
    for (int j = 0; j < 2 + data[0]; j++) side[j & 1][get_local_id(0) + 1] = j;
}
kernel void in_local_memory(global int* data, local int* shared) {
    global int* local kept;
    if (get_local_id(0) == 0) kept = data + 60;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_global_id(0) == 4) kept[4] = 1;
}
typedef struct { int* own; } Inner;
kernel void in_structs(global int* data, local int* shared) {
    int own[2] = {0};
    Inner inner = {own};
    struct { Inner* inner; } outer = {&inner};
    data[get_global_id(0)] = outer.inner->own[2];
}
kernel void in_integer(global int* data, local int* shared) {
    if (get_global_id(0) == 1) *(global int*)((ulong)data + (1ul << 40)) = 1;
}
kernel void variable(global int* data, local int* shared) { if (get_global_id(0) == 4) counts[get_global_id(0)] = after[0]; }
kernel void overflow(global int* data, local int* shared) {
    int at = (int)get_global_id(0) * (1 << 26);
    if (at < 1) data[at] = 1;
}
kernel void in_turns(global int* data, local int* shared) {
    for (int j = 0; j < 2; j++) if ((get_local_id(0) & 1) == j) barrier(CLK_LOCAL_MEM_FENCE);
}
kernel void null(global int* data, local int* shared) {
    if (get_global_id(0) == 0) *(global int*)(ulong)(data[63] & 8) = 1;
}";

const RACY: &str = "
#define L get_local_id(0)
kernel void lockstep(global int* data, volatile local int* shared) {
    shared[L] = 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (L < 2) shared[L] += shared[L + 2];
    if (L < 1) data[get_global_id(0)] = shared[1];
}
kernel void one_vector(global int* data, local int* shared) { if (L < 2) shared[0] = L; }
kernel void groups(global int* data, local int* shared) { if (L == 0) data[0] = 1; }
kernel void last_reader_writes(global int* data, local int* shared) {
    int seen = data[get_group_id(0)];
    if (L == 15) data[get_group_id(0)] = seen + 1;
}
kernel void wrong_fence(global int* data, local int* shared) {
    data[get_global_id(0)] = 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    shared[L] = data[get_global_id(0) ^ 1];
}
kernel void cleared_late(global int* data, local int* shared) {
    if (L == 0) shared[0] = 0;
    atomic_inc(shared);
}
kernel void unwritten(global int* data, local int* shared) {
    if (L != 3) shared[L] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    data[get_global_id(0)] = shared[L];
}
__attribute__((intel_reqd_sub_group_size(8)))
kernel void other_sub_group(global int* data, local int* shared) {
    shared[L] = 1;
    sub_group_barrier(CLK_LOCAL_MEM_FENCE);
    data[get_global_id(0)] = shared[L ^ 1] +
        shared[L % 8];
}";

const ORDERED: &str = "
#define L get_local_id(0)
kernel void components(global int* data, local int* shared) {
    local int2* pairs = (local int2*)shared;
    if (L < 8) pairs[L].x = 1; else pairs[L - 8].y = 2;
    data[get_global_id(0)] = L < 8 ? pairs[L].x : pairs[L - 8].y;
}
kernel void bytes(global int* data, local int* shared) { ((global char*)data)[get_global_id(0)] += 1; }
kernel void exchanges(global int* data, local int* shared) {
    int old;
    do old = *data; while (atomic_cmpxchg(data, old, old + 1) != old);
}
kernel void ends(global int* data, local int* shared) {
    local int a[16], b[16];
    local int* ends[2] = {a + 16, b + 16};
    ends[get_group_id(0) & 1][-1 - (int)L] = 1;
}
kernel void collective(global int* data, local int* shared) {
    data[get_global_id(0)] = work_group_scan_inclusive_add(1) + work_group_reduce_add(1);
}
kernel void copied(global int* data, local int* shared) {
    event_t copy = async_work_group_copy(shared, data + 16 * get_group_id(0), 16, 0);
    wait_group_events(1, &copy);
    data[get_global_id(0)] = shared[15 - L];
}";

const LAST_GROUP_SUMS: &str = "
kernel void clear(global int* data, local int* shared) { data[get_global_id(0)] = 0; }
kernel void sum(global int* data, local int* shared) {
    if (get_local_id(0) != 0) return;
    data[1 + get_group_id(0)] = 1;
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    if (atomic_inc(data) == 3) data[5] = data[1] + data[2] + data[3] + data[4];
}";

fn launch_all(source: &str) {
    let context = Context::new(Device::first(Kind::Cpu).unwrap()).unwrap();
    let (queue, program) =
        (context.queue(0).unwrap(), context.build(source, "-cl-std=CL3.0").unwrap());
    for name in source.split("kernel void ").skip(1).filter_map(|rest| rest.split('(').next()) {
        let data = context.allocate::<i32>(64).unwrap();
        queue.fill(&data, 0).unwrap();
        queue.launch(&program.kernel(name, &[&data, &Local(64)]).unwrap(), &[64], &[16]).unwrap();
        queue.finish().unwrap();
    }
}

/// Runs `program` under the check, in quick and in optimised code. Each line has its part of `expected`,
/// in which a `*` stands for any text.
fn expect(option: &str, program: impl FnOnce(), expected: &[&str]) {
    if is_again() {
        return program();
    }
    for quick in ["1", "0"] {
        let output =
            again::run(&[option], &[("FERRULE_CPU_QUICK", quick), ("FERRULE_CPU_THREADS", "1")]);
        let errors = errors(&output);
        let has = |(line, parts): (&str, &&str)| {
            parts.split('*').try_fold(line, |rest, part| Some(rest.split_once(part)?.1)).is_some()
        };
        assert!(
            errors.lines().count() == expected.len() && errors.lines().zip(expected).all(has),
            "{errors}"
        );
        assert_eq!(output.status.success(), errors.contains("found 0 faults"));
    }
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
        "the check found 7 faults in 6 launches",
    ];
    expect("--check=bounds", || launch_all(FAULTY), &expected);
}

#[test]
fn no_fault_is_optimised_away() {
    let expected = [
        "'last_pass', line 4: work-item (31, 0, 0) reads 4 bytes at offset 256",
        "'first_pass', line 9: work-item (19, 0, 0) reads 4 bytes at offset -4",
        "writes 4 bytes at offset 36 of a private variable",
        "'one_more_pass', line 18: only 1 of 16",
        "'told_by_memory', line 22: only 15 of 16",
        "'unused', line 24: * reads 4 bytes at offset 256",
        "the check found 6 faults",
    ];
    expect("--check=bounds", || launch_all(BORDERLINE), &expected);
}

#[test]
fn a_pointer_keeps_its_bounds_wherever_it_is_kept() {
    let expected = [
        "'table', line 4: * reads 4 bytes at offset 20 of variable 'weights', which has 16 bytes",
        "'in_array', line 9: work-item (15, 0, 0) writes 4 bytes at offset 64 of variable 'a'",
        "'in_array', line 9: work-item (15, 0, 0) writes 4 bytes at offset 64 of variable 'b'",
        "'in_local_memory', line 15: work-item (4, 0, 0) writes * offset 256 of argument 0 'data'",
        "'in_structs', line 22: * reads 4 bytes at offset 8 of a private variable",
        "'in_integer', line 25: * offset 1099511627776 of argument 0 'data'",
        "'variable', line 27: * offset 16 of variable 'counts', which has 16 bytes",
        "'overflow', line 30: work-item (32, 0, 0) writes 4 bytes at offset -8589934592",
        "'in_turns', line 33: * in another iteration",
        "'null', line 36: * at address 0x0, where there is no memory",
        "found 10 faults in 9 launches",
    ];
    expect("--check=bounds", || launch_all(HIDDEN), &expected);
}

#[test]
fn races_are_reported_with_both_lines_and_work_items() {
    let expected = [
        "'lockstep', line *: race: * offset 4 of argument 1 'shared'",
        "'one_vector', line 9: race: * writes offset 0 of argument 1 'shared', and * writes it at line 9",
        "'groups', line 10: race: work-item (16, 0, 0) writes * work-item (0, 0, 0) writes it at line 10",
        "'last_reader_writes', line 13: race: work-item (15, 0, 0) writes * reads it at line 12",
        "'wrong_fence', line 18: race: * writes it at line 16",
        "'cleared_late', line 22: race: * updates * work-item (0, 0, 0) writes it at line 21",
        "'unwritten', line 27: work-item (3, 0, 0) reads offset 12 * no work-item of its group has written",
        "'other_sub_group', line 34: race: work-item (8, 0, 0) reads * work-item (0, 0, 0) writes it at line 31",
        "found 8 faults in 8 launches",
    ];
    expect("--check", || launch_all(RACY), &expected);
}

#[test]
fn sound_kernels_pass() {
    let program = || [SOUND, ORDERED].into_iter().for_each(launch_all);
    expect("--check", program, &["ferrule: the check found 0 faults in 7 launches"]);
}

#[test]
fn what_atomics_may_order_is_said_to_be_unchecked() {
    let expected = [
        "not checked: kernel 'sum', line 7: races in argument 0 'data', where atomics may order",
        "found 0 faults in 2 launches, and left 1 thing unchecked",
    ];
    expect("--check", || launch_all(LAST_GROUP_SUMS), &expected);
}

#[test]
fn freed_memory_images_refusals_and_leaks_are_reported() {
    const SOURCE: &str = "
    kernel void stale(global int* p, global ulong* list) { p[1] = 1; ((global int*)list[0])[2] = 1; }
    kernel void paint(write_only image2d_t image) { write_imagef(image, (int2)(2, 4), (float4)1); }";
    let program = || {
        let context = Context::new(Device::first(Kind::Cpu).unwrap()).unwrap();
        let (queue, program) = (context.queue(0).unwrap(), context.build(SOURCE, "").unwrap());
        let list = context.allocate::<u64>(1).unwrap();
        let [stale, paint] = ["stale", "paint"].map(|name| program.kernel(name, &[]).unwrap());
        let format =
            cl_image_format { image_channel_order: CL_R, image_channel_data_type: CL_FLOAT };
        // SAFETY: the handles are live. The freed pointer is the test's subject, and checked code spares it.
        unsafe {
            let block = function!(clSVMAlloc).unwrap()(context.raw(), CL_MEM_READ_WRITE, 64, 0);
            function!(clSVMFree).unwrap()(context.raw(), block);
            queue.write(&list, 0, &[block as u64]).unwrap();
            call!(clSetKernelArgSVMPointer(stale.raw(), 0, block)).unwrap();
            let shape = cl_image_desc {
                image_type: CL_MEM_OBJECT_IMAGE2D,
                image_width: 4,
                image_height: 4,
                ..std::mem::zeroed()
            };
            let image =
                create!(clCreateImage(context.raw(), 0, &format, &shape, null_mut())).unwrap();
            call!(clSetKernelArg(paint.raw(), 0, 8, (&raw const image).cast())).unwrap();
        }
        stale.set(1, &list).unwrap();
        stale.set(2, &list).unwrap_err();
        for kernel in [stale, paint] {
            queue.launch(&kernel, &[1], &[]).unwrap();
            queue.finish().unwrap();
        }
    };
    let expected = [
        "clSetKernelArg is refused: * (error -49)",
        "'stale', line 2: * offset 4 of argument 0 'p', which has been freed",
        "'stale', line 2: * offset 8 of an SVM or USM allocation, which has been freed",
        "'paint', line 3: work-item (0, 0, 0) writes pixel (2, 4, 0), which lies outside its image",
        "still alive at exit: 1 cl_mem (* bytes)",
        "found 3 faults in 2 launches",
    ];
    expect("--check", program, &expected);
}

#[test]
fn a_program_that_launches_nothing_does_not_pass() {
    expect("--check", || {}, &["no kernel ran"]);
}

#[test]
fn a_checked_program_is_offered_no_gpu() {
    let mut command = Command::new(built("ferrule"));
    command.args(["run", "--check", "--", "printenv", "FERRULE_GPU"]).env("FERRULE_GPU", "1");
    assert_eq!(command.output().unwrap().stdout, b"0\n");
}
