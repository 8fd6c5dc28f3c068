//! Random API traffic in which any call may fail.
//!
//! A round is one chain of commands on a buffer, each after the one before: by its queue's order or
//! by an event. It looks only at return codes and at the end of the chain, as a careful program
//! does. If those show no error, the result must be right.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::mpsc::{Sender, channel};

use fastrand::Rng;
use ferrule_ult::api::*;
use ferrule_ult::rig::{Kernel, Owned, Program, Rig};
use ferrule_ult::{code, query, try_create};

/// On the heap; in pages of their own; and in huge pages, with a range that gets optimised code.
pub const WORDS: [usize; 3] = [64, 40_000, 1 << 19];

const SOURCE: &str = r#"
    kernel void plain(global uint* words, uint term) {
        words[get_global_id(0)] = words[get_global_id(0)] * 3 + term;
    }
    kernel void speaking(global uint* words, uint term) {
        if (term > 1000) printf("never");
        plain(words, term);
    }"#;

pub type Outcome<T = ()> = Result<T, i32>;

fn check(code: i32) -> Outcome {
    if code == CL_SUCCESS { Ok(()) } else { Err(code) }
}

pub struct Traffic {
    rigs: [Rig; 3],
    pub program: Option<Program>,
    random: Rng,
}

#[derive(Clone, Copy, PartialEq)]
enum Link {
    Inner,
    Last,
    Blocking,
}

/// What a round must clean up, however it ends.
struct Chain {
    queue: usize,
    last: Option<Owned<cl_event>>,
    gates: Vec<Owned<cl_event>>,
    got: Vec<u32>,
}

impl Traffic {
    pub fn new(seed: u64) -> Self {
        let first = Rig::cpu();
        let kinds = [0, CL_QUEUE_PROFILING_ENABLE, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE];
        let rigs = kinds.map(|properties| first.with_queue(first.device.0, properties));
        Self { rigs, program: None, random: Rng::with_seed(seed) }
    }

    pub fn random_round(&mut self) -> Outcome {
        match self.random.usize(..8) {
            // The next build comes from the cache, or else from a new compiler.
            0 => self.program = None,
            1 => check(code!(clUnloadCompiler()))?,
            _ => {}
        }
        let words = WORDS[self.random.usize(..WORDS.len())];
        self.round(words)
    }

    pub fn round(&mut self, words: usize) -> Outcome {
        let mut chain = Chain { queue: 0, last: None, gates: Vec::new(), got: vec![0; words] };
        let outcome = self.run(&mut chain);
        open(&mut chain.gates);
        // One call hands over a failure; the queue must then be as good as new.
        let leftovers =
            [0; 2].map(|_| self.rigs.each_ref().map(|rig| code!(clFinish(rig.queue.0))));
        assert_eq!(leftovers[1], [CL_SUCCESS; 3]);
        assert!(outcome.is_err() || leftovers[0] == [CL_SUCCESS; 3], "a failure came too late");
        outcome
    }

    fn kernel(&mut self, words: usize) -> Outcome<Kernel> {
        if self.program.is_none() {
            self.program = Some(self.rigs[0].try_build(SOURCE, "").map_err(|error| error.0)?);
        }
        let name = if words == WORDS[0] && self.random.bool() { "speaking" } else { "plain" };
        Ok(self.program.as_ref().unwrap().kernel(name, &[]))
    }

