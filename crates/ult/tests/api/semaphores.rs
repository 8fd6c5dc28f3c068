//! `cl_khr_semaphore`.

use std::ptr::null;

use ferrule_ult::api::*;
use ferrule_ult::rig::{Owned, Rig};
use ferrule_ult::{code, query, try_create};

use crate::support::{Event, Machine};

struct Semaphore(Owned<cl_semaphore_khr>);

impl Semaphore {
    fn new(rig: &Rig) -> Self {
        let properties = [CL_SEMAPHORE_TYPE_KHR, CL_SEMAPHORE_TYPE_BINARY_KHR, 0].map(u64::from);
        let handle =
            try_create!(clCreateSemaphoreWithPropertiesKHR(rig.context.0, properties.as_ptr()));
        Self(Owned(handle.unwrap(), clReleaseSemaphoreKHR))
    }

    fn signal(&self, rig: &Rig, waits: &[&Event]) -> Event {
        Event::of(waits, |count, waits, event| {
            code!(clEnqueueSignalSemaphoresKHR(
                rig.queue.0,
                1,
                &self.0.0,
                null(),
                count,
                waits,
                event
            ))
        })
    }

    fn wait(&self, rig: &Rig, waits: &[&Event]) -> Event {
        Event::of(waits, |count, waits, event| {
            code!(clEnqueueWaitSemaphoresKHR(
                rig.queue.0,
                1,
                &self.0.0,
                null(),
                count,
                waits,
                event
            ))
        })
    }

    fn payload(&self) -> u64 {
        query!(clGetSemaphoreInfoKHR(self.0.0, CL_SEMAPHORE_PAYLOAD_KHR) as u64)
    }
}

#[test]
fn a_wait_holds_its_queue_until_another_signals() {
    Machine::each(|rig| {
        let (other, semaphore, buffer) =
            (rig.with_queue(rig.device.0, 0), Semaphore::new(rig), rig.zeros::<u32>(2));
        semaphore.wait(rig, &[]);
        let later = Event::fill(rig, buffer.handle(), 1..2, 2, &[]);
        Event::fill(&other, buffer.handle(), 0..2, 1, &[]).wait();
        assert_eq!(later.status(), CL_QUEUED);
        semaphore.signal(&other, &[]);
        assert_eq!(rig.read(&buffer), [1, 2]);
        assert_eq!(semaphore.payload(), 0);
        semaphore.signal(&other, &[]).wait();
        assert_eq!(semaphore.payload(), 1);
    });
}

#[test]
fn a_signal_goes_to_the_wait_whose_turn_has_come_and_a_failure_passes_on() {
    Machine::each(|rig| {
        let (rig, semaphore) = (
            &rig.with_queue(rig.device.0, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE),
            Semaphore::new(rig),
        );
        let (turn, doomed) = (Event::user(rig), Event::user(rig));
        let (second, first) = (semaphore.wait(rig, &[&turn]), semaphore.wait(rig, &[]));
        semaphore.signal(rig, &[]);
        assert_eq!((first.wait(), second.status()), (CL_SUCCESS, CL_QUEUED));
        semaphore.signal(rig, &[&doomed]);
        turn.set(CL_COMPLETE);
        doomed.set(-1);
        assert_eq!(second.wait(), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    });
}
