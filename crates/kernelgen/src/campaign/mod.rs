//! Deals out seeds to workers, and saves what fails.

mod options;
mod tally;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ferrule_binary::isa::Isa;
use ferrule_client::{Driver, Kind};

pub use self::options::Options;
use self::tally::Tally;
use crate::case::Case;
use crate::describe;
use crate::device::{Abilities, Target, Worker};
use crate::generate::generate;
use crate::oracle;
use crate::plant::plant;
use crate::reduce::{Limits, reduce};
use crate::verdict::{Failure, Fault, expect_no_report, expect_report, judge, take_report, vet};

const DEFAULT_SECONDS: u64 = 60;

struct Campaign<'a> {
    options: &'a Options,
    targets: Vec<Target<'a>>,
    seconds: Option<u64>,
    seeds: Mutex<Range<u64>>,
    tally: Mutex<Tally<'a>>,
}

/// Fails if any kernel does.
pub fn run(options: &Options) -> Result<()> {
    let driver = options.driver.as_deref().map(Driver::foreign).transpose()?;
    let targets = targets(options, driver.as_ref())?;
    let levels: Vec<_> = targets.iter().map(Target::name).collect();
    if options.list_levels {
        println!("{}", levels.join("\n"));
        return Ok(());
    }
    let first = fastrand::u32(..).into();
    let seeds = options.seeds.clone().or(options.seed.map(|seed| seed..seed.saturating_add(1)));
    let campaign = Campaign {
        options,
        targets,
        seconds: options.seconds.or(seeds.is_none().then_some(DEFAULT_SECONDS)),
        seeds: Mutex::new(seeds.unwrap_or(first..u64::MAX)),
        tally: Mutex::new(Tally::new()),
    };
    let jobs = match options.jobs {
        _ if campaign.is_on_real_gpu() || options.seed.is_some() => 1,
        Some(jobs) => jobs.get(),
        None => std::thread::available_parallelism()?.get(),
    };

    println!("From seed {} on, at {}", lock(&campaign.seeds).start, levels.join(", "));
    let results: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..jobs).map(|_| scope.spawn(|| campaign.work())).collect();
        threads.into_iter().map(|thread| thread.join().expect("a job does not panic")).collect()
    });
    let tally = lock(&campaign.tally);
    tally.print_totals();
    results.into_iter().collect::<Result<()>>()?;
    ensure!(tally.failures() == 0, "the failures are in {}", options.findings.display());
    Ok(())
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no holder panics")
}

/// A driver offers a level if it then reports that level's vectors.
fn targets<'a>(options: &'a Options, driver: Option<&'a Driver>) -> Result<Vec<Target<'a>>> {
    let plain = Target {
        driver,
        device: options.device,
        is_mock: options.mock,
        level: None,
        is_quick: options.quick,
        check: None,
        checks_races: options.plant,
    };
    if options.device == Kind::Gpu {
        return Ok(vec![plain]);
    }
    let mut targets = Vec::new();
    for level in Isa::all() {
        let is_named = options.level.contains(&level);
        let is_first_of_its_width = !Isa::all().any(|lesser| {
            lesser != level
                && level.includes(lesser)
                && lesser.vector_bytes() == level.vector_bytes()
        });
        if is_named || options.level.is_empty() && (is_first_of_its_width || level == Isa::host()) {
            let target = Target { level: Some(level.name()), ..plain };
            let is_offered = Isa::host().includes(level)
                && Worker::new(target)?.abilities.vector_width == level.vector_bytes() / 4;
            ensure!(is_offered || !is_named, "the driver does not offer {level} here");
            targets.extend(is_offered.then_some(target));
        }
    }
    Ok(if targets.is_empty() { vec![plain] } else { targets })
}

