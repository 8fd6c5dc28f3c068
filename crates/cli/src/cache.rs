//! `ferrule cache`

use anyhow::{Context, Result};
use ferrule_runtime::compiler::cache::{self, Usage};
use serde_json::json;

use crate::print;

/// Show or clear the cache of built programs
#[derive(clap::Args)]
pub struct Cache {
    #[arg(value_enum, default_value = "show")]
    action: Action,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, Eq, PartialEq, clap::ValueEnum)]
enum Action {
    Show,
    Clear,
}

impl Cache {
    pub fn execute(self) -> Result<()> {
        let Some(cache) = cache::Cache::configured() else {
            return print(if self.json { "null\n" } else { "The cache is turned off.\n" });
        };
        let folder = cache.folder().display().to_string();
        if self.action == Action::Clear {
            cache.clear().with_context(|| format!("cannot clear {folder}"))?;
        }
        let Usage { entries, bytes } =
            cache.usage().with_context(|| format!("the cache in {folder} is not used"))?;
        if self.json {
            let limit = cache.limit();
            return print(format!(
                "{:#}\n",
                json!({ "folder": folder, "entries": entries, "bytes": bytes, "limit": limit })
            ));
        }
        let (used, limit) = (bytes as f64 / f64::from(1 << 20), cache.limit() >> 20);
        print(format!("{folder}: {entries} entries, {used:.1} of {limit} MiB\n"))
    }
}
