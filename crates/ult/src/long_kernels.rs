//! Kernels that a GPU suspends if its slice is short, each checked on the host.

use std::ptr::{null, null_mut};

use crate::api::*;
use crate::rig::{Local, Owned, Program, Rig};
use crate::{ok, query, replay, traffic};

const GROUP: usize = 80;

pub struct LongKernels<'a> {
    rig: &'a Rig,
    program: Program,
    groups: usize,
    rounds: u32,
}

fn next(x: u32) -> u32 {
    x.wrapping_mul(1664525).wrapping_add(1013904223)
}

fn sum(terms: impl IntoIterator<Item = u32>) -> u32 {
    terms.into_iter().fold(0, u32::wrapping_add)
}

impl<'a> LongKernels<'a> {
    /// A work-item's loops take about `rounds` passes.
    pub fn new(rig: &'a Rig, groups: usize, rounds: u32) -> Self {
        let source = [traffic::SOURCE, include_str!("long_kernels.cl")].concat();
        let program = rig.build(&source, &format!("-cl-std=CL3.0 -D ROUNDS={rounds}"));
        Self { rig, program, groups, rounds }
    }

    fn items(&self) -> usize {
        self.groups * GROUP
    }

    pub fn values_of_many_types(&self) {
        let (out, rounds) = (self.rig.zeros::<u32>(self.items()), self.rig.buffer(&[self.rounds]));
        self.rig.launch(
            &self.program.kernel("mixed", &[&out, &rounds]),
            &[40, 2 * self.groups],
            &[20, 2],
        );
        let expected = (0..self.items() as u32).map(|id| {
            let (mut x, mut small, mut is_odd, mut wide, mut total) =
                (id, id, id & 1, u64::from(id) << 33, 0);
            let mut lanes = [0, 1, 2, 3].map(|lane| id + lane);
            for _ in 0..self.rounds + id % 5 {
                x = next(x);
                (small, is_odd, wide, total) =
                    (small + (x >> 24), is_odd ^ x >> 31, wide + u64::from(x), total + (x & 255));
                lanes = [1, 2, 3, 0].map(|lane| lanes[lane].wrapping_add(x));
            }
            let terms = [
                x,
                small & 255,
                is_odd,
                (wide >> 32) as u32,
                total,
                lanes[0],
                lanes[3].wrapping_mul(3),
                id / 80,
            ];
            if id % 7 == 3 { 0 } else { sum(terms) }
        });
        assert_eq!(self.rig.read(&out), expected.collect::<Vec<_>>());
    }

    pub fn private_and_local_memory(&self) {
        let (out, rounds) = (self.rig.zeros::<u32>(self.items()), self.rig.buffer(&[self.rounds]));
        let table: [u32; 40] = std::array::from_fn(|index| next(index as u32));
        let kernel = self.program.kernel("memories", &[&out, &rounds, &Local(4 * GROUP), &table]);
        self.rig.launch(&kernel, &[self.items()], &[GROUP]);
        let expected = (0..self.groups).flat_map(|group| {
            let mut own = [[0, 1, 2, 3, 4, 5, 6, 7, 8u32]; GROUP];
            let [mut fixed, mut dynamic] = [group * GROUP, 0]
                .map(|first| -> [u32; GROUP] { std::array::from_fn(|lane| (first + lane) as u32) });
            for i in 0..self.rounds as usize {
                let all: [u32; GROUP] = std::array::from_fn(|lane| {
                    fixed[(lane + 1) % GROUP] ^ dynamic[GROUP - 1 - lane]
                });
                for (lane, (taken, own)) in all.into_iter().zip(&mut own).enumerate() {
                    (0..taken as usize & 3)
                        .for_each(|j| own[(i + j) % 9] = own[(i + j) % 9].wrapping_add(taken));
                    let places = [&mut own[lane % 9], &mut fixed[lane], &mut dynamic[lane]];
                    *places[(i + lane) % 3] = sum([*places[(i + lane) % 3], taken, table[i % 40]]);
                }
            }
            (0..GROUP).map(move |lane| {
                sum([own[lane][lane % 9], own[lane][4], fixed[lane], dynamic[lane]])
            })
        });
        assert_eq!(self.rig.read(&out), expected.collect::<Vec<_>>());
    }

    pub fn sub_groups(&self) {
        let (out, rounds) = (self.rig.zeros::<u32>(self.items()), self.rig.buffer(&[self.rounds]));
        let kernel = self.program.kernel("lanes", &[&out, &rounds]);
        self.rig.launch(&kernel, &[self.items()], &[GROUP]);
        let (name, size) =
            (CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, std::ptr::from_ref(&GROUP).cast());
        let width =
            query!(
                clGetKernelSubGroupInfo(kernel.handle(), self.rig.device.0, name, 8, size) as usize
            );
        let mut items: Vec<_> = (0..self.items() as u32).map(|id| (id, id)).collect();
        for (pass, group) in
            (0..self.rounds / 8).flat_map(|pass| (0..self.groups).map(move |it| (pass, it)))
        {
            let group = &mut items[group * GROUP..][..GROUP];
            let spread = |lanes: &mut [(u32, u32)],
                          takes_part: fn(u32) -> bool,
                          combine: fn(u32, u32) -> u32| {
                let all = lanes
                    .iter()
                    .filter(|it| takes_part(it.0))
                    .fold(0, |all, it| combine(all, it.1));
                lanes
                    .iter_mut()
                    .filter(|it| takes_part(it.0))
                    .for_each(|it| it.1 = it.1.wrapping_add(all));
            };
            for lanes in group.chunks_mut(width) {
                for (id, x) in lanes.iter_mut().filter(|it| it.0 % 3 != 0) {
                    *x = (0..(*id + pass) % 11).fold(*x, |x, _| next(x));
                }
                spread(lanes, |id| id % 3 != 0, u32::wrapping_add);
                let mut before = 0;
                for (_, x) in lanes.iter_mut().filter(|_| pass % 2 == 1) {
                    before = x.wrapping_add(before);
                    *x = x.wrapping_add(before);
                }
            }
            let all = if pass % 4 == 0 { sum(group.iter().map(|it| it.1)) } else { 0 };
            group.iter_mut().for_each(|it| it.1 ^= all);
            group.chunks_mut(width).for_each(|lanes| spread(lanes, |id| id % 2 == 1, u32::max));
        }
        assert_eq!(self.rig.read(&out), items.into_iter().map(|it| it.1).collect::<Vec<_>>());
    }

