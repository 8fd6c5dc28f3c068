//! Results, ratios and the printed table.

use std::process::{Command, Stdio};

use anyhow::Result;

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Seconds(f64),
    Unsupported,
    Failed(String),
}

impl Outcome {
    /// The last line that a measuring process prints.
    pub fn encode(&self) -> String {
        match self {
            Outcome::Seconds(seconds) => format!("outcome seconds {seconds:e}"),
            Outcome::Unsupported => "outcome unsupported -".into(),
            Outcome::Failed(why) => format!("outcome failed {}", why.replace('\n', " ")),
        }
    }

    fn decode(output: &str) -> Option<Outcome> {
        let line = output.lines().rev().find_map(|line| line.strip_prefix("outcome "))?;
        match line.split_once(' ')? {
            ("seconds", seconds) => seconds.parse().ok().map(Outcome::Seconds),
            ("unsupported", _) => Some(Outcome::Unsupported),
            (_, why) => Some(Outcome::Failed(why.into())),
        }
    }

    /// Runs a measuring process. A crash counts even after a right result.
    pub fn of(command: &mut Command) -> Result<Outcome> {
        let output = command.stdin(Stdio::null()).output()?;
        let outcome = Outcome::decode(&String::from_utf8_lossy(&output.stdout));
        Ok(outcome.filter(|_| output.status.success()).unwrap_or_else(|| {
            let errors = String::from_utf8_lossy(&output.stderr);
            Outcome::Failed(format!("{} {}", output.status, errors.lines().last().unwrap_or("")))
        }))
    }

    pub fn seconds(&self) -> Option<f64> {
        match self {
            Outcome::Seconds(seconds) => Some(*seconds),
            _ => None,
        }
    }

    fn cell(&self) -> String {
        match *self {
            Outcome::Seconds(seconds) => duration(seconds),
            Outcome::Unsupported => "-".into(),
            Outcome::Failed(_) => "FAILED".into(),
        }
    }
}

pub fn duration(seconds: f64) -> String {
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "us")];
    let (scale, unit) =
        units.into_iter().find(|(scale, _)| seconds >= *scale).unwrap_or((1e-9, "ns"));
    let value = seconds / scale;
    let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
    format!("{value:.decimals$} {unit}")
}

/// One case, with an outcome for each driver.
pub struct Row {
    pub case: String,
    pub outcomes: Vec<Outcome>,
}

const NAME_WIDTH: usize = 36;
const CELL_WIDTH: usize = 11;

impl Row {
    pub fn group(&self) -> &str {
        self.case.split('/').next().unwrap_or_default()
    }

    /// The best other driver's time over the first driver's.
    pub fn ratio(&self) -> Option<f64> {
        let best = self.outcomes[1..].iter().filter_map(Outcome::seconds).min_by(f64::total_cmp)?;
        Some(best / self.outcomes[0].seconds()?)
    }

    pub fn line(&self) -> String {
        let ratio = self.ratio().map(|ratio| format!("{ratio:.2}"));
        line(&self.case, self.outcomes.iter().map(Outcome::cell).chain(ratio))
    }
}

pub fn line(name: &str, cells: impl Iterator<Item = String>) -> String {
    cells.fold(format!("{name:NAME_WIDTH$}"), |line, cell| format!("{line} {cell:>CELL_WIDTH$}"))
}

pub struct Summary<'a> {
    pub group: &'a str,
    pub geomean: f64,
    pub worst: f64,
    pub best: f64,
    pub worst_case: &'a str,
}

/// Sums up each group that has a ratio.
pub fn summaries(rows: &[Row]) -> Vec<Summary<'_>> {
    let summaries = rows.chunk_by(|a, b| a.group() == b.group()).filter_map(|rows| {
        let mut ratios: Vec<_> = rows.iter().filter_map(|row| Some((row.ratio()?, row))).collect();
        ratios.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (&(worst, row), &(best, _)) = (ratios.first()?, ratios.last()?);
        let geomean =
            (ratios.iter().map(|(ratio, _)| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
        Some(Summary { group: row.group(), geomean, worst, best, worst_case: &row.case })
    });
    summaries.collect()
}

#[cfg(test)]
mod tests {
    use super::Outcome::*;
    use super::*;

    #[test]
    fn outcomes_survive_the_pipe() {
        for outcome in [Seconds(1.25e-7), Unsupported, Failed("wrong result at 3".into())] {
            assert_eq!(Outcome::decode(&format!("noise\n{}\n", outcome.encode())), Some(outcome));
        }
    }

    #[test]
    fn ratios_are_against_the_best_driver_that_was_right() {
        let row = |case: &str, outcomes: [Outcome; 3]| Row {
            case: case.into(),
            outcomes: outcomes.into(),
        };
        let rows = [
            row("a/x", [Seconds(1.0), Seconds(8.0), Seconds(9.0)]),
            row("a/y", [Seconds(2.0), Failed(String::new()), Seconds(1.0)]),
            row("b/z", [Seconds(2.0), Unsupported, Unsupported]),
        ];
        let summaries = summaries(&rows);
        assert_eq!(summaries.len(), 1);
        assert!((summaries[0].geomean - 2.0).abs() < 1e-12);
        assert_eq!((summaries[0].worst, summaries[0].worst_case), (0.5, "a/y"));
    }
}
