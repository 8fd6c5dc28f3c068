//! Threads make seeded random calls on shared queues, and compare buffers and events with a model.
//!
//! Each thread has its own buffers, and chains the commands on each by events, so the model is
//! sequential although the commands spread over all queues.

use std::ops::Range;
use std::ptr::null;

use fastrand::Rng;
use ferrule_ult::api::*;
use ferrule_ult::rig::{Buffer, Program, Rig};
use ferrule_ult::{code, ok};

use crate::support::{Calls, Event, Machine, with_mapped};

const THREADS: u64 = 6;
const STEPS: usize = 400;
const WORDS: [usize; 3] = [16, 3000, 200_000];

const SCRAMBLE: &str = "kernel void k(global uint* words, uint term) {
    words[get_global_id(0)] = words[get_global_id(0)] * 3 + term;
}";

fn range(random: &mut Rng, length: usize) -> Range<usize> {
    let start = random.usize(..length);
    start..random.usize(start + 1..=length)
}

struct Modelled {
    buffer: Buffer<u32>,
    model: Vec<u32>,
    last: Event,
}

struct Caller<'a> {
    rigs: &'a [Rig],
    program: &'a Program,
    random: Rng,
    buffers: Vec<Modelled>,
}

impl Caller<'_> {
    /// Enqueues a change of one buffer that also waits for `gate`. Returns its event's place.
    fn change(&mut self, rig: &Rig, gate: Option<&Event>) -> usize {
        let [target, source] = [0; 2].map(|_| self.random.usize(..self.buffers.len()));
        let value = self.random.u32(..1000);
        let length = self.buffers[target].model.len().min(self.buffers[source].model.len());
        let words = range(&mut self.random, length);
        let (queue, to) = (rig.queue.0, self.buffers[target].buffer.handle());
        let waits: Vec<_> = [&self.buffers[target].last, &self.buffers[source].last]
            .into_iter()
            .chain(gate)
            .collect();
        let (event, new): (_, Vec<_>) = if source != target {
            let (from, offset, size) =
                (self.buffers[source].buffer.handle(), words.start * 4, words.len() * 4);
            let copy = |count, waits, event| {
                code!(clEnqueueCopyBuffer(
                    queue, from, to, offset, offset, size, count, waits, event
                ))
            };
            (Event::of(&waits, copy), self.buffers[source].model[words.clone()].to_vec())
        } else if rig.is_cpu() && value.is_multiple_of(2) {
            let (kernel, size) = (self.program.kernel("k", &[&to, &value]), words.len());
            let launch = |count, waits, event| {
                code!(clEnqueueNDRangeKernel(
                    queue,
                    kernel.handle(),
                    1,
                    &words.start,
                    &size,
                    null(),
                    count,
                    waits,
                    event
                ))
            };
            let old = self.buffers[target].model[words.clone()].iter();
            (
                Event::of(&waits, launch),
                old.map(|word| word.wrapping_mul(3).wrapping_add(value)).collect(),
            )
        } else {
            (Event::fill(rig, to, words.clone(), value, &waits), vec![value; words.len()])
        };
        self.buffers[target].model[words].copy_from_slice(&new);
        self.buffers[source].last = Event::marker(rig, &[&event]);
        self.buffers[target].last = event;
        target
    }

    fn check(&mut self, rig: &Rig, index: usize) {
        let Modelled { buffer, model, last } = &mut self.buffers[index];
        assert_eq!((last.wait(), last.status()), (CL_SUCCESS, CL_COMPLETE));
        let words = range(&mut self.random, model.len());
        with_mapped([rig; 2], buffer.handle(), CL_MAP_WRITE, words.clone(), |mapped| {
            assert!(*mapped == model[words.clone()]);
            mapped[0] ^= 1;
        });
        model[words.start] ^= 1;
        assert!(rig.read(buffer) == *model);
    }

    fn step(&mut self, calls: &Calls) {
        let rig = &self.rigs[self.random.usize(..self.rigs.len())];
        let index = self.random.usize(..self.buffers.len());
        match self.random.usize(..12) {
            0 => self.check(rig, index),
            1 => ok!(clFlush(rig.queue.0)),
            2 => rig.finish(),
            3 | 4 => {
                let gate = Event::user(rig);
                let held = self.change(rig, Some(&gate));
                assert_eq!(self.buffers[held].last.status(), CL_QUEUED);
                self.change(&self.rigs[index % self.rigs.len()], None);
                gate.set(CL_COMPLETE);
            }
            5 => {
                ok!(clSetEventCallback(
                    self.buffers[index].last.0.0,
                    CL_COMPLETE,
                    Some(Calls::on_status),
                    calls.ticket(0)
                ));
                assert_eq!(calls.next(), CL_COMPLETE);
            }
            6 => {
                // On a queue of its own, as a failure cancels what stands behind it.
                let (own, gate) = (rig.with_queue(rig.device.0, 0), Event::user(rig));
                let Modelled { buffer, last, .. } = &self.buffers[index];
                let cancelled = Event::fill(&own, buffer.handle(), 0..1, 0, &[last, &gate]);
                gate.set(-1);
                assert!(cancelled.wait() < 0 && cancelled.status() < 0);
            }
            _ => _ = self.change(rig, None),
        }
    }
}

fn run(devices: &[cl_device_id], seed: u64) {
    let first = Rig::new(devices);
    let kinds = [0, CL_QUEUE_PROFILING_ENABLE, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE];
    let queues = |&device| kinds.map(|properties| first.with_queue(device, properties));
    let rigs: Vec<_> = devices.iter().flat_map(queues).collect();
    let program = first.build(SCRAMBLE, "");
    std::thread::scope(|scope| {
        for thread in 0..THREADS {
            let (rigs, program) = (&rigs[..], &program);
            scope.spawn(move || {
                let modelled = |length| Modelled {
                    buffer: rigs[0].zeros(length),
                    model: vec![0; length],
                    last: Event::marker(&rigs[0], &[]),
                };
                let buffers = WORDS.map(modelled).into();
                let (mut caller, calls) = (
                    Caller { rigs, program, random: Rng::with_seed(seed + thread), buffers },
                    Calls::new(),
                );
                (0..STEPS).for_each(|_| caller.step(&calls));
                (0..WORDS.len()).for_each(|index| caller.check(&rigs[0], index));
            });
        }
    });
    rigs.iter().for_each(Rig::finish);
}

#[test]
fn on_the_cpu() {
    run(&[Rig::cpu().device.0], 1);
}

#[test]
fn on_the_cpu_and_two_gpus() {
    run(&Machine::with_gpus(2).devices, 100);
}
