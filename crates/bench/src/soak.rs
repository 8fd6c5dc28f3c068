//! A long random mix of builds, launches, copies and releases from many threads, checked against a
//! model, during which the process must not grow.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow, ensure};
use ferrule_client::{Buffer, Context, Device, Kernel, Kind, Queue};

use crate::bench::{bits, expect_equal};
use crate::cases::Generated;

/// Memory is sampled this many times.
const SAMPLES: usize = 40;
/// Growth up to this is put down to the allocator and the random mix.
const SLACK_MIB: f64 = 16.0;
const SLOTS: usize = 4;

/// Run a random mix of work from many threads, check every result, and watch memory
#[derive(clap::Args)]
pub struct Soak {
    #[arg(long, default_value_t = 120)]
    seconds: u32,
    #[arg(long, default_value_t = 8)]
    threads: u64,
    /// cpu or gpu
    #[arg(long, default_value = "cpu")]
    device: Kind,
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

/// A buffer, and what it should hold once the queue is finished.
struct Modelled {
    buffer: Buffer<u32>,
    model: Vec<u32>,
}

struct Worker<'a> {
    context: &'a Context,
    queue: Queue,
    kernels: Vec<(Kernel, Generated)>,
    buffers: Vec<Modelled>,
}

impl<'a> Worker<'a> {
    fn new(context: &'a Context) -> Result<Self> {
        let mut worker =
            Worker { context, queue: context.queue(0)?, kernels: Vec::new(), buffers: Vec::new() };
        for _ in 0..SLOTS {
            worker.kernels.push(worker.kernel()?);
            worker.buffers.push(worker.buffer()?);
        }
        Ok(worker)
    }

    fn kernel(&self) -> Result<(Kernel, Generated)> {
        let generated = Generated::new(fastrand::usize(1..8));
        Ok((self.context.build(&generated.source(), "")?.kernel("apply", &[])?, generated))
    }

    fn buffer(&self) -> Result<Modelled> {
        let model = bits(fastrand::usize(1..=1 << fastrand::u32(..18)));
        let buffer = self.context.allocate(model.len())?;
        self.queue.write(&buffer, 0, &model)?;
        Ok(Modelled { buffer, model })
    }

    fn check(&self, slot: usize) -> Result<()> {
        let Modelled { buffer, model } = &self.buffers[slot];
        let got = self.queue.read(buffer)?;
        got.iter()
            .zip(model)
            .enumerate()
            .try_for_each(|(i, (got, expected))| expect_equal(i, got, expected))
    }

    /// Launches a random kernel twice; with `other`, the second launch is on that queue.
    fn launch(&mut self, slot: usize, other: Option<Queue>) -> Result<()> {
        let Modelled { buffer, model } = &mut self.buffers[slot];
        let ((kernel, generated), range) = (&self.kernels[fastrand::usize(..SLOTS)], [model.len()]);
        kernel.set(0, &*buffer)?;
        model.iter_mut().for_each(|x| *x = generated.apply(generated.apply(*x)));
        let first = self.queue.launch_after(kernel, &range, None)?;
        let Some(other) = other else { return self.queue.launch(kernel, &range, &[]) };
        self.queue.flush()?;
        other.launch_after(kernel, &range, Some(&first))?.wait()
    }

    fn step(&mut self) -> Result<()> {
        let slot = fastrand::usize(..SLOTS);
        let Modelled { buffer, model } = &mut self.buffers[slot];
        match fastrand::u32(..1000) {
            0 => self.kernels[slot] = self.kernel()?,
            1..20 => self.launch(slot, Some(self.context.queue(0)?))?,
            20..100 => {
                self.check(slot)?;
                self.buffers[slot] = self.buffer()?;
            }
            100..200 => {
                // The original is released while the copy may still be waiting.
                let copy = self.context.allocate(model.len())?;
                self.queue.copy(buffer, &copy)?;
                *buffer = copy;
            }
            200..250 => {
                self.check(slot)?;
                let (Modelled { buffer, model }, value) =
                    (&mut self.buffers[slot], fastrand::u32(..));
                model.fill(value);
                self.queue.fill(buffer, value)?;
            }
            250..300 => {
                let at = fastrand::usize(..model.len());
                model[at] ^= 1;
                self.queue.map(buffer, |words| words[at] ^= 1)?;
            }
            300..400 => self.check(slot)?,
            _ => self.launch(slot, None)?,
        }
        Ok(())
    }
}

fn resident_mib() -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).context("no VmRSS")?;
    Ok(line.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
}

impl Soak {
    pub fn execute(self) -> Result<()> {
        let shared = Context::new(Device::first(self.device)?)?;
        let (stop, steps) = (AtomicBool::new(false), AtomicU64::new(0));
        let work = |thread: u64| {
            fastrand::seed(self.seed << 16 | thread);
            while !stop.load(Relaxed) {
                let own = fastrand::bool().then(|| Context::new(shared.device)).transpose()?;
                let mut worker = Worker::new(own.as_ref().unwrap_or(&shared))?;
                for _ in (0..10_000).take_while(|_| !stop.load(Relaxed)) {
                    worker.step()?;
                    steps.fetch_add(1, Relaxed);
                }
                (0..SLOTS).try_for_each(|slot| worker.check(slot))?;
            }
            anyhow::Ok(())
        };

        let sizes = std::thread::scope(|scope| {
            let threads: Vec<_> =
                (0..self.threads).map(|index| scope.spawn(move || work(index))).collect();
            let sample = |index: usize| {
                std::thread::sleep(Duration::from_secs(self.seconds.into()) / SAMPLES as u32);
                let size = resident_mib()?;
                if (index + 1).is_multiple_of(4) {
                    println!(
                        "{:3}%  {:10} steps  {size:6.1} MiB",
                        (index + 1) * 100 / SAMPLES,
                        steps.load(Relaxed)
                    );
                }
                anyhow::Ok(size)
            };
            let running = |_: &usize| !threads.iter().any(|thread| thread.is_finished());
            let sizes: Result<Vec<f64>> = (0..SAMPLES).take_while(running).map(sample).collect();
            stop.store(true, Relaxed);
            threads
                .into_iter()
                .try_for_each(|it| it.join().map_err(|_| anyhow!("a thread panicked"))?)?;
            sizes
        })?;

        let mean = |quarter: usize| {
            sizes
                .chunks(SAMPLES / 4)
                .nth(quarter)
                .map_or(0.0, |it| it.iter().sum::<f64>() / it.len() as f64)
        };
        let (early, late) = (mean(1), mean(3));
        let report = format!("{early:.1} MiB in the second quarter and {late:.1} MiB in the last");
        ensure!(late <= early * 1.1 + SLACK_MIB, "memory grew: {report}");
        println!("Every result was right. Memory was {report}.");
        Ok(())
    }
}
