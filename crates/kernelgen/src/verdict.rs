//! Judges what a driver makes of a case.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::case::Case;
use crate::device::{Snapshots, Worker};
use crate::language::{Type, print};
use crate::oracle::{Contents, Expected, State};
use crate::plant::Planted;

#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub enum Fault {
    Wrong,
    StrayWrite,
    Crash,
    Hang,
    Build,
    /// An API call returned an error.
    Refused,
    Unoptimised,
    /// The checker has reported a legal kernel. No GPU gets that.
    Unsafe,
    /// The checker has not reported a planted fault.
    Missed,
}

impl Fault {
    pub fn name(self) -> &'static str {
        match self {
            Fault::Wrong => "wrong result",
            Fault::StrayWrite => "stray write",
            Fault::Crash => "crash",
            Fault::Hang => "hang",
            Fault::Build => "failed build",
            Fault::Refused => "failed call",
            Fault::Unoptimised => "no optimised code",
            Fault::Unsafe => "failed check",
            Fault::Missed => "missed fault",
        }
    }
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Failure {
    pub fault: Fault,
    pub detail: String,
}

impl Failure {
    pub fn new(fault: Fault, detail: String) -> Failure {
        Failure { fault, detail: detail.trim().into() }
    }
}

pub fn judge(
    worker: &mut Worker,
    case: &Case,
    expected: &Expected,
    limit: Duration,
) -> Result<Option<Failure>> {
    Ok(match worker.run(print::source(&case.program), case.setup.clone(), limit)? {
        Ok(snapshots) => {
            first_difference(case, expected, &snapshots).map(|it| Failure::new(Fault::Wrong, it))
        }
        Err(failure) => Some(failure),
    })
}

/// Runs a case that was made for a GPU on a worker that writes its faults to `report`. Results are not
/// compared, since the CPU's sub-groups have another size.
pub fn vet(
    worker: &mut Worker,
    report: &Path,
    case: &Case,
    limit: Duration,
) -> Result<Option<Failure>> {
    let outcome = worker.run(print::source(&case.program), case.setup.clone(), limit)?;
    Ok(expect_no_report(outcome.err(), take_report(report)?))
}

pub fn expect_no_report(failure: Option<Failure>, faults: String) -> Option<Failure> {
    match failure {
        Some(Failure { fault, detail }) => Some(Failure::new(fault, detail + "\n" + &faults)),
        None => (!faults.is_empty()).then(|| Failure::new(Fault::Unsafe, faults)),
    }
}

/// A faulty kernel may go on to anything, even a loop without end, but only after its report.
pub fn expect_report(
    worker: &mut Worker,
    report: &Path,
    planted: &Planted,
    limit: Duration,
) -> Result<Option<Failure>> {
    let Planted { case, name, signs } = planted;
    let failure = worker.run(print::source(&case.program), case.setup.clone(), limit)?.err();
    let faults = take_report(report)?;
    let is_reported = signs.iter().any(|sign| faults.contains(sign));
    let missed = || Failure::new(Fault::Missed, format!("planted: {name}\n{faults}"));
    Ok(failure
        .filter(|it| !is_reported || it.fault != Fault::Hang)
        .or_else(|| (!is_reported).then(missed)))
}

pub fn take_report(report: &Path) -> Result<String> {
    let faults = std::fs::read_to_string(report)?;
    std::fs::write(report, "")?;
    Ok(faults)
}

fn first_difference(case: &Case, expected: &Expected, snapshots: &Snapshots) -> Option<String> {
    for (launch, (expected, snapshot)) in expected.iter().zip(snapshots).enumerate() {
        for (allocation, element) in case.elements.iter().enumerate() {
            let (wanted, got, size) =
                (&expected[allocation], &snapshot[allocation], element.size());
            if wanted.bytes == **got {
                continue;
            }
            let mut wrong =
                (0..got.len() / size).filter(|index| differs(element, index * size, wanted, got));
            if let Some(index) = wrong.next() {
                let [got, wanted] = [&got[..], &wanted.bytes]
                    .map(|bytes| print::initialiser(element, &bytes[index * size..]));
                return Some(format!(
                    "after launch {launch}, element {index} of allocation {allocation} is {got} and not {wanted}; {} more differ",
                    wrong.count()
                ));
            }
        }
    }
    None
}

/// All NaNs count as equal. Pointers, which no kernel changes, and padding do not count.
fn differs(ty: &Type, offset: usize, wanted: &Contents, got: &[u8]) -> bool {
    let mut differs = false;
    ty.each_leaf(offset, &mut |at, leaf| {
        let Type::Number(number) = leaf else { return };
        let (scalar, states) = (number.scalar, &wanted.states[at..][..number.size()]);
        let [wanted, got] = [&wanted.bytes[at..], &got[at..]].map(|bytes| scalar.read(bytes));
        let is_specified = states.iter().all(|&it| it == State::Known || it == State::Nan(scalar));
        differs |= is_specified && wanted != got && !(scalar.is_nan(wanted) && scalar.is_nan(got));
    });
    differs
}