impl Campaign<'_> {
    fn is_on_real_gpu(&self) -> bool {
        self.targets.iter().any(Target::is_real_gpu)
    }

    fn next_seed(&self) -> Option<u64> {
        let tally = lock(&self.tally);
        let is_late = self.seconds.is_some_and(|seconds| tally.elapsed().as_secs() >= seconds);
        let must_stop = self.is_on_real_gpu() && tally.failures() > 0;
        if is_late || must_stop { None } else { lock(&self.seeds).next() }
    }

    fn work(&self) -> Result<()> {
        let report = tempfile::NamedTempFile::new()?;
        let check = self.options.plant.then_some(report.path());
        let start = |&target| Worker::new(Target { check, ..target });
        let mut workers = self.targets.iter().map(start).collect::<Result<Vec<_>>>()?;
        // A stray access or a barrier that only some reach must never get to a GPU.
        let checked = Target {
            device: Kind::Cpu,
            is_quick: true,
            check: Some(report.path()),
            ..self.targets[0]
        };
        let mut checker = self.is_on_real_gpu().then(|| Worker::new(checked)).transpose()?;
        while let Some(seed) = self.next_seed() {
            let turn = (seed % workers.len() as u64) as usize;
            for (index, worker) in workers.iter_mut().enumerate() {
                if index == turn || self.options.seed.is_some() {
                    let level = self.targets[index].name();
                    if self.options.plant {
                        self.test_checker(seed, level, worker, report.path())?;
                        continue;
                    }
                    let fault = self.test(
                        seed,
                        level,
                        worker,
                        checker.as_mut().map(|it| (it, report.path())),
                    )?;
                    lock(&self.tally).add(level, fault);
                }
            }
        }
        Ok(())
    }

    fn hang_limit(&self) -> Duration {
        Duration::from_secs(self.options.hang_seconds)
    }

    fn test(
        &self,
        seed: u64,
        level: &str,
        worker: &mut Worker,
        checker: Option<(&mut Worker, &Path)>,
    ) -> Result<Option<Fault>> {
        let (case, expected) = generate(seed, &worker.abilities);
        if self.options.seed.is_some() {
            println!("// Seed {seed} at {level}\n{}", describe::case(&case));
        }
        let limit = self.hang_limit();
        let vetted = checker.map(|(checker, report)| vet(checker, report, &case, limit));
        let failure = match vetted.transpose()?.flatten() {
            None => judge(worker, &case, &expected, limit)?,
            failure => failure,
        };
        let Some(failure) = failure else {
            return Ok(None);
        };
        let fault = failure.fault;
        println!(
            "Seed {seed} at {level}: {}; see {}",
            fault.name(),
            self.save(seed, level, &case, &failure)?.display()
        );
        if !self.is_on_real_gpu()
            && self.options.reduce_seconds > 0
            && let Some((case, failure)) = self.reduced(worker, case, fault)?
        {
            self.save(seed, level, &case, &failure)?;
        }
        Ok(Some(fault))
    }

    fn test_checker(
        &self,
        seed: u64,
        level: &str,
        worker: &mut Worker,
        report: &Path,
    ) -> Result<()> {
        // The driver knows no bounds of the application's own memory.
        let abilities = Abilities { system_svm: false, ..worker.abilities.clone() };
        let (case, expected) = generate(seed, &abilities);
        let count = |kind, case: &Case, failure: Option<Failure>| {
            if let Some(failure) = &failure {
                let path = self.save(seed, &format!("{level}-{kind}"), case, failure)?;
                println!(
                    "Seed {seed} at {level}: {}; see {}",
                    failure.fault.name(),
                    path.display()
                );
            }
            lock(&self.tally).add(kind, failure.map(|it| it.fault));
            Ok(())
        };
        let failure = judge(worker, &case, &expected, self.hang_limit())?;
        count("unchanged", &case, expect_no_report(failure, take_report(report)?))?;
        let Some(planted) = plant(seed, &case, abilities.sub_group_size) else { return Ok(()) };
        count(
            planted.name,
            &planted.case,
            expect_report(worker, report, &planted, self.hang_limit())?,
        )
    }

    fn save(
        &self,
        seed: u64,
        level: &str,
        case: &Case,
        Failure { fault, detail }: &Failure,
    ) -> Result<PathBuf> {
        let path = self.options.findings.join(format!("{seed}-{level}.cl"));
        let head =
            describe::comment(&format!("Seed {seed} at {level}: {}\n{detail}", fault.name()));
        std::fs::create_dir_all(&self.options.findings)
            .and_then(|()| std::fs::write(&path, format!("{head}\n{}", describe::case(case))))
            .with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }

    /// `None` if the result does not fail again.
    fn reduced(
        &self,
        worker: &mut Worker,
        case: Case,
        fault: Fault,
    ) -> Result<Option<(Case, Failure)>> {
        // Most candidates for a hang hang too, so they get less time.
        let hang = self.hang_limit() / if fault == Fault::Hang { 50 } else { 5 };
        let limits = Limits { total: Duration::from_secs(self.options.reduce_seconds), hang };
        let case = reduce(worker, case, fault, limits)?;
        let expected = oracle::interpret(&case, worker.abilities.sub_group_size)
            .expect("reduced cases are legal");
        Ok(judge(worker, &case, &expected, self.hang_limit())?.map(|failure| (case, failure)))
    }
}
