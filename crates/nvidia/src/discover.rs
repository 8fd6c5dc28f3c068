//! Finds the GPUs that Ferrule can drive, and says why it cannot drive the others.

use std::cell::OnceCell;
use std::sync::Arc;

use ferrule_hw::Generation;
use ferrule_kmd::nvidia::abi::escapes::Card;
use ferrule_kmd::nvidia::{Client, Error, Gpu};
use ferrule_kmd::{Clock, Errno, Os};
use ferrule_runtime::device::Device;
use ferrule_runtime::settings::settings;

use crate::device::NvidiaDevice;
use crate::visible;

/// A GPU that is not offered.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Refusal {
    pub name: String,
    pub reason: String,
    pub remedy: &'static str,
}

#[derive(Default)]
pub struct Survey {
    pub devices: Vec<Arc<dyn Device>>,
    pub refusals: Vec<Refusal>,
}

/// Which of the GPUs that could be driven are wanted.
#[derive(Clone, Copy, Debug)]
pub struct Policy<'a> {
    pub is_enabled: bool,
    /// The direct path rests on how x86-64 orders writes to a device.
    pub suits_host: bool,
    /// A list in the form of `CUDA_VISIBLE_DEVICES`.
    pub visible: Option<&'a str>,
}

impl Policy<'static> {
    pub const ALL: Self = Self { is_enabled: true, suits_host: true, visible: None };

    pub fn configured() -> Self {
        Self {
            is_enabled: settings().gpu,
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

fn refusal(name: String, error: &Error) -> Refusal {
    let remedy = match error {
        Error::Open(_, Errno::EACCES | Errno::EPERM) => "give this user access to /dev/nvidia*",
        Error::Open(..) => {
            "load NVIDIA's kernel modules, for example with `nvidia-modprobe -u -c 0`"
        }
        Error::UncheckedRelease(_) => "install one of those releases, or a newer Ferrule",
        _ => "see `nvidia-smi` and the kernel's log; MIG mode is not supported",
    };
    Refusal { name, reason: error.to_string(), remedy }
}

fn card_name(card: &Card) -> String {
    let pci = &card.pci;
    format!("the NVIDIA GPU at {:04x}:{:02x}:{:02x}", pci.domain, pci.bus, pci.slot)
}

impl Survey {
    fn add_nvidia(&mut self, os: &Arc<dyn Os>, clock: &Arc<dyn Clock>, policy: Policy) {
        let (cards, client) =
            match Client::open(os).and_then(|client| Ok((client.cards()?, client))) {
                Ok(found) => found,
                Err(Error::Open(_, Errno::ENOENT)) => {
                    return tracing::info!("NVIDIA's kernel module is not loaded");
                }
                Err(error) => return self.refusals.push(refusal("any NVIDIA GPU".into(), &error)),
            };
        if !policy.is_enabled || !policy.suits_host {
            let (reason, remedy) = match policy.suits_host {
                true => ("FERRULE_GPU=0 hides it", "unset the variable"),
                false => ("Ferrule drives GPUs only on x86-64 hosts", OTHER_DRIVER),
            };
            let refusal = |card| Refusal { name: card_name(card), reason: reason.into(), remedy };
            return self.refusals.extend(cards.iter().map(refusal));
        }
        // Slurm and containers number only the GPUs that they let a job open.
        let (cards, closed): (Vec<_>, Vec<_>) =
            cards.into_iter().partition(|card| client.may_open(card));
        self.refusals.extend(closed.iter().map(|card| Refusal {
            name: card_name(card),
            reason: format!("this process may not open /dev/nvidia{}", card.minor),
            remedy: "give this user, job or container access to it",
        }));
        // A hidden GPU is opened only if its UUID is needed.
        let gpus = vec![OnceCell::new(); cards.len()];
        let gpu = |index: usize| gpus[index].get_or_init(|| Gpu::open(&client, &cards[index]));
        let uuid_of = |index| Some(gpu(index).as_ref().ok()?.uuid());
        let all = 0..cards.len();
        let chosen = policy
            .visible
            .map_or(all.clone().collect(), |list| visible::select(list, cards.len(), uuid_of));
        for index in all.filter(|index| !chosen.contains(index)) {
            self.refusals.push(Refusal {
                name: card_name(&cards[index]),
                reason: "CUDA_VISIBLE_DEVICES hides it".into(),
                remedy: "add it to that list, or unset the variable",
            });
        }
        for index in chosen {
            let card = &cards[index];
            if let Err(error) = gpu(index).clone().and_then(|gpu| self.add(os, clock, card, gpu)) {
                self.refusals.push(refusal(card_name(card), &error));
            }
        }
    }

    fn add(
        &mut self,
        os: &Arc<dyn Os>,
        clock: &Arc<dyn Clock>,
        card: &Card,
        gpu: Arc<Gpu>,
    ) -> Result<(), Error> {
        let Some(generation) = Generation::with_architecture(gpu.architecture()?) else {
            let reason = "only Hopper GPUs (H100, H200) are supported".into();
            self.refusals.push(Refusal { name: gpu.name()?, reason, remedy: OTHER_DRIVER });
            return Ok(());
        };
        if gpu.is_shared()? {
            self.devices.push(Arc::new(NvidiaDevice::new(os, clock, card, gpu, generation)?));
        } else {
            let reason = "its compute mode is exclusive or prohibited".into();
            self.refusals.push(Refusal { name: card_name(card), reason, remedy: OTHER_DRIVER });
        }
        Ok(())
    }

    fn add_others(&mut self, os: &dyn Os) {
        for node in os.drm_nodes() {
            let (reason, remedy) = match node.driver.as_deref() {
                Ok("nvidia-drm") => continue,
                Ok(driver @ ("nouveau" | "nova")) => (
                    format!("its kernel driver is {driver}"),
                    "for a Hopper GPU, install NVIDIA's kernel module",
                ),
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
