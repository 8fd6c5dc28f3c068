//! How to look into the compiler's passes, and what is then seen.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The default changes nothing and records nothing.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub struct PassOptions {
    /// The passes that are switched off.
    pub disabled: Vec<String>,
    /// The passes and analyses whose results are wanted, or [`PassOptions::ALL`].
    pub dump_after: Vec<String>,
    /// Run LLVM's verifier after each pass.
    pub verify_each: bool,
    pub time: bool,
}

impl PassOptions {
    pub const ALL: &str = "all";

    /// The first name in these options that none of `passes` has.
    pub fn unknown_name(&self, passes: &[PassInfo]) -> Option<&str> {
        let dumped = self.dump_after.iter().filter(|&name| name != Self::ALL);
        let mut names = self.disabled.iter().chain(dumped).map(String::as_str);
        names.find(|&name| passes.iter().all(|pass| pass.name != name))
    }
}

/// One entry of a pipeline.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct PassInfo {
    /// The folder of the compiler that defines it, such as `lower`.
    pub phase: String,
    pub name: String,
    pub kind: PassKind,
    /// It applies only to some kernels, variants or targets.
    pub is_conditional: bool,
}

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum PassKind {
    /// Code can be made without it.
    Optional,
    /// The later passes need it.
    Required,
    /// It changes nothing, and runs only when it is dumped.
    Analysis,
}

/// The state of a kernel after a pass, or the result of an analysis.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Dump {
    pub pass: String,
    /// Which run of the pass this was, such as `region 2`. It is empty for the whole kernel.
    pub scope: String,
    pub outcome: Outcome,
    pub text: String,
}

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum Outcome {
    Ran,
    SwitchedOff,
    /// The pass's condition did not hold.
    Skipped,
}

/// The time of all runs of one pass, without that of the passes that it ran in turn.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct PassTime {
    pub pass: String,
    pub runs: u32,
    pub time: Duration,
}

#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Explanation {
    /// The listing, or why no code could be made. The dumps then end where the passes did.
    pub listing: Result<String, String>,
    pub dumps: Vec<Dump>,
    pub times: Vec<PassTime>,
}
