//! Finds the GPUs that can be driven directly, and says why the others cannot.

use std::cell::OnceCell;
use std::path::Path;
use std::sync::Arc;

use ferrule_hw::Generation;
use ferrule_kmd::nvidia::abi::escapes::Card;
use ferrule_kmd::nvidia::{Client, Error, Gpu};
use ferrule_kmd::{Clock, Errno, Os};
use ferrule_runtime::device::{Device, PciAddress};

use super::device::{self, pci_address};
use super::visible;

/// A GPU that is not driven directly.
pub struct Declined {
    /// `None` stands for all GPUs.
    pub pci: Option<PciAddress>,
    pub name: String,
    pub reason: String,
    /// `None` if libcuda may be able to drive it.
    pub remedy: Option<&'static str>,
}

#[derive(Default)]
pub struct Findings {
    pub devices: Vec<Arc<dyn Device>>,
    pub declined: Vec<Declined>,
}

/// Which GPUs to take.
pub enum Wanted<'a> {
    /// Those in a list in the form of `CUDA_VISIBLE_DEVICES`, or all.
    Listed(Option<&'a str>),
    Not {
        reason: &'static str,
        remedy: Option<&'static str>,
    },
}

impl Declined {
    fn card(card: &Card, reason: impl Into<String>, remedy: Option<&'static str>) -> Self {
        let pci = pci_address(card);
        let name =
            format!("the NVIDIA GPU at {:04x}:{:02x}:{:02x}", pci.domain, pci.bus, pci.device);
        Self { pci: Some(pci), name, reason: reason.into(), remedy }
    }

    pub fn all(reason: impl Into<String>, remedy: Option<&'static str>) -> Self {
        Self { pci: None, name: "any NVIDIA GPU".into(), reason: reason.into(), remedy }
    }
}

fn remedy(error: &Error) -> Option<&'static str> {
    let is_denied = matches!(error, Error::Open(_, Errno::EACCES | Errno::EPERM));
    is_denied.then_some("give this user access to /dev/nvidia*")
}

pub fn find(os: &Arc<dyn Os>, clock: &Arc<dyn Clock>, wanted: Wanted) -> Findings {
    let mut findings = Findings::default();
    match (Client::open(os).and_then(|client| Ok((client.cards()?, client))), wanted) {
        (Ok((cards, client)), Wanted::Listed(list)) => {
            findings.add(os, clock, &client, cards, list)
        }
        (Ok((cards, _)), Wanted::Not { reason, remedy }) => {
            findings.declined.extend(cards.iter().map(|card| Declined::card(card, reason, remedy)));
        }
        (Err(Error::Open(_, Errno::ENOENT)), _) if is_under_wsl(&**os) => {
            findings.declined.push(Declined::all("under WSL, the GPUs belong to Windows", None));
        }
        (Err(Error::Open(_, Errno::ENOENT)), _) => {
            tracing::info!("NVIDIA's kernel module is not loaded");
        }
        (Err(error), _) => findings.declined.push(Declined::all(error.to_string(), remedy(&error))),
    }
    findings
}

impl Findings {
    fn add(
        &mut self,
        os: &Arc<dyn Os>,
        clock: &Arc<dyn Clock>,
        client: &Arc<Client>,
        cards: Vec<Card>,
        list: Option<&str>,
    ) {
        // Slurm and containers number only the GPUs that they let a job open.
        let (cards, closed): (Vec<_>, Vec<_>) =
            cards.into_iter().partition(|card| client.may_open(card));
        self.declined.extend(closed.iter().map(|card| {
            let reason = format!("this process may not open /dev/nvidia{}", card.minor);
            Declined::card(card, reason, Some("give this user, job or container access to it"))
        }));
        if list.is_some_and(visible::names_partition) {
            let reason = "CUDA_VISIBLE_DEVICES names a MIG instance";
            return self.declined.push(Declined::all(reason, None));
        }
        // A hidden GPU is opened only if its UUID is needed.
        let gpus = vec![OnceCell::new(); cards.len()];
        let gpu = |index: usize| gpus[index].get_or_init(|| Gpu::open(client, &cards[index]));
        let uuid_of = |index| Some(gpu(index).as_ref().ok()?.uuid());
        let all = 0..cards.len();
        let chosen =
            list.map_or(all.clone().collect(), |list| visible::select(list, cards.len(), uuid_of));
        self.declined.extend(all.filter(|index| !chosen.contains(index)).map(|index| {
            let remedy = Some("add it to that list, or unset the variable");
            Declined::card(&cards[index], "CUDA_VISIBLE_DEVICES hides it", remedy)
        }));
        for index in chosen {
            let card = &cards[index];
            if let Err(error) = gpu(index).clone().and_then(|gpu| self.take(os, clock, card, gpu)) {
                self.declined.push(Declined::card(card, error.to_string(), remedy(&error)));
            }
        }
    }

    fn take(
        &mut self,
        os: &Arc<dyn Os>,
        clock: &Arc<dyn Clock>,
        card: &Card,
        gpu: Arc<Gpu>,
    ) -> Result<(), Error> {
        let reason = match Generation::with_architecture(gpu.architecture()?) {
            None => "only Hopper GPUs (H100, H200) are driven directly",
            Some(_) if !gpu.is_shared()? => "its compute mode is exclusive or prohibited",
            Some(generation) => {
                self.devices.push(device::new(os, clock, *card, gpu, generation)?);
                return Ok(());
            }
        };
        self.declined.push(Declined { name: gpu.name()?, ..Declined::card(card, reason, None) });
        Ok(())
    }
}

pub fn is_under_wsl(os: &dyn Os) -> bool {
    os.may_open(Path::new("/dev/dxg"))
}
