use ferrule_ult::long_kernels::LongKernels;
use ferrule_ult::process::{alone_with, marked_lines};
use ferrule_ult::reshaped_kernels;
use ferrule_ult::rig::Local;

use crate::*;

#[test]
fn long_kernels_are_right_on_old_and_new_gpus_in_one_launch() {
    for (version, capability) in [(OLD_CUDA, 75), (OLD_CUDA, 86), (NEW_CUDA, 90)] {
        let machine = Machine::with(version, &[Card { capability, ..Card::T4 }]);
        let rig = machine.rig();
        let kernels = LongKernels::new(&rig, 2, 12);
        kernels.values_of_many_types();
        assert_eq!(machine.cuda.statistics().launches, 1);
        kernels.private_and_local_memory();
        kernels.sub_groups();
        kernels.atomics();
        kernels.order_and_events();
        kernels.command_buffers();
    }
}

#[test]
fn reshaped_kernels_give_their_results() {
    let machine = Machine::new(Card::T4);
    let rig = machine.rig();
    reshaped_kernels::null_pointers(&rig);
    reshaped_kernels::a_hash(&rig);
    reshaped_kernels::long_values(&rig);
    reshaped_kernels::roots_of_sums(&rig);
    reshaped_kernels::groups_with_many_barriers(&rig, 131);
    reshaped_kernels::a_loop_over_a_table(&rig, 9);
    reshaped_kernels::rows_with_edges(&rig, 70);
}

#[test]
fn on_turing_the_lanes_of_each_branch_meet_and_no_others() {
    let machine = Machine::new(Card::T4);
    let rig = machine.rig();
    let source = "kernel void k(global uint* out) {
        uint id = get_local_id(0);
        if (id % 7 == 6) return;
        if (id % 3 == 0) out[id] = sub_group_non_uniform_reduce_add(id);
        else if (id % 3 == 1) out[id] = sub_group_non_uniform_reduce_max(id);
        else out[id] = sub_group_ballot(1).x;
        out[id] += sub_group_non_uniform_reduce_add(1u);
    }";
    let out = rig.zeros::<u32>(27);
    rig.launch(&rig.build(source, "-cl-std=CL3.0").kernel("k", &[&out]), &[27], &[27]);
    let live = || (0..27_u32).filter(|id| id % 7 != 6);
    let branch = |rest| live().filter(move |id| id % 3 == rest);
    let results = [branch(0).sum(), branch(1).max().unwrap(), branch(2).map(|id| 1 << id).sum()];
    let expected =
        (0..27).map(|id| if id % 7 == 6 { 0 } else { results[id % 3] + live().count() as u32 });
    assert_eq!(rig.read(&out), expected.collect::<Vec<u32>>());
}

#[test]
fn a_group_can_have_all_the_local_memory_that_is_reported() {
    let machine = Machine::new(Card::T4);
    let rig = machine.rig();
    for fixed in [4 << 10, 60 << 10] {
        let source = format!(
            "kernel void k(global int* out, local int* rest, int last) {{
                volatile local int fixed[{fixed} / 4];
                fixed[{fixed} / 4 - 1] = 3; rest[0] = 4; rest[last] = 5;
                barrier(CLK_LOCAL_MEM_FENCE);
                *out = 100 * fixed[{fixed} / 4 - 1] + 10 * rest[0] + rest[last];
            }}"
        );
        let (out, rest) = (rig.zeros::<i32>(1), (63 << 10) - fixed);
        let kernel =
            rig.build(&source, "").kernel("k", &[&out, &Local(rest), &(rest as i32 / 4 - 1)]);
        rig.launch(&kernel, &[1], &[1]);
        assert_eq!(rig.read(&out), [345]);
        kernel.set(1, &Local(rest + 4));
        assert_eq!(rig.try_launch(&kernel, &[1], &[1]), CL_OUT_OF_RESOURCES);
    }
}

#[test]
fn inline_ptx_may_branch() {
    let machine = Machine::new(Card::T4);
    let rig = machine.rig();
    let source = r#"kernel void k(global uint* p) {
        asm("{ .reg .pred more; again: add.u32 %0, %0, 3; setp.lt.u32 more, %0, 20; @more bra again; }" : "+r"(*p));
    }"#;
    let word = rig.buffer(&[1_u32]);
    rig.launch(&rig.build(source, "").kernel("k", &[&word]), &[1], &[1]);
    assert_eq!(rig.read(&word), [22]);
}

#[test]
fn variables_shared_memory_and_printf_work() {
    let printed = alone_with(&[], || {
        let machine = Machine::with(OLD_CUDA, &[Card::T4, Card { bus: 0x11, ..Card::H100 }]);
        let rig = machine.rig();
        let source = r#"global int calls = 40;
            kernel void k(global int* p) { printf(">%d %d\n", ++calls, ++*p); }"#;
        let kernel = rig.build(source, "-cl-std=CL3.0").kernel("k", &[]);
        let flags = CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER;
        // SAFETY: the word is used only while no kernel runs, and before it is freed.
        unsafe {
            let word = clSVMAlloc(rig.context.0, flags, 4, 0).cast::<i32>();
            *word = 7;
            ok!(clSetKernelArgSVMPointer(kernel.handle(), 0, word.cast()));
            for device in [0, 0, 1].map(|index| machine.devices(CL_DEVICE_TYPE_GPU)[index]) {
                let rig = rig.with_queue(device, 0);
                rig.launch(&kernel, &[1], &[]);
                rig.finish();
            }
            assert_eq!(*word, 10);
            clSVMFree(rig.context.0, word.cast());
        }
    });
    assert!(printed.is_none_or(|text| marked_lines(&text) == ["41 8", "42 9", "41 10"]));
}

#[test]
fn shared_loads_give_their_values() {
    let machine = Machine::new(Card::T4);
    let rig = machine.rig();
    (0..60).for_each(|seed| ferrule_ult::shared_loads::give_their_values(&rig, seed));
}
