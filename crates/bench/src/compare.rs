//! Runs the chosen cases on each driver in turn.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ferrule_client::{Driver, Kind};
use tempfile::TempDir;

use crate::bench::Options;
use crate::cases::Cases;
use crate::chart;
use crate::report::{self, Outcome, Row};

const CACHE_VARIABLES: [&str; 3] = ["XDG_CACHE_HOME", "POCL_CACHE_DIR", "CUDA_CACHE_PATH"];

/// After this long without work, a GPU is back at its idle clock.
const GPU_IDLE_TIME: Duration = Duration::from_secs(12);

/// Time Ferrule, alone or beside other drivers
///
/// A ratio is the best other driver's time over the first driver's: above 1, the first is faster.
#[derive(clap::Args)]
pub struct Compare {
    /// Run the cases whose GROUP/CASE name holds one of these [default: all]
    filters: Vec<String>,
    /// A driver to compare with
    #[arg(long = "peer", value_name = "NAME=LIBRARY")]
    peers: Vec<String>,
    /// The first driver [default: this build of Ferrule]
    #[arg(long, value_name = "NAME=LIBRARY")]
    driver: Option<String>,
    /// Processes for each case and driver; the median counts
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Stop a process after this long
    #[arg(long, value_name = "SECONDS", default_value_t = 120)]
    timeout: u32,
    /// Where to draw the ratios, as SVG [default: bench.svg in the target folder]
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// List the cases and stop
    #[arg(long)]
    list: bool,
    #[command(flatten)]
    options: Options,
}

struct Contestant {
    name: String,
    driver: Driver,
    cache: TempDir,
}

impl Contestant {
    fn new(name: &str, driver: Driver) -> Result<Contestant> {
        Ok(Contestant { name: name.into(), driver, cache: TempDir::new()? })
    }

    fn parse(text: &str) -> Result<Contestant> {
        let (name, library) =
            text.split_once('=').with_context(|| format!("{text} is not NAME=LIBRARY"))?;
        Contestant::new(name, Driver::foreign(library.as_ref())?)
    }
}

impl Compare {
    pub fn execute(self) -> Result<()> {
        let all = Cases::all();
        let chosen = |name: &&str| {
            self.filters.is_empty() || self.filters.iter().any(|part| name.contains(part))
        };
        let cases: Vec<&str> = all.names().filter(chosen).collect();
        ensure!(!cases.is_empty(), "no case matches; --list shows them");
        if self.list {
            println!("{}", cases.join("\n"));
            return Ok(());
        }

        let executable = std::env::current_exe()?;
        let first = match &self.driver {
            Some(text) => Contestant::parse(text),
            None => Contestant::new(
                "ferrule",
                Driver::new(&executable.with_file_name("libferrule.so"))?,
            ),
        };
        let peers = self.peers.iter().map(|text| Contestant::parse(text));
        let drivers = [first].into_iter().chain(peers).collect::<Result<Vec<_>>>()?;
        for driver in &drivers {
            if let Outcome::Failed(why) = self.run_once("internal/first_command", driver)? {
                anyhow::bail!("{} does not work: {why}", driver.name);
            }
        }

        let names: Vec<String> = drivers.iter().map(|driver| driver.name.clone()).collect();
        let ratio = (drivers.len() > 1).then(|| "ratio".to_owned());
        println!("{}", report::line("", names.iter().cloned().chain(ratio)));
        let mut rows = Vec::new();
        // One driver can leave a GPU's clock raised for the next, so there each runs all cases in one turn.
        for turn in cases.chunks(if self.is_on_gpu() { cases.len() } else { 1 }) {
            for row in self.run_cases(turn, &drivers)? {
                println!("{}", row.line());
                for (name, outcome) in names.iter().zip(&row.outcomes) {
                    if let Outcome::Failed(why) = outcome {
                        println!("    {name}: {why:.300}");
                    }
                }
                rows.push(row);
            }
        }

        let summaries = report::summaries(&rows);
        if !summaries.is_empty() {
            println!("\n{}", report::line("", ["geomean", "worst"].map(String::from).into_iter()));
            for summary in &summaries {
                let cells = [summary.geomean, summary.worst].map(|ratio| format!("{ratio:.2}"));
                println!(
                    "{}  {}",
                    report::line(summary.group, cells.into_iter()),
                    summary.worst_case
                );
            }
            let target = executable.parent().context("this executable has no folder")?;
            let path = self.chart.unwrap_or_else(|| target.with_file_name("bench.svg"));
            std::fs::write(&path, chart::draw(&names, &rows))
                .with_context(|| format!("cannot write {}", path.display()))?;
            println!("\nchart: {}", path.display());
        }
        let failed =
            rows.iter().filter(|row| matches!(row.outcomes[0], Outcome::Failed(_))).count();
        ensure!(failed == 0, "{} failed {failed} of {} cases", names[0], rows.len());
        Ok(())
    }

    fn is_on_gpu(&self) -> bool {
        self.options.device == Kind::Gpu
    }

    fn run_cases(&self, cases: &[&str], drivers: &[Contestant]) -> Result<Vec<Row>> {
        let mut rounds = vec![vec![Vec::new(); drivers.len()]; cases.len()];
        for (index, driver) in (0..self.rounds).flat_map(|_| drivers.iter().enumerate()) {
            if self.is_on_gpu() {
                std::thread::sleep(GPU_IDLE_TIME);
            }
            for (case, outcomes) in cases.iter().zip(&mut rounds) {
                let outcome = self.run_once(case, driver)?;
                if let Outcome::Failed(why) = &outcome {
                    let name = &driver.name;
                    ensure!(!self.is_on_gpu(), "{name} failed {case}, so check the GPU: {why}");
                }
                outcomes[index].push(outcome);
            }
        }
        let merge = |outcomes: Vec<Outcome>| match outcomes.iter().find(|it| it.seconds().is_none())
        {
            Some(untimed) => untimed.clone(),
            None => Outcome::Seconds(
                self.options.typical(outcomes.iter().filter_map(Outcome::seconds).collect()),
            ),
        };
        let row = |(&case, rounds): (&&str, Vec<_>)| Row {
            case: case.into(),
            outcomes: rounds.into_iter().map(merge).collect(),
        };
        Ok(cases.iter().zip(rounds).map(row).collect())
    }

    fn run_once(&self, case: &str, contestant: &Contestant) -> Result<Outcome> {
        let empty = case.starts_with("build/").then(TempDir::new).transpose()?;
        let cache = empty.as_ref().unwrap_or(&contestant.cache);
        let mut command = self.options.command(case)?;
        contestant
            .driver
            .select(&mut command)
            .envs(CACHE_VARIABLES.map(|name| (name, cache.path())));
        let seconds = self.timeout;
        // SAFETY: `alarm` may be called between fork and exec. Its timer survives the exec.
        unsafe {
            command.pre_exec(move || {
                nix::unistd::alarm::set(seconds.max(1));
                Ok(())
            })
        };
        Outcome::of(&mut command)
    }
}