    pub fn atomics(&self) {
        let (out, rounds) = (self.rig.zeros::<u32>(65), self.rig.buffer(&[self.rounds]));
        self.rig.launch(&self.program.kernel("tally", &[&out, &rounds]), &[self.items()], &[GROUP]);
        let expected =
            (0..GROUP as u32).map(|lane| self.rounds + lane % 3).sum::<u32>() * self.groups as u32;
        let found = self.rig.read(&out);
        assert_eq!([found[0], found[1..].iter().sum()], [expected; 2]);
    }

    /// Long and short launches and copies on two queues, none of which may overtake another.
    pub fn order_and_events(&self) {
        let rigs =
            [(); 2].map(|()| self.rig.with_queue(self.rig.device.0, CL_QUEUE_PROFILING_ENABLE));
        let [state, copy] = [(); 2].map(|()| self.rig.zeros::<u32>(self.items()));
        let kernels = ["dawdle", "advance"].map(|name| self.program.kernel(name, &[&state, &3u32]));
        let (mut events, mut expected, mut copied) = (Vec::<Owned<cl_event>>::new(), 0u32, 0);
        for (term, step) in (0..).zip("LssLLmsCsLsLCLm".chars()) {
            let (queue, mut event) = (rigs[term as usize / 5 % 2].queue.0, null_mut());
            let (count, waits) = events.last().map_or((0, null()), |last| (1, &raw const last.0));
            if step == 'm' {
                ok!(clEnqueueMarkerWithWaitList(queue, count, waits, &mut event));
            } else if step == 'C' {
                let (from, to, bytes) = (state.handle(), copy.handle(), 4 * self.items());
                ok!(clEnqueueCopyBuffer(queue, from, to, 0, 0, bytes, count, waits, &mut event));
                copied = expected;
            } else {
                let (kernel, items) = (&kernels[usize::from(step == 's')], self.items());
                kernel.set(2, &term);
                #[rustfmt::skip]
                ok!(clEnqueueNDRangeKernel(queue, kernel.handle(), 1, null(), &items, &GROUP, count, waits, &mut event));
                expected = expected.wrapping_mul(3).wrapping_add(term);
            }
            events.push(Owned(event, clReleaseEvent));
        }
        rigs.iter().for_each(Rig::finish);
        assert_eq!(
            [&state, &copy].map(|it| self.rig.read(it)),
            [expected, copied].map(|it| vec![it; self.items()])
        );
        let time =
            |event: &Owned<cl_event>, name| query!(clGetEventProfilingInfo(event.0, name) as u64);
        let times = events[..5].iter().flat_map(|it| {
            [time(it, CL_PROFILING_COMMAND_START), time(it, CL_PROFILING_COMMAND_END)]
        });
        assert!(times.is_sorted());
    }

    /// Each of these commands comes straight after a long launch in its queue.
    #[rustfmt::skip]
    pub fn small_copies(&self) {
        let (rig, items) = (self.rig, self.items());
        let ([state, copy], bytes) = ([(); 2].map(|()| rig.zeros::<u32>(items)), 4 * items);
        let (kernel, queue) = (self.program.kernel("dawdle", &[&state, &3u32, &1u32]), rig.queue.0);
        let (dawdle, seven) = (|| rig.launch(&kernel, &[items], &[GROUP]), std::ptr::from_ref(&7_u32).cast());
        // SAFETY: the context is live. On a GPU this memory is pinned.
        let host = unsafe { clSVMAlloc(rig.context.0, CL_MEM_SVM_FINE_GRAIN_BUFFER, bytes, 0) };
        dawdle();
        ok!(clEnqueueFillBuffer(queue, state.handle(), seven, 4, 0, bytes, 0, null(), null_mut()));
        dawdle();
        ok!(clEnqueueReadBuffer(queue, state.handle(), CL_FALSE, 0, bytes, host, 0, null(), null_mut()));
        dawdle();
        ok!(clEnqueueCopyBuffer(queue, state.handle(), copy.handle(), 0, 0, bytes, 0, null(), null_mut()));
        dawdle();
        ok!(clEnqueueWriteBuffer(queue, state.handle(), CL_FALSE, 0, bytes, host, 0, null(), null_mut()));
        assert_eq!([&state, &copy].map(|it| rig.read(it)), [22, 67].map(|it| vec![it; items]));
        // SAFETY: the commands are over.
        unsafe {
            assert!(std::slice::from_raw_parts(host.cast::<u32>(), items).iter().all(|&it| it == 22));
            clSVMFree(rig.context.0, host);
        }
    }

    pub fn command_buffers(&self) {
        // With one launch the copy comes first, and with more it lies between them.
        for launches in [1, 4] {
            replay::run(self.rig, &self.program.kernel("dawdle", &[]), launches, 3);
        }
    }
}
