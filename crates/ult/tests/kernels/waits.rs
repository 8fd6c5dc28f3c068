//! Work-items, sub-groups and groups that wait for each other. A failure here is a kernel that never
//! ends, so these run on the CPU alone.

use std::ptr::{null, null_mut};

use ferrule_ult::api::{CL_DEVICE_MAX_COMPUTE_UNITS, clReleaseEvent};
use ferrule_ult::rig::{Owned, Rig};
use ferrule_ult::{ok, query};

use crate::HOT_ITEMS;

/// Runs `k(global uint* out, volatile global uint* shared)`, and returns `out`.
fn run(body: &str, items: usize, group: usize) -> Vec<u32> {
    let source = format!(
        "kernel void k(global uint* out, volatile global uint* shared) {{
            uint i = get_global_id(0), l = get_local_id(0), n = get_local_size(0);
            {body}
        }}"
    );
    let rig = Rig::cpu();
    let (out, shared) = (rig.zeros::<u32>(items), rig.zeros::<u32>(items));
    let program = rig.build(&source, "-cl-std=CL3.0");
    rig.launch(&program.kernel("k", &[&out, &shared]), &[items], &[group]);
    rig.read(&out)
}

#[test]
fn given_work_items_that_wait_for_later_ones_then_all_end() {
    for wait in [
        "while (!shared[i + 1]) {}",
        "while (!atomic_add(shared + i + 1, 0)) {}",
        "while (!((global uint*)shared)[i + 1]) mem_fence(CLK_GLOBAL_MEM_FENCE);",
        "for (uint at = i + 1; at < i + n - l;) at += shared[at] != 0;",
        "if (l % 2) goto b; a: out[i]++; b: if (!shared[i + 1]) goto a;",
    ] {
        let body = format!(
            "if (l + 1 < n) {{ {wait} }}
            mem_fence(CLK_GLOBAL_MEM_FENCE);
            out[i] = shared[i] = l + 1 < n ? shared[i + 1] + 1 : 1;"
        );
        for (items, group) in [(37, 37), (HOT_ITEMS, 8)] {
            let expected = (1..=group as u32).rev().cycle().take(items);
            assert!(run(&body, items, group).into_iter().eq(expected), "{wait}");
        }
    }
}

#[test]
fn given_a_wait_that_gives_up_before_it_would_pause_then_the_kernel_runs() {
    let body = "uint left = shared[i] % 4 + 2;
        _Pragma(\"nounroll\") do out[i]++; while (!shared[i] && --left);";
    assert!(run(body, HOT_ITEMS, 64).iter().all(|&passes| passes == 2));
    let body = "if (l < 99) { out[i] = 3; return; } while (!shared[i]);";
    assert!(run(body, 64, 64).iter().all(|&value| value == 3));
}

#[test]
fn given_sub_groups_that_poll_all_flags_then_all_end() {
    let body = "
        uint count = get_num_sub_groups(), arrived;
        volatile global uint* flags = shared + i - l;
        if (get_sub_group_local_id() == 0) flags[get_sub_group_id()] = 1;
        do {
            arrived = 0;
            for (uint at = 0; at < count; at++) arrived += flags[at];
        } while (arrived < count);
        out[i] = sub_group_reduce_max(arrived == count);";
    for (items, group) in [(100, 100), (HOT_ITEMS, 64)] {
        assert!(run(body, items, group).iter().all(|&done| done == 1));
    }
}

#[test]
fn given_a_lock_when_its_value_is_kept_over_a_barrier_then_each_holder_has_its_own() {
    for (lock, unlock) in [
        ("while (atomic_inc(lock)) atomic_dec(lock);", "atomic_dec(lock);"),
        ("while (atomic_cmpxchg(lock, 0, 1)) {}", "atomic_xchg(lock, 0);"),
    ] {
        let body = format!(
            "volatile global uint* lock = shared + i - l;
            {lock} uint ticket = ((global uint*)lock)[1]++; {unlock}
            barrier(CLK_GLOBAL_MEM_FENCE);
            out[i - l + ticket] = 1;"
        );
        for items in [64, HOT_ITEMS] {
            assert!(run(&body, items, 64).iter().all(|&taken| taken == 1), "{lock}");
        }
    }
}

#[test]
fn given_groups_that_wait_for_earlier_ones_then_all_end() {
    let body = "if (i > 0) while (!shared[i - 1]); out[i] = shared[i] = i ? shared[i - 1] + 1 : 1;";
    assert!(run(body, 1000, 4).into_iter().eq(1..=1000));
}

#[test]
fn given_a_group_for_each_compute_unit_when_launched_often_then_they_meet_each_time() {
    let source = "
        kernel void k(volatile global uint* arrived, uint rounds) {
            local uint seen;
            for (uint round = 1; round <= rounds; round++) {
                if (get_local_id(0) == 0) atomic_inc(arrived);
                do {
                    barrier(CLK_LOCAL_MEM_FENCE);
                    if (get_local_id(0) == 0) seen = *arrived;
                    barrier(CLK_LOCAL_MEM_FENCE);
                } while (seen < round * get_num_groups(0));
            }
        }";
    let launch_often = || {
        let rig = Rig::cpu();
        let groups = query!(clGetDeviceInfo(rig.device.0, CL_DEVICE_MAX_COMPUTE_UNITS) as u32);
        let kernel = rig.build(source, "").kernel("k", &[]);
        let other = rig.with_queue(rig.device.0, 0);
        for (turn, rounds) in [2u32, 0, 0].repeat(8).into_iter().enumerate() {
            let arrived = rig.zeros::<u32>(1);
            kernel.set(0, &arrived);
            kernel.set(1, &rounds);
            rig.launch(&kernel, &[16 * groups as usize], &[16]);
            if turn % 2 == 1 {
                // This thread then waits on another stream, and so is no help to the launch.
                let mut event = null_mut();
                ok!(clEnqueueMarkerWithWaitList(rig.queue.0, 0, null(), &mut event));
                let event = Owned(event, clReleaseEvent);
                ok!(clEnqueueBarrierWithWaitList(other.queue.0, 1, &event.0, null_mut()));
                ok!(clFlush(rig.queue.0));
                other.finish();
            }
            assert_eq!(rig.read(&arrived), [rounds * groups]);
        }
    };
    std::thread::scope(|threads| (0..3).for_each(|_| _ = threads.spawn(launch_often)));
}
