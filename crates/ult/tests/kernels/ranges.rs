//! Every work-item of a range runs once, and knows where it is.

use std::ptr::{null, null_mut};

use ferrule_ult::api::*;
use ferrule_ult::ok;
use ferrule_ult::rig::{Local, Rig};

const WHERE: &str = "kernel void k(global uint* seen) {
    uint at = 0;
    for (int d = 0; d < 3; d++) at = at * 1000 + get_group_id(d) * 10 + get_local_size(d);
    atomic_add(seen + get_global_linear_id(), at + get_global_id(0));
}";

#[test]
fn partial_groups_have_their_own_size_in_every_dimension() {
    let (offset, global, local) = ([7, 0, 2], [13, 5, 7], [4, 2, 3]);
    let expected: Vec<u32> = (0..13 * 5 * 7)
        .map(|index| {
            let id = [index % 13, index / 13 % 5, index / 65];
            let code = |at: usize, axis: usize| {
                let group = id[axis] / local[axis];
                at * 1000 + group * 10 + local[axis].min(global[axis] - group * local[axis])
            };
            ((0..3).fold(0, code) + id[0] + offset[0]) as u32
        })
        .collect();
    Rig::each(|rig| {
        let seen = rig.zeros::<u32>(expected.len());
        let kernel = rig.build(WHERE, "-cl-std=CL3.0").kernel("k", &[&seen]);
        let (queue, [offset, global, local]) =
            (rig.queue.0, [&offset, &global, &local].map(|v| v.as_ptr()));
        ok!(clEnqueueNDRangeKernel(
            queue,
            kernel.handle(),
            3,
            offset,
            global,
            local,
            0,
            null(),
            null_mut()
        ));
        assert_eq!(rig.read(&seen), expected);
    });
}

#[test]
fn partial_groups_need_opencl_c_2_or_the_arm_option() {
    let source = "kernel void k(global uint* size) { size[get_global_id(0)] = get_local_size(0); }";
    Rig::each(|rig| {
        let sizes = rig.zeros::<u32>(260);
        let kernel = |options| rig.build(source, options).kernel("k", &[&sizes]);
        assert_eq!(rig.try_launch(&kernel(""), &[260], &[128]), CL_INVALID_WORK_GROUP_SIZE);
        rig.launch(&kernel("-cl-arm-non-uniform-work-group-size"), &[260], &[128]);
        assert_eq!(rig.read(&sizes), [&[128; 256][..], &[4; 4]].concat());
    });
}

#[test]
fn repeated_launches_of_many_sizes_run_each_item_once() {
    let source = "kernel void k(global uint* count, local uint* a, local uint* b) {
        a[get_local_id(0)] = 1;
        b[get_local_id(0)] = 2;
        barrier(CLK_LOCAL_MEM_FENCE);
        count[get_global_id(0)] += b[0] - a[get_local_size(0) - 1];
    }";
    let sizes = [1, 64, 4099, 100_000, 1 << 20];
    Rig::each(|rig| {
        let counts = rig.zeros::<u32>(1 << 20);
        let kernel = rig.build(source, "").kernel("k", &[&counts, &Local(4096), &Local(4096)]);
        sizes.repeat(10).into_iter().for_each(|size| rig.launch(&kernel, &[size], &[]));
        for (index, count) in rig.read(&counts).into_iter().enumerate() {
            assert_eq!(count as usize, 10 * sizes.iter().filter(|&&size| index < size).count());
        }
    });
}
