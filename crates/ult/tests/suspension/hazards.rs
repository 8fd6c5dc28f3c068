//! Kernels that must never run on a real GPU in a test.

use ferrule_ult::{code, ok, query};

use crate::*;

/// What a block may take beyond its slice, to save and to restore itself.
const SPARE_STEPS: u64 = 60;

/// The driver notices a lost GPU as its clock moves on.
fn finish_lost(machine: &Machine) {
    finish_lost_queue(machine, &machine.rig);
}

fn finish_lost_queue(machine: &Machine, rig: &Rig) {
    std::thread::scope(|scope| {
        let finish = scope.spawn(|| code!(clFinish(rig.queue.handle())));
        while !finish.is_finished() {
            machine.os.clock().advance(Duration::from_secs(1));
            std::thread::sleep(Duration::from_millis(1));
        }
        assert_eq!(finish.join().unwrap(), CL_OUT_OF_RESOURCES);
    });
}

fn await_launches(machine: &Machine, count: u64) {
    while machine.os.statistics().launches < count {
        std::thread::sleep(Duration::from_millis(1));
    }
}

#[test]
fn endless_kernels_give_way_in_each_slice_and_stop_with_their_process() {
    let bodies = [
        "while (true) *p += 1;",
        "while (true) barrier(CLK_LOCAL_MEM_FENCE), *p += 1;",
        "for (uint i = 0; i != 7; i += 2) p[i & 1] = sub_group_reduce_add(i);",
        "for (uchar i = 0; i <= 255; i++) *p = i;",
        "if (id == 5) while (*p == 0) {} barrier(CLK_GLOBAL_MEM_FENCE); *p = 1;",
        "if (id & 1) goto b; a: *p += 1; b: p[1] += 2; if (*p != 0.5) goto a;",
    ];
    for body in bodies {
        let machine = Machine::new();
        let head = "kernel void k(volatile global uint* all) { uint id = get_local_id(0);";
        let source =
            format!("{head} volatile global uint* p = all + 2 * get_group_id(0); {body} }}");
        let (rig, memory) = (&machine.rig, machine.rig.zeros::<u32>(200));
        let kernel = rig.build(&source, "-cl-std=CL3.0").kernel("k", &[&memory]);
        (0..10).for_each(|_| rig.launch(&kernel, &[64 * 100], &[64]));
        await_launches(&machine, 16);
        let steps = machine.os.outlive_process(10 * u64::from(SLICE_STEPS) + SPARE_STEPS);
        let longest = machine.os.statistics().longest_block;
        assert!(
            steps.is_some() && longest < u64::from(SLICE_STEPS) + SPARE_STEPS,
            "{longest}: {body}"
        );
        finish_lost(&machine);
    }
}

#[test]
fn an_earlier_event_completes_while_a_later_kernel_never_does() {
    let machine = Machine::new();
    let source =
        "kernel void k(volatile global uint* p, uint step) { while (*p < 500) *p += step; }";
    let (rig, program) = (&machine.rig, machine.rig.build(source, ""));
    let memories = [(); 2].map(|()| rig.zeros::<u32>(1));
    let events = [1u32, 0]
        .map(|step| rig.launch_one(&program.kernel("k", &[&memories[step as usize], &step]), &[]));
    ok!(clWaitForEvents(1, &events[0].0));
    await_launches(&machine, machine.os.statistics().launches + 5);
    assert!(
        query!(clGetEventInfo(events[1].0, CL_EVENT_COMMAND_EXECUTION_STATUS) as i32) > CL_COMPLETE
    );
    machine.os.outlive_process(0);
    finish_lost(&machine);
}

#[test]
fn functions_that_only_some_work_items_reach_still_end() {
    let waits = [
        "barrier(CLK_LOCAL_MEM_FENCE)",
        "sub_group_barrier(CLK_LOCAL_MEM_FENCE)",
        "x += sub_group_reduce_add(x)",
        "x += work_group_scan_inclusive_add(x)",
        r#"asm volatile("shfl.sync.idx.b32 %0, %0, 3, 0x1f, 0xffffffff;" : "+r"(x))"#,
    ];
    let machine = Machine::new();
    let rig = &machine.rig;
    for (index, first) in waits.iter().enumerate() {
        for (second, passes) in
            waits[index..].iter().flat_map(|it| [(it, "1"), (it, "p[id] + id % 9 * 5")])
        {
            let source = format!(
                "kernel void k(global uint* p) {{ uint id = get_local_id(0), x = id;
                    for (uint i = 0, end = {passes}; i < end; i++)
                        if ((id + i) % 3 == 0) {{ {first}; }} else if (id % 5) {{ x *= 3; {second}; }}
                    p[id] = x | 1; }}"
            );
            let out = rig.zeros::<u32>(70);
            rig.launch(&rig.build(&source, "-cl-std=CL3.0").kernel("k", &[&out]), &[70], &[70]);
            assert!(!rig.read(&out).contains(&0), "{source}");
        }
    }
}

