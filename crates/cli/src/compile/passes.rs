//! The options of `ferrule compile` that look into the compiler's passes, and what they print.

use std::fmt::Write;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use ferrule_binary::code::Target;
use ferrule_binary::explain::{Dump, Outcome, PassInfo, PassKind, PassOptions, PassTime};
use ferrule_runtime::compiler::compiler;
use serde_json::{Value, json};

#[derive(clap::Args)]
#[command(next_help_heading = "Passes")]
pub struct PassArgs {
    /// List the device's passes and analyses in order, and build nothing
    #[arg(long, conflicts_with = "output")]
    pub list_passes: bool,
    /// Print the kernel after these passes, or the results of these analyses
    #[arg(long, value_name = "PASS|all", value_delimiter = ',')]
    dump_after: Vec<String>,
    /// Switch these passes off
    #[arg(long, value_name = "PASS", value_delimiter = ',', conflicts_with = "output")]
    disable: Vec<String>,
    /// Run LLVM's verifier after each pass
    #[arg(long)]
    verify_each: bool,
    /// Print the time that each pass and the code generator take
    #[arg(long)]
    time_passes: bool,
}

impl PassArgs {
    /// Fails if they name a pass that `target` does not have.
    pub fn options(&self, target: &Target) -> Result<PassOptions> {
        let options = PassOptions {
            disabled: self.disable.clone(),
            dump_after: self.dump_after.clone(),
            verify_each: self.verify_each,
            time: self.time_passes,
        };
        if options != PassOptions::default()
            && let Some(name) = options.unknown_name(&passes(target)?)
        {
            bail!(
                "the device {target} has no pass `{name}`; --list-passes shows those that it has"
            );
        }
        Ok(options)
    }
}

fn passes(target: &Target) -> Result<Vec<PassInfo>> {
    compiler().passes(target).map_err(|reason| anyhow!(reason))
}

pub fn list(target: &Target, as_json: bool) -> Result<String> {
    let kind = |pass: &PassInfo| match pass.kind {
        PassKind::Optional => "optional",
        PassKind::Required => "required",
        PassKind::Analysis => "analysis",
    };
    let passes = passes(target)?.into_iter();
    if as_json {
        let entries = passes.map(|pass| {
            let PassInfo { name, phase, is_conditional, .. } = &pass;
            json!({ "pass": name, "phase": phase, "kind": kind(&pass), "conditional": is_conditional })
        });
        return Ok(format!("{:#}\n", Value::from_iter(entries)));
    }
    let line = |pass: PassInfo| {
        let condition = if pass.is_conditional { ", conditional" } else { "" };
        format!("{:28} {:9} {}{condition}\n", pass.name, pass.phase, kind(&pass))
    };
    Ok(passes.map(line).collect())
}

fn outcome(dump: &Dump) -> &'static str {
    match dump.outcome {
        Outcome::Ran => "ran",
        Outcome::SwitchedOff => "switched off",
        Outcome::Skipped => "skipped",
    }
}

/// The heading is a comment in LLVM's syntax, so that a dump of IR can go to LLVM's tools.
pub fn dump_text(kernel: &str, dump: &Dump) -> String {
    let scope = if dump.scope.is_empty() { String::new() } else { format!(", {}", dump.scope) };
    format!("; *** {kernel}{scope}: after {} ({})\n{}\n", dump.pass, outcome(dump), dump.text)
}

pub fn dump_json(dump: &Dump) -> Value {
    json!({ "pass": dump.pass, "scope": dump.scope, "outcome": outcome(dump), "text": dump.text })
}

pub fn times_text(kernel: &str, times: &[PassTime]) -> String {
    let total: Duration = times.iter().map(|entry| entry.time).sum();
    let mut table = format!("        ms  share  runs  pass of {kernel}\n");
    for PassTime { pass, runs, time } in times {
        let share = 100.0 * time.div_duration_f64(total);
        _ = writeln!(table, "{:10.3} {share:5.1}% {runs:5}  {pass}", milliseconds(*time));
    }
    format!("{table}{:10.3} 100.0%        total\n", milliseconds(total))
}

pub fn time_json(entry: &PassTime) -> Value {
    json!({ "pass": entry.pass, "runs": entry.runs, "milliseconds": milliseconds(entry.time) })
}

fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}
