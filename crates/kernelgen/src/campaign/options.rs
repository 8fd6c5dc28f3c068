//! The command line.

use std::ops::Range;
use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use ferrule_binary::isa::Isa;
use ferrule_client::Kind;

/// Run generated kernels, and compare their results with an interpreter's
#[derive(clap::Parser)]
#[command(bin_name = "cargo xtask fuzz")]
pub struct Options {
    /// Stop after this long [default: 60, unless seeds are given]
    #[arg(long)]
    pub seconds: Option<u64>,
    /// The seeds to run, without END [default: from a random one on]
    #[arg(long, value_name = "FIRST..END", value_parser = seed_range)]
    pub seeds: Option<Range<u64>>,
    /// Print this seed's kernel, and run it at each level
    #[arg(long, conflicts_with_all = ["seeds", "seconds"])]
    pub seed: Option<u64>,
    /// Kernels that run at a time [default: one for each core]
    #[arg(long)]
    pub jobs: Option<std::num::NonZeroUsize>,
    /// The instruction sets to take turns [default: the first of each vector width that the driver offers]
    #[arg(long, value_delimiter = ',', value_parser = level())]
    pub level: Vec<Isa>,
    /// Only print those instruction sets
    #[arg(long)]
    pub list_levels: bool,
    /// Test the quick code of first launches, not optimised code
    #[arg(long)]
    pub quick: bool,
    /// Test the checker: it must pass each kernel, and report a copy with a planted fault
    #[arg(long, conflicts_with_all = ["driver", "device"])]
    pub plant: bool,
    /// Test this driver, not the one that the ICD loader offers
    #[arg(long, value_name = "LIBRARY")]
    pub driver: Option<PathBuf>,
    /// cpu, or gpu: one kernel at a time, each checked on the CPU first, no reduction, and none after a failure
    #[arg(long, default_value = "cpu", default_value_if("mock", "true", "gpu"))]
    pub device: Kind,
    /// Test the GPU's code on the mock libcuda, which interprets its PTX. That needs no GPU
    #[arg(long, conflicts_with_all = ["driver", "device", "plant"])]
    pub mock: bool,
    /// The time for reducing each failure; 0 turns that off
    #[arg(long, default_value_t = 30, value_name = "SECONDS")]
    pub reduce_seconds: u64,
    /// The processor time, or on a GPU the real time, after which a kernel has hung
    #[arg(long, default_value_t = 5, value_name = "SECONDS")]
    pub hang_seconds: u64,
    /// Where failures are saved
    #[arg(long, default_value = "target/findings", value_name = "FOLDER")]
    pub findings: PathBuf,
    /// Be a worker
    #[arg(long, hide = true)]
    pub serve: bool,
}

fn level() -> impl TypedValueParser<Value = Isa> {
    PossibleValuesParser::new(Isa::all().map(Isa::name)).try_map(|name| name.parse())
}

fn seed_range(text: &str) -> Result<Range<u64>> {
    let (first, end) =
        text.split_once("..").ok_or_else(|| anyhow::anyhow!("expected FIRST..END"))?;
    let seeds = first.parse()?..end.parse()?;
    anyhow::ensure!(!seeds.is_empty(), "there is no seed in {text}");
    Ok(seeds)
}
