//! Chooses a path to each GPU, and says why the others are not offered.

use std::sync::Arc;

use ferrule_kmd::{Clock, Os};
use ferrule_runtime::device::Device;
use ferrule_runtime::settings::{GpuPaths, settings};

use crate::cuda;
use crate::direct::discover::{self as direct, Declined, Findings, Wanted};

/// A GPU that is not offered.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Refusal {
    pub name: String,
    pub reason: String,
    pub remedy: &'static str,
}

/// The path to a GPU that is offered.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Route {
    /// As `FERRULE_GPU` names it.
    pub path: &'static str,
    pub reason: String,
}

#[derive(Default)]
pub struct Survey {
    pub devices: Vec<Arc<dyn Device>>,
    /// One for each device.
    pub routes: Vec<Route>,
    pub refusals: Vec<Refusal>,
}

/// Which of the GPUs that could be driven are wanted.
#[derive(Clone, Copy, Debug)]
pub struct Policy<'a> {
    pub paths: GpuPaths,
    /// The direct path rests on how x86-64 orders writes to a device.
    pub suits_host: bool,
    /// A list in the form of `CUDA_VISIBLE_DEVICES`. libcuda reads that variable itself.
    pub visible: Option<&'a str>,
}

impl Policy<'static> {
    /// Takes nothing from the machine but through the [`Os`].
    pub const DIRECT: Self = Self { paths: GpuPaths::Direct, suits_host: true, visible: None };

    pub fn configured() -> Self {
        Self {
            paths: settings().gpu,
            suits_host: cfg!(target_arch = "x86_64"),
            visible: settings().visible_gpus.as_deref(),
        }
    }
}

const OTHER_DRIVER: &str = "use the OpenCL driver of the GPU's vendor for it";

/// The GPUs to offer. The log names the others.
pub fn devices(os: Arc<dyn Os>, clock: Arc<dyn Clock>, policy: Policy) -> Vec<Arc<dyn Device>> {
    let mut survey = Survey::default();
    survey.add_nvidia(&os, &clock, policy);
    // Opening a DRM node may wake its GPU, so that is done only if the log will show the result.
    if tracing::enabled!(tracing::Level::INFO) {
        survey.add_others(&*os);
    }
    for (device, Route { path, reason }) in survey.devices.iter().zip(survey.routes) {
        tracing::info!("{} takes the {path} path: {reason}", device.info().name);
    }
    for Refusal { name, reason, remedy } in survey.refusals {
        tracing::info!("{name} is not offered: {reason}; {remedy}");
    }
    survey.devices
}

/// Every GPU of the machine.
pub fn survey(os: Arc<dyn Os>, clock: Arc<dyn Clock>, policy: Policy) -> Survey {
    let mut survey = Survey::default();
    survey.add_nvidia(&os, &clock, policy);
    survey.add_others(&*os);
    survey
}

impl Survey {
    fn add_nvidia(&mut self, os: &Arc<dyn Os>, clock: &Arc<dyn Clock>, policy: Policy) {
        let find = |wanted| direct::find(os, clock, wanted);
        let Findings { devices, mut declined } = match policy.paths {
            GpuPaths::Cuda => {
                let all = Declined::all("FERRULE_GPU=cuda rules out the direct path", None);
                Findings { devices: Vec::new(), declined: vec![all] }
            }
            GpuPaths::None => find(Wanted::Not {
                reason: "FERRULE_GPU=0 hides it",
                remedy: Some("unset the variable"),
            }),
            _ if !policy.suits_host => find(Wanted::Not {
                reason: "GPUs are driven directly only on x86-64 hosts",
                remedy: None,
            }),
            _ => find(Wanted::Listed(policy.visible)),
        };
        for device in devices {
            self.offer(device, "direct", "its generation and its kernel module are known");
        }
        let mut remedy = "unset FERRULE_GPU, so that libcuda may drive it";
        if matches!(policy.paths, GpuPaths::Cuda | GpuPaths::Either)
            && declined.iter().any(|gpu| gpu.remedy.is_none())
        {
            remedy = "install NVIDIA's driver, release 535 or later, and see `nvidia-smi`";
            let why = self.add_through_libcuda(&**os, clock, &mut declined);
            for gpu in declined.iter_mut().filter(|gpu| gpu.remedy.is_none()) {
                gpu.reason += &format!(", and {why}");
            }
        }
        self.refusals.extend(declined.into_iter().map(|gpu| Refusal {
            name: gpu.name,
            reason: gpu.reason,
            remedy: gpu.remedy.unwrap_or(remedy),
        }));
    }

    fn offer(&mut self, device: Arc<dyn Device>, path: &'static str, reason: &str) {
        self.devices.push(device);
        self.routes.push(Route { path, reason: reason.into() });
    }

    /// Takes the GPUs that libcuda knows out of `declined`. Returns why it does not drive the rest.
    fn add_through_libcuda(
        &mut self,
        os: &dyn Os,
        clock: &Arc<dyn Clock>,
        declined: &mut Vec<Declined>,
    ) -> String {
        let gpus = match cuda::discover::list() {
            Ok(gpus) => gpus,
            Err(why) => return why,
        };
        let direct: Vec<_> = self.devices.iter().map(|device| device.info().pci).collect();
        for gpu in gpus.iter().filter(|gpu| !direct.contains(&Some(gpu.pci))) {
            let is_about =
                |it: &&Declined| it.remedy.is_none() && it.pci.is_none_or(|it| it == gpu.pci);
            let reason = declined.iter().find(is_about).map_or("libcuda lists it", |it| &it.reason);
            match gpu.device(clock, direct::is_under_wsl(os)) {
                Ok(device) => self.offer(device, "cuda", reason),
                Err(reason) => {
                    self.refusals.push(Refusal {
                        name: gpu.name.clone(),
                        reason,
                        remedy: OTHER_DRIVER,
                    });
                }
            }
        }
        declined.retain(|it| !gpus.iter().any(|gpu| it.pci.is_none_or(|pci| pci == gpu.pci)));
        "libcuda does not list it".into()
    }

    fn add_others(&mut self, os: &dyn Os) {
        for node in os.drm_nodes() {
            let (reason, remedy) = match node.driver.as_deref() {
                Ok("nvidia-drm") => continue,
                Ok(driver @ ("nouveau" | "nova")) => {
                    (format!("its kernel driver is {driver}"), "install NVIDIA's driver")
                }
                Ok(driver) => {
                    (format!("its kernel driver, {driver}, is not supported"), OTHER_DRIVER)
                }
                Err(errno) => (
                    format!("its kernel driver is unknown: {}", errno.desc()),
                    "give this user access to the node",
                ),
            };
            let name = format!("the GPU at {}", node.path.display());
            self.refusals.push(Refusal { name, reason, remedy });
        }
    }
}
