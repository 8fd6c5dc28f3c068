//! `ferrule info`

use std::fmt::Write;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context as _, Result, ensure};
use ferrule_client::sys::*;
use ferrule_client::{Context, Device, Driver, Kind};
use ferrule_kmd::{Linux, LinuxClock};
use ferrule_nvidia::{Policy, Refusal, Route, Survey, survey};
use serde::Serialize;

use crate::registration::{Place, Where};
use crate::{installation, print};

/// List the devices, try a kernel on each, and say why a GPU is not offered
#[derive(clap::Args)]
pub struct Info {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// The loader now offers this driver alone. The value says whether it saw the driver before
    #[arg(long, hide = true)]
    selected: Option<bool>,
    /// Only succeed if the loader sees the driver
    #[arg(long, hide = true)]
    probe: bool,
}

#[derive(Serialize)]
struct Report {
    version: &'static str,
    library: String,
    /// The active environment, or the system.
    place: String,
    is_seen_there: bool,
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
    /// For a GPU, `direct` or `cuda`, and why.
    path: Option<&'static str>,
    path_reason: Option<String>,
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

fn describe(device: Device, survey: &Survey) -> Result<Offered> {
    let uuid: [u8; 16] = device.value(CL_DEVICE_UUID_KHR)?;
    let index = survey.devices.iter().position(|gpu| gpu.info().uuid == uuid);
    let route = index.map(|index| survey.routes[index].clone());
    let (path, path_reason) = route.map(|Route { path, reason }| (path, reason)).unzip();
    Ok(Offered {
        name: device.text(CL_DEVICE_NAME)?,
        kind: device.kind.name(),
        version: device.text(CL_DEVICE_VERSION)?,
        compute_units: device.value(CL_DEVICE_MAX_COMPUTE_UNITS)?,
        memory_bytes: device.value(CL_DEVICE_GLOBAL_MEM_SIZE)?,
        extensions: device.text(CL_DEVICE_EXTENSIONS)?.split_whitespace().map(Into::into).collect(),
        path,
        path_reason,
        error: try_kernel(device).err().map(|error| format!("{error:#}")),
    })
}

fn not_offered(survey: Survey) -> Vec<NotOffered> {
    let describe =
        |Refusal { name, reason, remedy }| NotOffered { name, reason, remedy: remedy.into() };
    survey.refusals.into_iter().map(describe).collect()
}

impl Report {
    fn text(&self) -> Result<String> {
        let mut text = format!("Ferrule {}, {}\n", self.version, self.library);
        match self.is_seen_there {
            true => writeln!(text, "The loader of {} sees Ferrule.", self.place)?,
            false => writeln!(
                text,
                "The loader of {} does NOT see Ferrule.\n  Remedy: run `ferrule register`, and unset \
                 OCL_ICD_VENDORS if it is set. Or start programs with `ferrule run`",
                self.place
            )?,
        }
        for device in &self.devices {
            let Offered { name, kind, version, compute_units, memory_bytes, error, .. } = device;
            let memory = *memory_bytes as f64 / f64::from(1 << 30);
            writeln!(
                text,
                "\n{kind}: {name}\n  {version}, {compute_units} compute units, {memory:.1} GiB"
            )?;
            if let Some((path, reason)) = device.path.zip(device.path_reason.as_ref()) {
                writeln!(text, "  It takes the {path} path: {reason}.")?;
            }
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
        if self.probe {
            let is_ours = |device: &Device| {
                device.text(CL_DEVICE_VERSION).is_ok_and(|it| it.contains("Ferrule"))
            };
            ensure!(
                Device::all(Kind::Cpu)?.iter().chain(&Device::all(Kind::Gpu)?).any(is_ours),
                "it is not seen"
            );
            return Ok(());
        }
        let place = Where::default().place().unwrap_or(Place::System);
        let Some(is_seen_there) = self.selected else {
            // Other drivers get loaded too, and may crash or print.
            let mut probe = Command::new(std::env::current_exe()?);
            place.imitate(probe.args(["info", "--probe"]));
            let is_seen = probe.output().is_ok_and(|it| it.status.success());
            // Loaders take their settings from the environment, so start again with those.
            let mut again = Command::new(std::env::current_exe()?);
            again
                .args(["info", &format!("--selected={is_seen}")])
                .args(self.json.then_some("--json"));
            return Err(Driver::new(&library)?.select(&mut again).exec()).context("cannot restart");
        };
        let devices = [Device::all(Kind::Gpu)?, Device::all(Kind::Cpu)?].concat();
        ensure!(!devices.is_empty(), "the ICD loader could not load {}", library.display());
        let survey = survey(Arc::new(Linux), Arc::new(LinuxClock), Policy::configured());
        let report = Report {
            version: env!("CARGO_PKG_VERSION"),
            library: library.display().to_string(),
            place: place.name(),
            is_seen_there,
            devices: devices.into_iter().map(|it| describe(it, &survey)).collect::<Result<_>>()?,
            not_offered: not_offered(survey),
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
