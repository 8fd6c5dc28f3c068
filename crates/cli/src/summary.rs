//! The table that `ferrule run --trace` ends with.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;

use serde::Deserialize;

/// A kernel with this share of the run time has its reasons given.
const HOT_SHARE: f64 = 0.05;

/// Times are in microseconds.
#[derive(Deserialize)]
pub struct Event {
    name: String,
    cat: String,
    pid: u32,
    ts: f64,
    #[serde(default)]
    dur: f64,
    #[serde(default)]
    args: Args,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Args {
    tier: String,
    variant: String,
    report: String,
}

#[derive(Default)]
struct Kernel {
    launches: u64,
    run: f64,
    in_quick_code: f64,
    shortest: Option<f64>,
    /// The process, the start and the end of each build of machine code.
    builds: Vec<(u32, f64, f64)>,
    scalar_parts: BTreeSet<String>,
}

#[derive(Default)]
pub struct Summary {
    kernels: HashMap<String, Kernel>,
    /// The count and the time of the calls that build, compile or link a program.
    programs: (u64, f64),
}

impl Summary {
    /// A build's event comes before that of the launch which it has held up.
    pub fn add(&mut self, Event { name, cat, pid, ts, dur, args }: Event) {
        match &*cat {
            "api" if ["clBuildProgram", "clCompileProgram", "clLinkProgram"].contains(&&*name) => {
                self.programs = (self.programs.0 + 1, self.programs.1 + dur);
            }
            "machine code" => {
                self.kernels.entry(name).or_default().builds.push((pid, ts, ts + dur))
            }
            "variant" if !args.variant.starts_with("quick") => {
                let scalar = args.report.lines().filter(|line| line.contains("not vectorised"));
                self.kernels.entry(name).or_default().scalar_parts.extend(scalar.map(String::from));
            }
            "kernel" => {
                let kernel = self.kernels.entry(name).or_default();
                let within =
                    kernel.builds.iter().filter(|it| it.0 == pid && it.1 >= ts && it.2 <= ts + dur);
                let run = (dur - within.map(|it| it.2 - it.1).sum::<f64>()).max(0.0);
                kernel.launches += 1;
                kernel.run += run;
                kernel.in_quick_code += if args.tier == "quick" { run } else { 0.0 };
                kernel.shortest = Some(kernel.shortest.map_or(run, |it| it.min(run)));
            }
            _ => {}
        }
    }

    pub fn table(self) -> String {
        let mut kernels: Vec<_> = self.kernels.into_iter().filter(|it| it.1.launches > 0).collect();
        if kernels.is_empty() {
            return "No kernel ran on Ferrule.\n".into();
        }
        kernels.sort_by(|a, b| b.1.run.total_cmp(&a.1.run));
        let all = kernels.iter().map(|it| it.1.run).sum::<f64>().max(1e-9);
        let mut text = String::from(
            "    run ms  share  launches     mean us shortest us   build ms  kernel\n",
        );
        for (name, kernel) in kernels {
            let Kernel { launches, run, in_quick_code, shortest, builds, scalar_parts } = kernel;
            let build = builds.iter().fold(0.0, |sum, it| sum + it.2 - it.1) / 1e3;
            let (share, mean, shortest) =
                (100.0 * run / all, run / launches as f64, shortest.unwrap_or(0.0));
            let (name, run_ms) = (demangled(&name), run / 1e3);
            _ = writeln!(
                text,
                "{run_ms:10.3} {share:5.1}% {launches:9} {mean:11.1} {shortest:11.1} {build:10.1}  {name}"
            );
            let quick = "not vectorised: it ran mostly quick code, as it is launched too little to repay a build";
            let reasons =
                (in_quick_code > run / 2.0).then(|| quick.into()).into_iter().chain(scalar_parts);
            reasons
                .filter(|_| run >= HOT_SHARE * all)
                .for_each(|reason| _ = writeln!(text, "{:64}{reason}", ""));
        }
        let (count, time) = (self.programs.0, self.programs.1 / 1e3);
        text + &format!("Calls that build programs: {count}, which took {time:.1} ms more.\n")
    }
}

/// SYCL names a kernel after a type.
fn demangled(name: &str) -> String {
    let symbol =
        name.starts_with("_Z").then(|| cpp_demangle::Symbol::new(name).ok()?.demangle().ok());
    symbol.flatten().map_or(name.into(), |it| it.trim_start_matches("typeinfo name for ").into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_build_within_a_launch_is_no_run_time_and_a_hot_kernel_has_its_reasons() {
        let mut summary = Summary::default();
        for fields in [
            r#""cat":"machine code","ts":1000,"dur":5000"#,
            r#""cat":"variant","ts":6000,"args":{"variant":"narrow","report":"region 1: not vectorised: why\n"}"#,
            r#""cat":"kernel","ts":0,"dur":8000,"args":{"tier":"quick, then optimised"}"#,
        ] {
            summary.add(
                serde_json::from_str(&format!(r#"{{"name":"_ZTSN3app4BlurE","pid":1,{fields}}}"#))
                    .unwrap(),
            );
        }
        let table = summary.table();
        let words: Vec<_> = table.lines().nth(1).unwrap().split_whitespace().collect();
        assert_eq!(words, ["3.000", "100.0%", "1", "3000.0", "3000.0", "5.0", "app::Blur"]);
        assert_eq!(table.lines().nth(2).unwrap().trim(), "region 1: not vectorised: why");
    }
}
