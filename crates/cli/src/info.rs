//! `ferrule info`

use std::fmt::Write;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context as _, Result, ensure};
use ferrule_client::sys::*;
use ferrule_client::{Context, Device, Driver, Kind};
use ferrule_kmd::{Linux, LinuxClock};
use ferrule_nvidia::{Policy, Refusal, survey};
use serde::Serialize;

use crate::{installation, print};

/// List the devices, try a kernel on each, and say why a GPU is not offered
#[derive(clap::Args)]
pub struct Info {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// The loader already offers this driver alone
    #[arg(long, hide = true)]
    selected: bool,
}

#[derive(Serialize)]
struct Report {
    version: &'static str,
    library: String,
    devices: Vec<Offered>,
    not_offered: Vec<NotOffered>,
}

#[derive(Serialize)]
struct Offered {
    name: String,
    kind: &'static str,
    version: String,
    compute_units: u32,
    memory_bytes: u64,
    extensions: Vec<String>,
    /// Why the test kernel failed.
    error: Option<String>,
}

#[derive(Serialize)]
struct NotOffered {
    name: String,
    reason: String,
    remedy: String,
}

fn try_kernel(device: Device) -> Result<()> {
    const ITEMS: u32 = 1000;
    let source = "kernel void square(global uint* out) {
        uint i = get_global_id(0);
        out[i] = i * i;
    }";
    let context = Context::new(device)?;
    let (queue, out) = (context.queue(0)?, context.allocate::<u32>(ITEMS as usize)?);
    queue.launch(&context.build(source, "")?.kernel("square", &[&out])?, &[out.count()], &[])?;
    ensure!(queue.read(&out)?.into_iter().eq((0..ITEMS).map(|i| i * i)), "the result is wrong");
    Ok(())
}

fn describe(device: Device) -> Result<Offered> {
    Ok(Offered {
        name: device.text(CL_DEVICE_NAME)?,
        kind: device.kind.name(),
        version: device.text(CL_DEVICE_VERSION)?,
        compute_units: device.value(CL_DEVICE_MAX_COMPUTE_UNITS)?,
        memory_bytes: device.value(CL_DEVICE_GLOBAL_MEM_SIZE)?,
        extensions: device.text(CL_DEVICE_EXTENSIONS)?.split_whitespace().map(Into::into).collect(),
        error: try_kernel(device).err().map(|error| format!("{error:#}")),
    })
}

fn not_offered() -> Vec<NotOffered> {
    let survey = survey(Arc::new(Linux), Arc::new(LinuxClock), Policy::configured());
    let describe =
        |Refusal { name, reason, remedy }| NotOffered { name, reason, remedy: remedy.into() };
    survey.refusals.into_iter().map(describe).collect()
}

impl Report {
    fn text(&self) -> Result<String> {
        let mut text = format!("Ferrule {}, {}\n", self.version, self.library);
        for Offered { name, kind, version, compute_units, memory_bytes, error, .. } in &self.devices
        {
            let memory = *memory_bytes as f64 / f64::from(1 << 30);
            writeln!(
                text,
                "\n{kind}: {name}\n  {version}, {compute_units} compute units, {memory:.1} GiB"
            )?;
            match error {
                None => writeln!(text, "  A test kernel ran correctly.")?,
                Some(error) => writeln!(text, "  A test kernel FAILED: {error}")?,
            }
        }
        for NotOffered { name, reason, remedy } in &self.not_offered {
            writeln!(text, "\nnot offered: {name}\n  Reason: {reason}\n  Remedy: {remedy}")?;
        }
        if self.not_offered.is_empty() && self.devices.iter().all(|device| device.kind == "cpu") {
            text += "\nNo GPU was found.\n";
        }
        Ok(text)
    }
}

impl Info {
    pub fn execute(self) -> Result<()> {
        let library = installation::library()?;
        if !self.selected {
            // Loaders take their settings from the environment, so start again with those.
            let mut again = Command::new(std::env::current_exe()?);
            again.args(["info", "--selected"]).args(self.json.then_some("--json"));
            return Err(Driver::new(&library)?.select(&mut again).exec()).context("cannot restart");
        }
        let devices = [Device::all(Kind::Gpu)?, Device::all(Kind::Cpu)?].concat();
        ensure!(!devices.is_empty(), "the ICD loader could not load {}", library.display());
        let report = Report {
            version: env!("CARGO_PKG_VERSION"),
            library: library.display().to_string(),
            devices: devices.into_iter().map(describe).collect::<Result<_>>()?,
            not_offered: not_offered(),
        };
        print(if self.json {
            serde_json::to_string_pretty(&report)? + "\n"
        } else {
            report.text()?
        })?;
        ensure!(report.devices.iter().all(|device| device.error.is_none()), "a test kernel failed");
        Ok(())
    }
}