    fn run(&mut self, chain: &mut Chain) -> Outcome {
        let (context, words, size) = (self.rigs[0].context.0, chain.got.len(), 4 * chain.got.len());
        let kernel = self.kernel(words)?;
        let buffer = try_create!(clCreateBuffer(context, 0, size, null_mut()))?;
        let (buffer, mut expected) = (Owned(buffer, clReleaseMemObject), self.random.u32(..));
        let pattern = (&raw const expected).cast();
        self.link(chain, Link::Inner, |queue, count, waits, event| {
            code!(clEnqueueFillBuffer(queue, buffer.0, pattern, 4, 0, size, count, waits, event))
        })?;
        for _ in 0..self.random.usize(1..5) {
            let term = self.random.u32(..1000);
            expected = expected.wrapping_mul(3).wrapping_add(term);
            kernel.set(0, &buffer);
            kernel.set(1, &term);
            self.link(chain, Link::Inner, |queue, count, waits, event| {
                let (kernel, none) = (kernel.handle(), null());
                code!(clEnqueueNDRangeKernel(
                    queue, kernel, 1, none, &words, none, count, waits, event
                ))
            })?;
        }
        let (ending, host) = (self.random.usize(..5), chain.got.as_mut_ptr().cast());
        let blocks = u32::from(ending == 0);
        self.link(
            chain,
            if ending == 0 { Link::Blocking } else { Link::Last },
            |queue, count, waits, event| {
                code!(clEnqueueReadBuffer(
                    queue, buffer.0, blocks, 0, size, host, count, waits, event
                ))
            },
        )?;
        drop(buffer);
        open(&mut chain.gates);
        self.await_end(chain, ending)?;
        assert!(chain.got.iter().all(|&word| word == expected), "a wrong result without an error");
        Ok(())
    }

    /// Adds a command to the chain.
    fn link(
        &mut self,
        chain: &mut Chain,
        link: Link,
        enqueue: impl FnOnce(cl_command_queue, u32, *const cl_event, *mut cl_event) -> i32,
    ) -> Outcome {
        if chain.last.is_some() {
            chain.queue = self.random.usize(..self.rigs.len());
        }
        let rig = &self.rigs[chain.queue];
        let mut waits: Vec<_> = chain.last.iter().map(Owned::handle).collect();
        // A blocking call could not return while a gate is shut.
        if link == Link::Blocking || self.random.usize(..4) == 0 {
            open(&mut chain.gates);
        } else if self.random.usize(..3) == 0 {
            chain.gates.push(Owned(try_create!(clCreateUserEvent(rig.context.0))?, clReleaseEvent));
            waits.extend(chain.gates.last().map(Owned::handle));
        }
        let (is_in_order, mut event) = (chain.queue < 2, null_mut());
        let wants_event = link != Link::Inner || !is_in_order || self.random.bool();
        let list = if waits.is_empty() { null() } else { waits.as_ptr() };
        let place = if wants_event { &raw mut event } else { null_mut() };
        check(enqueue(rig.queue.0, waits.len() as u32, list, place))?;
        chain.last = wants_event.then(|| Owned(event, clReleaseEvent));
        if self.random.bool() { check(code!(clFlush(rig.queue.0))) } else { Ok(()) }
    }

    fn await_end(&self, chain: &Chain, ending: usize) -> Outcome {
        unsafe extern "C" fn send(_: cl_event, status: i32, sender: *mut c_void) {
            // SAFETY: the pointer is the box from below.
            unsafe { Box::from_raw(sender.cast::<Sender<i32>>()) }.send(status).unwrap();
        }
        let event = chain.last.as_ref().unwrap().0;
        match ending {
            0 => Ok(()),
            1 => check(code!(clFinish(self.rigs[chain.queue].queue.0))),
            2 => check(code!(clWaitForEvents(1, &event))),
            3 => loop {
                match query!(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS) as i32) {
                    status @ ..=CL_COMPLETE => return check(status),
                    _ => std::thread::yield_now(),
                }
            },
            _ => {
                let (sender, receiver) = channel::<i32>();
                let sender = Box::into_raw(Box::new(sender)).cast();
                check(code!(clSetEventCallback(event, CL_COMPLETE, Some(send), sender)))?;
                check(receiver.recv().unwrap())
            }
        }
    }
}

fn open(gates: &mut Vec<Owned<cl_event>>) {
    for gate in gates.drain(..) {
        assert_eq!(code!(clSetUserEventStatus(gate.0, CL_COMPLETE)), CL_SUCCESS);
    }
}
