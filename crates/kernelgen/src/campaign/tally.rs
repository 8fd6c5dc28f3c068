//! Counts kernels and failures, and prints progress.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::verdict::Fault;

const PROGRESS_INTERVAL: Duration = Duration::from_secs(15);

#[derive(Default)]
struct Counts {
    kernels: u64,
    faults: BTreeMap<Fault, u64>,
}

pub struct Tally<'a> {
    start: Instant,
    last_progress: Instant,
    levels: BTreeMap<&'a str, Counts>,
}

impl<'a> Tally<'a> {
    pub fn new() -> Self {
        Tally { start: Instant::now(), last_progress: Instant::now(), levels: BTreeMap::new() }
    }

    pub fn elapsed(&self) -> Duration {
        self.start.elapsed()
    }

    pub fn failures(&self) -> u64 {
        self.levels.values().flat_map(|counts| counts.faults.values()).sum()
    }

    pub fn add(&mut self, level: &'a str, fault: Option<Fault>) {
        let counts = self.levels.entry(level).or_default();
        counts.kernels += 1;
        if let Some(fault) = fault {
            *counts.faults.entry(fault).or_default() += 1;
        }
        if self.last_progress.elapsed() >= PROGRESS_INTERVAL {
            self.last_progress = Instant::now();
            self.print_progress();
        }
    }

    fn print_progress(&self) {
        let kernels: u64 = self.levels.values().map(|counts| counts.kernels).sum();
        println!("{kernels} kernels in {} s, {} failed", self.elapsed().as_secs(), self.failures());
    }

    pub fn print_totals(&self) {
        for (level, Counts { kernels, faults }) in &self.levels {
            let faults = faults.iter().map(|(fault, count)| format!("; {}: {count}", fault.name()));
            println!("{level}: {kernels} kernels{}", faults.collect::<String>());
        }
        self.print_progress();
    }
}