#[test]
fn groups_that_wait_for_earlier_ones_all_get_their_turn() {
    let source = "kernel void k(volatile global uint* chain) {
        uint group = get_group_id(0);
        if (get_local_id(0) == 0) {
            while (chain[group] == 0) {}
            chain[group + 1] = chain[group] + 1;
        }
    }";
    let machine = Machine::new();
    let (rig, chain) = (&machine.rig, machine.rig.buffer(&[[1u32].as_slice(), &[0; 200]].concat()));
    rig.launch(&rig.build(source, "").kernel("k", &[&chain]), &[200 * 256], &[256]);
    assert!((1..=201).eq(rig.read(&chain)));
}

/// It has no loop, and its estimate is far above its real time.
fn costly_source() -> String {
    let atomics = "atomic_inc(out + 1);".repeat(40);
    format!(
        "kernel void k(global uint* out, global uint* flag) {{
            if (*flag) {{ {atomics} }}
            if (get_local_id(0) == 0) out[get_global_linear_id() / 256] += get_group_id(1) + 1; }}"
    )
}

#[test]
fn a_long_grid_of_short_groups_runs_in_pieces() {
    let machine = Machine::new();
    let (rig, out, flag) =
        (&machine.rig, machine.rig.zeros::<u32>(30 * 11 * 3), machine.rig.zeros::<u32>(1));
    let kernel = rig.build(&costly_source(), "-cl-std=CL3.0").kernel("k", &[&out, &flag]);
    rig.launch(&kernel, &[256 * 30, 11, 3], &[256, 1, 1]);
    assert!((0..30 * 11 * 3).map(|group| group / 30 % 11 + 1).eq(rig.read(&out)));
    assert!(machine.os.statistics().launches > 1);
}

#[test]
fn the_gpu_holds_only_the_start_of_a_long_queue() {
    let machine = Machine::new();
    let (rig, out, flag) =
        (&machine.rig, machine.rig.zeros::<u32>(64), machine.rig.zeros::<u32>(1));
    let kernel = rig.build(&costly_source(), "-cl-std=CL3.0").kernel("k", &[&out, &flag]);
    (0..40).for_each(|_| rig.launch(&kernel, &[256 * 64], &[256]));
    assert_eq!(rig.read(&out), [40; 64]);

    machine.os.set_condition(ferrule_ult::gpu::Condition::Stalled);
    (0..1000).for_each(|_| rig.launch(&kernel, &[256 * 64], &[256]));
    ok!(clFlush(rig.queue.0));
    machine.os.outlive_process(10_000).unwrap();
    assert!((41..50).contains(&machine.os.statistics().launches));
    finish_lost(&machine);
}

#[test]
fn several_long_queues_share_one_budget() {
    let held = |queues: usize| {
        let machine = Machine::new();
        let (rig, flag) = (&machine.rig, machine.rig.zeros::<u32>(1));
        let program = rig.build(&costly_source(), "-cl-std=CL3.0");
        let rigs: Vec<_> = (0..queues).map(|_| rig.with_queue(rig.device.0, 0)).collect();
        let outs: Vec<_> = rigs.iter().map(|rig| rig.zeros::<u32>(64)).collect();
        let kernels: Vec<_> = outs.iter().map(|out| program.kernel("k", &[out, &flag])).collect();
        let launch_on_each = || {
            for (rig, kernel) in rigs.iter().zip(&kernels) {
                rig.launch(kernel, &[256 * 64], &[256]);
                ok!(clFlush(rig.queue.0));
            }
        };
        (0..10).for_each(|_| launch_on_each());
        rigs.iter().zip(&outs).for_each(|(rig, out)| assert_eq!(rig.read(out), [10; 64]));

        let before = machine.os.statistics().launches;
        machine.os.set_condition(ferrule_ult::gpu::Condition::Stalled);
        (0..100).for_each(|_| launch_on_each());
        machine.os.outlive_process(10_000).unwrap();
        let held = machine.os.statistics().launches - before;
        rigs.iter().for_each(|rig| finish_lost_queue(&machine, rig));
        held
    };
    // A launch is estimated at more than 40 ms, and the budget is 500 ms.
    let (one, four) = (held(1), held(4));
    assert!(one < four && four < 4 * one && four <= 12, "{one} and {four} launches");
}
