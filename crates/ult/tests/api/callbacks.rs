//! Which thread calls the application back, and what a slow callback holds up.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};

use ferrule_ult::api::*;
use ferrule_ult::process::alone;
use ferrule_ult::rig::Rig;
use ferrule_ult::{code, ok};

use crate::support::{Calls, Event, Machine, PATIENCE, native, threads};

fn on_complete(event: &Event, action: impl FnOnce() + Send + 'static) {
    type Boxed = Box<dyn FnOnce() + Send>;
    unsafe extern "C" fn call(_: cl_event, _: i32, action: *mut c_void) {
        // SAFETY: the pointer is the box from below.
        let action = unsafe { Box::from_raw(action.cast::<Boxed>()) };
        action();
    }
    let action = Box::into_raw(Box::new(Box::new(action) as Boxed)).cast();
    ok!(clSetEventCallback(event.0.0, CL_COMPLETE, Some(call), action));
}

/// Leaves a callback of the queue running until the result is dropped.
fn stuck_callback(rig: &Rig) -> Sender<()> {
    let ((release, released), (enter, entered)) = (channel(), channel());
    on_complete(&Event::marker(rig, &[]), move || _ = (enter.send(()), released.recv()));
    entered.recv_timeout(PATIENCE).unwrap();
    release
}

#[test]
fn a_chain_of_callbacks_on_finished_commands_uses_no_stack() {
    fn step(rig: Arc<Rig>, left: u32, end: Sender<()>) {
        on_complete(&Event::marker(&rig, &[]), move || match left {
            0 => end.send(()).unwrap(),
            _ => step(rig, left - 1, end),
        });
    }
    let (sender, receiver) = channel();
    step(Arc::new(Rig::cpu()), 100_000, sender);
    receiver.recv_timeout(PATIENCE).unwrap();
}

#[test]
fn a_stuck_callback_holds_up_the_callbacks_of_its_own_queue_alone() {
    let (rig, (sender, receiver)) = (Rig::cpu(), channel());
    let (other, stuck) = (rig.with_queue(rig.device.0, 0), stuck_callback(&rig));
    for (queue, number) in [(&rig, 1), (&rig, 2), (&other, 3)] {
        let sender = sender.clone();
        on_complete(&Event::marker(queue, &[]), move || sender.send(number).unwrap());
    }
    assert_eq!(receiver.recv_timeout(PATIENCE), Ok(3));
    // Waits that each gave it their whole grace would take half an hour.
    (0..100_000).for_each(|_| rig.finish());
    assert!(receiver.try_recv().is_err());
    drop(stuck);
    assert_eq!([0; 2].map(|_| receiver.recv_timeout(PATIENCE)), [Ok(1), Ok(2)]);
}

#[test]
fn an_svm_free_waits_for_no_event_callback() {
    let rig = Rig::cpu();
    let _stuck = stuck_callback(&rig);
    // SAFETY: the context is live.
    let pointer = unsafe { clSVMAlloc(rig.context.0, CL_MEM_READ_WRITE, 64, 0) };
    let gate = Event::user(&rig);
    Event::marker(&rig, &[&gate]);
    ok!(clEnqueueSVMFree(rig.queue.0, 1, &pointer, None, null_mut(), 0, null(), null_mut()));
    gate.set(CL_COMPLETE);
    assert_eq!(code!(clFinish(rig.queue.0)), CL_SUCCESS);
}

#[test]
fn callbacks_on_many_queues_take_few_threads() {
    alone(|| {
        let machine = Machine::with_gpus(1);
        for &device in &machine.devices {
            let (first, calls) = (Rig::new(&[device]), Calls::new());
            let rigs: Vec<_> = (0..200).map(|_| first.with_queue(device, 0)).collect();
            let (buffer, gate) = (first.zeros::<u32>(1 << 16), Event::user(&first));
            let cores = std::thread::available_parallelism().unwrap().get();
            let mut most = (threads(), 0);
            for rig in &rigs {
                let event = match rig.is_cpu() {
                    true => native(rig, &[&gate], || std::thread::sleep(PATIENCE / 100_000)),
                    false => Event::fill(rig, buffer.handle(), 0..1 << 16, 1, &[&gate]),
                };
                ok!(clSetEventCallback(
                    event.0.0,
                    CL_COMPLETE,
                    Some(Calls::on_status),
                    calls.ticket(0)
                ));
            }
            gate.set(CL_COMPLETE);
            for _ in &rigs {
                most.1 = most.1.max(threads());
                assert_eq!(calls.next(), CL_COMPLETE);
            }
            assert!(most.1 <= most.0 + cores + 24, "{most:?}");
        }
    });
}
