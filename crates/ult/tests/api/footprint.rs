//! The memory that the driver takes beyond what it is asked for.

use std::ptr::null_mut;

use ferrule_ult::api::*;
use ferrule_ult::process::{alone, mebibytes};
use ferrule_ult::rig::{Owned, Rig};
use ferrule_ult::{ok, try_create};
use nix::sys::resource::{RLIM_INFINITY, Resource, setrlimit};

use crate::support::{Calls, Event};

fn filled(rig: &Rig, bytes: usize) -> Owned<cl_mem> {
    let buffer = try_create!(clCreateBuffer(rig.context.0, 0, bytes, null_mut())).unwrap();
    Event::fill(rig, buffer, 0..bytes / 4, 1, &[]).wait();
    Owned(buffer, clReleaseMemObject)
}

#[test]
fn buffers_near_the_size_of_a_huge_page_take_their_own_size() {
    alone(|| {
        let rig = Rig::cpu();
        let mut kept = vec![filled(&rig, 8 << 20)];
        for bytes in [2 << 20, (2 << 20) + 4096, 3 << 20] {
            let before = mebibytes()[1];
            kept.extend((0..32).map(|_| filled(&rig, bytes)));
            assert!(mebibytes()[1] - before <= ((32 * bytes) >> 20) + 8, "{bytes}");
        }
    });
}

#[test]
fn under_a_limit_on_address_space_a_released_buffer_is_unmapped() {
    alone(|| {
        setrlimit(Resource::RLIMIT_AS, 1 << 40, RLIM_INFINITY).unwrap();
        let rig = Rig::cpu();
        let buffer = try_create!(clCreateBuffer(rig.context.0, 0, 100 << 20, null_mut())).unwrap();
        let before = mebibytes()[0];
        ok!(clReleaseMemObject(buffer));
        assert!(before - mebibytes()[0] >= 100);
    });
}

#[test]
fn launches_that_could_print_take_no_memory_while_they_wait() {
    alone(|| {
        let rig = Rig::cpu();
        let kernel =
            rig.build(r#"kernel void k(int n) { if (n) printf("!"); }"#, "").kernel("k", &[&0]);
        let (gate, before) = (Event::user(&rig), mebibytes()[0]);
        Event::marker(&rig, &[&gate]);
        (0..1000).for_each(|_| rig.launch(&kernel, &[1], &[]));
        assert!(mebibytes()[0] - before < 100);
        gate.set(CL_COMPLETE);
        rig.finish();
    });
}

#[test]
fn releasing_a_buffer_starts_the_queues_that_use_it_and_no_other() {
    let (first, calls) = (Rig::cpu(), Calls::new());
    let [second, other] = [0; 2].map(|_| first.with_queue(first.device.0, 0));
    let (buffer, unrelated) = (first.zeros::<u32>(1 << 17), first.zeros::<u32>(1 << 17));
    let ticket = calls.ticket(1);
    ok!(clSetMemObjectDestructorCallback(buffer.handle(), Some(Calls::on_destroy), ticket));
    ok!(clSetMemObjectDestructorCallback(
        unrelated.handle(),
        Some(Calls::on_destroy),
        calls.ticket(2)
    ));
    // These are too long to run within their calls, and too short to start by themselves.
    Event::fill(&first, buffer.handle(), 0..1 << 16, 1, &[]);
    Event::fill(&second, buffer.handle(), 1 << 16..1 << 17, 1, &[]);
    let shown = crate::support::sub_buffer(unrelated.handle(), 0, 0, 1 << 19).unwrap();
    let (queue, flags) = (other.queue.0, CL_MAP_READ);
    let null = std::ptr::null();
    let word =
        try_create!(clEnqueueMapBuffer(queue, shown.0, CL_TRUE, flags, 0, 4, 0, null, null_mut()));
    Event::fill(&other, unrelated.handle(), 0..1 << 17, 1, &[]);
    drop(buffer);
    assert_eq!(calls.next(), 1);
    // SAFETY: the word is mapped, and the CPU maps in place.
    assert_eq!(unsafe { word.unwrap().cast::<u32>().read_volatile() }, 0);
    drop((shown, unrelated));
    assert_eq!(calls.next(), 2);
}
