//! Work that may overlap. Figures are for one launch.

use anyhow::{Result, anyhow};
use ferrule_client::sys::{
    CL_DEVICE_QUEUE_ON_HOST_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE,
};
use ferrule_client::{Event, Queue};

use super::overhead::{Chain, SOURCE};
use super::{Cases, add};
use crate::bench::*;

const STRANDS: usize = 8;
const LINKS: usize = 200;

pub fn register(cases: &mut Cases) {
    add!(cases, "queues": out_of_order_chains out_of_order_tasks);
    cases.add("queues/threads_enqueue", |b| threads(b, false));
    cases.add("queues/threads_round_trip", |b| threads(b, true));
}

fn out_of_order(b: &Bench) -> Result<Queue> {
    let offered: u64 = b.context.device.value(CL_DEVICE_QUEUE_ON_HOST_PROPERTIES)?;
    b.require(offered & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0, "out-of-order queues")?;
    b.context.queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
}

fn chains(b: &Bench) -> Result<Vec<Chain>> {
    let program = b.build(SOURCE, "")?;
    (0..STRANDS).map(|_| Chain::new(b, &program)).collect()
}

fn out_of_order_chains(b: &Bench) -> Result<()> {
    let (queue, chains) = (out_of_order(b)?, chains(b)?);
    b.time_each(STRANDS * LINKS, || {
        let mut ends: [Option<Event>; STRANDS] = Default::default();
        for _ in 0..LINKS {
            for (chain, end) in chains.iter().zip(&mut ends) {
                *end = Some(queue.launch_after(chain.link()?, Chain::RANGE, end.as_ref())?);
            }
        }
        queue.finish()
    })?;
    chains.iter().try_for_each(|chain| chain.check(b))
}

/// Long kernels of one work-item, which only overlap can make faster.
fn out_of_order_tasks(b: &Bench) -> Result<()> {
    let source = "kernel void churn(global uint* out, uint x, int steps) {
        for (int i = 0; i < steps; i++) x = (x ^ x >> 7) * 5 + 1;
        *out = x;
    }";
    let (queue, churn) = (out_of_order(b)?, b.kernel(source, "churn", &[])?);
    let steps = int(b.pick(10_000, 500_000, 500_000));
    let outputs = (0..STRANDS).map(|_| b.output::<u32>(1)).collect::<Result<Vec<_>>>()?;
    b.time_each(STRANDS, || {
        for (seed, out) in (0u32..).zip(&outputs) {
            churn.set_all(&[out, &seed, &steps])?;
            queue.launch(&churn, &[1], &[1])?;
        }
        queue.finish()
    })?;
    (0u32..).zip(&outputs).try_for_each(|(seed, out)| {
        b.check_equal(out, |_| {
            (0..steps).fold(seed, |x, _| (x ^ x >> 7).wrapping_mul(5).wrapping_add(1))
        })
    })
}

/// Each host thread has a queue of its own in one context.
fn threads(b: &Bench, wait_for_each: bool) -> Result<()> {
    let strand = |chain| Ok((chain, b.context.queue(0)?));
    let mut strands = chains(b)?.into_iter().map(strand).collect::<Result<Vec<_>>>()?;
    let work = |(chain, queue): &mut (Chain, Queue)| {
        for _ in 0..LINKS {
            chain.enqueue(queue)?;
            if wait_for_each {
                queue.finish()?;
            }
        }
        queue.finish()
    };
    b.time_each(STRANDS * LINKS, || {
        std::thread::scope(|scope| {
            let threads: Vec<_> =
                strands.iter_mut().map(|it| scope.spawn(move || work(it))).collect();
            threads
                .into_iter()
                .try_for_each(|it| it.join().map_err(|_| anyhow!("a thread panicked"))?)
        })
    })?;
    strands.iter().try_for_each(|(chain, _)| chain.check(b))
}
