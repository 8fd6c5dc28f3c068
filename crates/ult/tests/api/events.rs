//! The order of commands, and what events tell of it.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::mpsc::channel;

use ferrule_ult::api::*;
use ferrule_ult::rig::Rig;
use ferrule_ult::{code, ok, query, try_query};

use crate::support::{Calls, Event, Machine, PATIENCE, native};

const OUT_OF_ORDER: u64 = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
const FAILED_WAIT: i32 = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;

#[test]
fn a_user_event_holds_back_an_in_order_queue() {
    Machine::each(|rig| {
        let (buffer, gate) = (rig.zeros::<u32>(4), Event::user(rig));
        Event::fill(rig, buffer.handle(), 0..4, 1, &[&gate]);
        let later = Event::fill(rig, buffer.handle(), 2..4, 2, &[]);
        assert_eq!(later.status(), CL_QUEUED);
        gate.set(CL_COMPLETE);
        assert_eq!(rig.read(&buffer), [1, 1, 2, 2]);
        assert_eq!(later.status(), CL_COMPLETE);
        assert_eq!(code!(clSetUserEventStatus(gate.0.0, CL_COMPLETE)), CL_INVALID_OPERATION);
    });
}

#[test]
fn a_failed_event_cancels_its_dependents_and_the_queue_goes_on() {
    Machine::each(|rig| {
        let (buffer, gate) = (rig.zeros::<u32>(2), Event::user(rig));
        let before = Event::fill(rig, buffer.handle(), 0..2, 1, &[&gate]);
        gate.set(-77);
        let after = Event::fill(rig, buffer.handle(), 0..2, 1, &[&gate]);
        assert_eq!([before.wait(), after.wait(), after.status()], [FAILED_WAIT; 3]);
        let mut word = 9_u32;
        let (queue, host) = (rig.queue.0, (&raw mut word).cast());
        let read = code!(clEnqueueReadBuffer(
            queue,
            buffer.handle(),
            CL_TRUE,
            0,
            4,
            host,
            1,
            &gate.0.0,
            null_mut()
        ));
        assert_eq!((read, word), (FAILED_WAIT, 9));
        Event::fill(rig, buffer.handle(), 1..2, 3, &[]);
        assert_eq!(rig.read(&buffer), [0, 3]);
    });
}

#[test]
fn a_long_chain_runs_or_fails_on_a_small_stack() {
    let chain = |status| {
        let rig = Rig::cpu();
        let gate = Event::user(&rig);
        let first = Event::marker(&rig, &[&gate]);
        let last = (0..20_000).fold(first, |last, _| Event::marker(&rig, &[&last]));
        gate.set(status);
        last.wait()
    };
    let small = std::thread::Builder::new().stack_size(256 << 10);
    let outcomes = small.spawn(move || [chain(CL_COMPLETE), chain(-1)]).unwrap().join().unwrap();
    assert_eq!(outcomes, [CL_SUCCESS, FAILED_WAIT]);
}

#[test]
fn an_out_of_order_queue_passes_a_held_command_but_not_a_barrier() {
    Machine::each(|rig| {
        let rig = &rig.with_queue(rig.device.0, OUT_OF_ORDER);
        let (buffer, gate) = (rig.zeros::<u32>(2), Event::user(rig));
        let held = Event::fill(rig, buffer.handle(), 0..1, 1, &[&gate]);
        let marker = Event::marker(rig, &[]);
        assert_eq!(Event::fill(rig, buffer.handle(), 1..2, 2, &[]).wait(), CL_SUCCESS);
        ok!(clEnqueueBarrier(rig.queue.0));
        let behind = Event::fill(rig, buffer.handle(), 0..1, 3, &[]);
        assert_eq!([held.status(), marker.status(), behind.status()], [CL_QUEUED; 3]);
        gate.set(CL_COMPLETE);
        rig.finish();
        assert_eq!((marker.status(), rig.read(&buffer)), (CL_COMPLETE, vec![3, 2]));
    });
}

