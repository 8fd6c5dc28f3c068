//! The file of `ferrule run --trace`, in the Trace Event format that Perfetto opens.
//!
//! It is a JSON array. Every traced process appends one line for each event, ending in a comma, and
//! the array is closed when the program has ended.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;

use serde::Deserialize;

#[derive(Deserialize)]
struct Event {
    name: String,
    cat: String,
    /// In microseconds.
    dur: f64,
}

#[derive(Default)]
struct Total {
    launches: u64,
    microseconds: f64,
    shortest: f64,
}

pub fn open(path: &Path) -> io::Result<()> {
    fs::write(path, "[\n")
}

/// Closes the array, and returns a table of the time that each kernel took.
pub fn close(path: &Path) -> io::Result<String> {
    let mut file = File::options().read(true).append(true).open(path)?;
    let mut totals: HashMap<String, Total> = HashMap::new();
    for line in BufReader::new(&file).lines() {
        let event = serde_json::from_str::<Event>(line?.trim_end_matches(','));
        if let Some(Event { name, dur, .. }) = event.ok().filter(|event| event.cat == "kernel") {
            let total = totals.entry(name).or_insert(Total { shortest: dur, ..Total::default() });
            total.launches += 1;
            total.microseconds += dur;
            total.shortest = total.shortest.min(dur);
        }
    }
    // JSON allows no comma before the bracket, so something must follow the last event.
    file.write_all(b"{\"ph\":\"M\",\"name\":\"end_of_trace\",\"pid\":0,\"args\":{}}]\n")?;
    Ok(table(totals.into_iter().collect()))
}

fn table(mut totals: Vec<(String, Total)>) -> String {
    if totals.is_empty() {
        return "No kernel ran on Ferrule.\n".into();
    }
    totals.sort_by(|a, b| b.1.microseconds.total_cmp(&a.1.microseconds));
    let all: f64 = totals.iter().map(|(_, total)| total.microseconds).sum();
    let rows = totals.iter().map(|(name, Total { launches, microseconds, shortest })| {
        let (share, mean) = (100.0 * microseconds / all.max(1e-9), microseconds / *launches as f64);
        format!(
            "{:10.3} {share:5.1}% {launches:9} {mean:11.1} {shortest:11.1}  {name}\n",
            microseconds / 1e3
        )
    });
    format!(
        "  total ms  share  launches     mean us shortest us  kernel\n{}",
        rows.collect::<String>()
    )
}
