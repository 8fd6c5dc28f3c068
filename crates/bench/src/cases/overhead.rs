//! The fixed cost of API operations. Figures are for one operation.

use std::cell::Cell;
use std::time::Duration;

use anyhow::{Result, bail};
use ferrule_client::{Buffer, Kernel, Program, Queue};
use nix::time::{ClockId, clock_gettime};

use super::{Cases, add};
use crate::bench::*;
use crate::report::Outcome;

pub const SOURCE: &str = "
kernel void advance(global uint* state, uint factor, uint term) {
    size_t i = get_global_id(0);
    state[i] = state[i] * factor + term;
}";
const BATCH: usize = 1000;
const PAGE_WORDS: usize = 1024;

pub fn register(cases: &mut Cases) {
    add!(cases, "internal": first_command);
    add!(cases, "overhead": startup round_trip enqueue enqueue_events two_queue_chain);
    add!(cases, "overhead": read_4_bytes write_4_kib buffer_lifetime map_unmap kernel_lifetime);
}

/// A sequence of tiny launches whose result changes if one is lost, repeated or reordered.
pub struct Chain {
    kernel: Kernel,
    pub state: Buffer<u32>,
    launches: Cell<u32>,
    expected: Cell<u32>,
}

impl Chain {
    pub const RANGE: &[usize] = &[64];

    pub fn new(b: &Bench, program: &Program) -> Result<Chain> {
        let state = b.input(&vec![0u32; Chain::RANGE[0]])?;
        let kernel = program.kernel("advance", &[&state])?;
        Ok(Chain { kernel, state, launches: Cell::new(0), expected: Cell::new(0) })
    }

    /// The kernel with the next link's arguments. Launch it once, over [`Chain::RANGE`].
    pub fn link(&self) -> Result<&Kernel> {
        let term = self.launches.get() + 1;
        let factor = 2 * term + 1;
        self.launches.set(term);
        self.expected.set(self.expected.get().wrapping_mul(factor).wrapping_add(term));
        self.kernel.set(1, &factor)?;
        self.kernel.set(2, &term)?;
        Ok(&self.kernel)
    }

    pub fn enqueue(&self, queue: &Queue) -> Result<()> {
        queue.launch(self.link()?, Chain::RANGE, &[])
    }

    pub fn check(&self, b: &Bench) -> Result<()> {
        b.check_equal(&self.state, |_| self.expected.get())
    }
}

fn with_chain(b: &Bench, time: impl FnOnce(&Chain) -> Result<()>) -> Result<()> {
    let chain = Chain::new(b, &b.build(SOURCE, "")?)?;
    time(&chain)?;
    chain.check(b)
}

/// Seconds on a clock that all processes share.
fn now() -> Result<f64> {
    Ok(Duration::from(clock_gettime(ClockId::CLOCK_MONOTONIC)?).as_secs_f64())
}

/// Runs a case in a new process, on the same driver and caches.
pub fn in_child(b: &Bench, case: &str) -> Result<f64> {
    match Outcome::of(&mut b.options.command(case)?)? {
        Outcome::Seconds(seconds) => Ok(seconds),
        other => bail!("{case}: {other:?}"),
    }
}

/// Reports the moment at which a command had ended, since a driver may open its device only for that.
fn first_command(b: &Bench) -> Result<()> {
    b.check_equal(&b.input(&[7u32])?, |_| 7)?;
    b.seconds.set(Some(now()?));
    Ok(())
}

fn startup(b: &Bench) -> Result<()> {
    let once = |_| {
        let start = now()?;
        Ok(in_child(b, "internal/first_command")? - start)
    };
    b.seconds.set(Some(b.options.typical((0..3).map(once).collect::<Result<_>>()?)));
    Ok(())
}

fn round_trip(b: &Bench) -> Result<()> {
    with_chain(b, |chain| b.time(|| chain.enqueue(&b.queue)))
}

fn enqueue(b: &Bench) -> Result<()> {
    with_chain(b, |chain| {
        b.time_each(BATCH, || (0..BATCH).try_for_each(|_| chain.enqueue(&b.queue)))
    })
}

fn enqueue_events(b: &Bench) -> Result<()> {
    with_chain(b, |chain| {
        let launch = |_| b.queue.launch_after(chain.link()?, Chain::RANGE, None).map(drop);
        b.time_each(BATCH, || (0..BATCH).try_for_each(launch))
    })
}

fn two_queue_chain(b: &Bench) -> Result<()> {
    const LINKS: usize = 200;
    let other = b.context.queue(0)?;
    with_chain(b, |chain| {
        b.time_each(LINKS, || {
            let mut last = None;
            for queue in [&b.queue, &other].into_iter().cycle().take(LINKS) {
                last = Some(queue.launch_after(chain.link()?, Chain::RANGE, last.as_ref())?);
                queue.flush()?; // Required before another queue may wait for the event.
            }
            last.map_or(Ok(()), |event| event.wait())
        })
    })
}

fn read_4_bytes(b: &Bench) -> Result<()> {
    let values = bits::<u32>(BATCH);
    let words = b.input(&values)?;
    b.time_each(BATCH, || {
        values.iter().enumerate().try_for_each(|(i, value)| {
            let mut word = [!value];
            b.queue.read_into(&words, i, &mut word)?;
            expect_equal(i, word[0], *value)
        })
    })
}

fn write_4_kib(b: &Bench) -> Result<()> {
    const PAGES: usize = 256;
    let (mut page, target) = (bits::<u32>(PAGE_WORDS), b.output::<u32>(PAGES * PAGE_WORDS)?);
    b.time_each(PAGES, || {
        (0..PAGES).try_for_each(|i| {
            page[0] = i as u32; // A blocking write is done with the host's memory when it returns.
            b.queue.write(&target, i * PAGE_WORDS, &page)
        })
    })?;
    b.check_equal(&target, |i| {
        if i % PAGE_WORDS == 0 { (i / PAGE_WORDS) as u32 } else { page[i % PAGE_WORDS] }
    })
}

/// A kernel writes one word in every page of a new buffer, and one of those is read back.
fn buffer_lifetime(b: &Bench) -> Result<()> {
    const PAGES: usize = 256;
    let source = "kernel void stamp(global uint* words, uint first) {
        words[get_global_id(0) * 1024] = first + get_global_id(0);
    }";
    let stamp = b.kernel(source, "stamp", &[])?;
    b.time(|| {
        let buffer = b.context.allocate::<u32>(PAGES * PAGE_WORDS)?;
        let (first, page, mut word) = (fastrand::u32(..1 << 31), fastrand::usize(..PAGES), [0]);
        stamp.set_all(&[&buffer, &first])?;
        b.launch(&stamp, &[PAGES], &[])?;
        b.queue.read_into(&buffer, page * PAGE_WORDS, &mut word)?;
        expect_equal(page, word[0], first + page as u32)
    })
}

fn map_unmap(b: &Bench) -> Result<()> {
    let (mut page, mut maps) = (b.input(&[0u32; PAGE_WORDS])?, 0);
    b.time(|| {
        maps += 1;
        b.queue.map(&mut page, |words| words[0] += 1)
    })?;
    b.check_equal(&page, |i| if i == 0 { maps } else { 0 })
}

/// A kernel object for each launch, as some libraries make them.
fn kernel_lifetime(b: &Bench) -> Result<()> {
    let (program, state, mut launches) = (b.build(SOURCE, "")?, b.input(&[0u32])?, 0);
    b.time(|| {
        launches += 1;
        b.launch(&program.kernel("advance", &[&state, &1, &1])?, &[1], &[])
    })?;
    b.check_equal(&state, |_| launches)
}