#[test]
fn commands_of_an_out_of_order_queue_run_at_the_same_time() {
    let rig = Rig::cpu();
    let rig = rig.with_queue(rig.device.0, OUT_OF_ORDER);
    let ((to_a, at_a), (to_b, at_b), (results, outcome)) = (channel(), channel(), channel());
    for (outbox, inbox) in [(to_a, at_b), (to_b, at_a)] {
        let results = results.clone();
        native(&rig, &[], move || {
            results.send(outbox.send(()).is_ok() && inbox.recv_timeout(PATIENCE).is_ok()).unwrap()
        });
    }
    rig.finish();
    assert_eq!(outcome.try_iter().collect::<Vec<_>>(), [true, true]);
}

#[test]
fn a_flush_or_a_status_query_is_enough_for_progress() {
    let (rig, (sender, receiver)) = (Rig::cpu(), channel());
    native(&rig, &[], move || sender.send(()).unwrap());
    ok!(clFlush(rig.queue.0));
    receiver.recv_timeout(PATIENCE).unwrap();

    let buffer = rig.zeros::<u32>(1 << 16);
    let fill = Event::fill(&rig, buffer.handle(), 0..1 << 16, 1, &[]);
    while fill.status() != CL_COMPLETE {
        std::thread::yield_now();
    }
}

#[test]
fn callbacks_come_in_order_without_a_wait_and_carry_errors() {
    Machine::each(|rig| {
        let (buffer, calls) = (rig.zeros::<u32>(1 << 18), Calls::new());
        for (status, expected) in [(CL_COMPLETE, [102, 101, 100]), (-5, [100 + FAILED_WAIT; 3])] {
            let gate = Event::user(rig);
            let fill = Event::fill(rig, buffer.handle(), 0..1 << 18, 1, &[&gate]);
            for trigger in [CL_COMPLETE, CL_SUBMITTED, CL_RUNNING] {
                ok!(clSetEventCallback(
                    fill.0.0,
                    trigger,
                    Some(Calls::on_status),
                    calls.ticket(100)
                ));
            }
            drop(fill);
            gate.set(status);
            assert_eq!([calls.next(), calls.next(), calls.next()], expected);
        }
    });
}

#[test]
fn profiles_are_ordered_and_exist_only_where_asked_for() {
    Machine::each(|plain| {
        let rig = &plain.with_queue(plain.device.0, CL_QUEUE_PROFILING_ENABLE);
        let buffer = rig.zeros::<u32>(1 << 18);
        for words in [0..1, 0..1 << 18] {
            let (mut before, mut after) = (0, 0);
            ok!(clGetHostTimer(rig.device.0, &mut before));
            let fill = Event::fill(rig, buffer.handle(), words, 1, &[]);
            rig.finish();
            ok!(clGetHostTimer(rig.device.0, &mut after));
            let time = |query| query!(clGetEventProfilingInfo(fill.0.0, query) as u64);
            let times: Vec<_> =
                (CL_PROFILING_COMMAND_QUEUED..=CL_PROFILING_COMMAND_COMPLETE).map(time).collect();
            assert!(times.is_sorted() && before < times[0] && times[1] < after, "{times:?}");
        }
        for event in [Event::marker(plain, &[]), Event::user(rig)] {
            let time: Result<Vec<u64>, _> =
                try_query!(clGetEventProfilingInfo(event.0.0, CL_PROFILING_COMMAND_END));
            assert_eq!(time, Err(CL_PROFILING_INFO_NOT_AVAILABLE));
        }
        plain.finish();
    });
}

#[test]
fn an_svm_free_calls_back_in_its_turn_and_before_its_event_completes() {
    unsafe extern "C" fn on_free(
        _: cl_command_queue,
        count: u32,
        _: *mut *mut c_void,
        ticket: *mut c_void,
    ) {
        // SAFETY: the test passed a ticket.
        unsafe { Calls::redeem(ticket, count as i32) }
    }
    let (rig, calls) = (Rig::cpu(), Calls::new());
    let (gate, pointers) = (Event::user(&rig), [null_mut(); 2]);
    Event::marker(&rig, &[&gate]);
    let ticket = calls.ticket(10);
    let free = Event::of(&[], |_, _, event| {
        code!(clEnqueueSVMFree(
            rig.queue.0,
            2,
            pointers.as_ptr(),
            Some(on_free),
            ticket,
            0,
            null(),
            event
        ))
    });
    assert_eq!(calls.so_far(), []);
    gate.set(CL_COMPLETE);
    assert_eq!((free.wait(), calls.so_far()), (CL_SUCCESS, vec![12]));
}
