//! NVIDIA's kernel module and its GPUs, beneath the driver's real ioctl code.
//!
//! The mock keeps the objects, decodes every command, and performs semaphores, copies and a few
//! [`kernels`], or any that is given as [`ptx`]. A bad address is a fault, as on hardware. Any other misuse is a panic, which then
//! fails every call.

mod engines;
pub mod kernels;
pub mod libcuda;
mod memory;
mod ptx;
mod resources;
mod unified;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use ferrule_hw::HOPPER;
use ferrule_kmd::nvidia::Release;
use ferrule_kmd::{DrmNode, Errno, Fd, MmapRaw};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use self::memory::Memory;
use self::resources::{Kind, Object};
use self::unified::Space;
use crate::MockClock;

#[derive(Clone, Copy, Debug)]
pub struct Model {
    pub name: &'static str,
    pub architecture: u32,
    pub video_bytes: u64,
    pub bar1_bytes: u64,
    pub tpcs: u32,
    /// How far the clock moves while each thread of a [`ptx`] kernel runs some instructions.
    pub step: Duration,
    /// False as for a GPU that belongs to another job.
    pub may_open: bool,
    pub compute_mode: u32,
    /// Whether a context takes the preemption mode that it is given.
    pub is_preemptible: bool,
    /// How far the unified-memory driver's structs have grown before their status.
    pub unified_growth: usize,
}

impl Model {
    pub const H100: Self = Self {
        name: "NVIDIA H100 80GB HBM3",
        architecture: HOPPER.architecture,
        video_bytes: 80 << 30,
        bar1_bytes: 128 << 30,
        tpcs: 66,
        step: Duration::from_micros(1),
        may_open: true,
        compute_mode: 0,
        is_preemptible: true,
        unified_growth: 0,
    };
    pub const A100: Self =
        Self { name: "NVIDIA A100-SXM4-80GB", architecture: 0x170, ..Self::H100 };

    const GPC_SLOTS: u32 = 8;
    const TPC_SLOTS_PER_GPC: u32 = 9;
    /// The GPU's clock is this far ahead of the host's.
    const CLOCK_OFFSET: u64 = 1 << 60;
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Condition {
    Working,
    /// The GPUs do nothing, and the module does not know.
    Stalled,
    /// The GPUs do nothing, and the module says so when it is asked.
    Lost,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Statistics {
    /// Opens, ioctls and mappings.
    pub calls: u64,
    pub launches: u64,
    /// Launches that the one before started.
    pub chained_launches: u64,
    pub interrupts: u64,
    /// Channels that the driver has stopped.
    pub stopped_channels: u64,
    /// The most steps that a block of a [`ptx`] kernel has lasted.
    pub longest_block: u64,
}

struct Node {
    /// `None` for the control node and the unified-memory driver.
    gpu: Option<usize>,
    space: Option<Space>,
    attached: Option<Arc<Memory>>,
    /// Whether it keeps a client open.
    is_registered: bool,
    /// `Some` if interrupts are delivered here.
    is_interrupted: Option<bool>,
}

pub(crate) struct Machine {
    pub release: String,
    pub is_wsl: bool,
    pub drm_nodes: Vec<DrmNode>,
    pub statistics: Statistics,
    /// `u64::MAX` if none is to fail.
    pub failing_call: u64,
    pub pending_fault: Option<u32>,
    pub condition: Condition,
    models: Vec<Model>,
    clock: Arc<MockClock>,
    nodes: BTreeMap<Fd, Node>,
    /// By client and handle.
    objects: BTreeMap<(u32, u32), Object>,
    serial: u32,
}

/// Lets `edit` change the struct in `bytes`, which may lack the struct's end.
fn edit<T: FromBytes + Immutable + IntoBytes>(bytes: &mut [u8], edit: impl FnOnce(&mut T)) {
    let mut value = T::new_zeroed();
    value.as_mut_bytes()[..bytes.len()].copy_from_slice(bytes);
    edit(&mut value);
    bytes.copy_from_slice(&value.as_bytes()[..bytes.len()]);
}

fn uuid(gpu: usize) -> [u8; 16] {
    [0xa0 + gpu as u8; 16]
}

impl Machine {
    pub fn new(models: &[Model], clock: Arc<MockClock>) -> Self {
        Self {
            release: "580.105.08".into(),
            is_wsl: false,
            drm_nodes: Vec::new(),
            statistics: Statistics::default(),
            failing_call: u64::MAX,
            pending_fault: None,
            condition: Condition::Working,
            models: models.to_vec(),
            clock,
            nodes: BTreeMap::new(),
            objects: BTreeMap::new(),
            serial: 0,
        }
    }

    fn next_serial(&mut self) -> u32 {
        self.serial += 1;
        self.serial
    }

    fn release(&self) -> Release {
        Release::parse(&self.release).expect("the driver went on with an unchecked release")
    }

    fn time(&self) -> u64 {
        self.clock.tick() + Model::CLOCK_OFFSET
    }

    fn count_call(&mut self) -> Result<(), Errno> {
        let fails = self.failing_call == self.statistics.calls;
        self.statistics.calls += 1;
        if fails { Err(Errno::EIO) } else { Ok(()) }
    }

    fn node(&mut self, fd: Fd) -> &mut Node {
        self.nodes.get_mut(&fd).expect("the descriptor is open")
    }

    pub fn may_open(&self, path: &Path) -> bool {
        if path == Path::new("/dev/dxg") {
            return self.is_wsl;
        }
        let closed = self.models.iter().enumerate().filter(|(_, model)| !model.may_open);
        closed.map(|(gpu, _)| format!("/dev/nvidia{gpu}")).all(|node| path != Path::new(&node))
    }

    pub fn open(&mut self, path: &Path) -> Result<Fd, Errno> {
        let name = path.to_str().and_then(|path| path.strip_prefix("/dev/nvidia"));
        let name = name.filter(|_| !self.models.is_empty()).ok_or(Errno::ENOENT)?;
        let gpu = name.parse().ok().filter(|&gpu| gpu < self.models.len());
        assert!(gpu.is_some() || name == "ctl" || name == "-uvm", "{path:?} does not exist");
        self.count_call()?;
        self.may_open(path).then_some(()).ok_or(Errno::EPERM)?;
        let (fd, space) = (self.next_serial() as Fd, (name == "-uvm").then(Space::default));
        self.nodes.insert(
            fd,
            Node { gpu, space, attached: None, is_registered: false, is_interrupted: None },
        );
        Ok(fd)
    }

    pub fn close(&mut self, fd: Fd) {
        self.nodes.remove(&fd).expect("the descriptor is open");
        let owned = |object: &Object| matches!(object.kind, Kind::Client(owner) if owner == fd);
        let clients = self.objects.iter().filter(|(_, object)| owned(object));
        let clients: Vec<u32> = clients.map(|((client, _), _)| *client).collect();
        self.objects.retain(|(client, _), _| !clients.contains(client));
    }

    /// # Safety
    /// Every pointer in `argument` is valid.
    pub unsafe fn ioctl(&mut self, fd: Fd, request: u32, argument: &mut [u8]) -> Result<(), Errno> {
        self.count_call()?;
        if self.node(fd).space.is_some() {
            self.unified_call(fd, request, argument);
        } else {
            assert_eq!(request >> 8, 3 << 22 | (argument.len() as u32) << 8 | u32::from(b'F'));
            // SAFETY: the caller's promise is the same.
            unsafe { self.escape(fd, request & 0xff, argument) };
        }
        Ok(())
    }

    pub fn map(&mut self, fd: Fd, bytes: usize) -> Result<MmapRaw, Errno> {
        self.count_call()?;
        assert!(!self.node(fd).is_registered, "a mapping would keep its client open");
        Ok(self.node(fd).attached.as_ref().expect("memory was attached").map(bytes))
    }

    pub fn take_interrupt(&mut self, fd: Fd) -> bool {
        std::mem::take(self.node(fd).is_interrupted.as_mut().expect("an event was allocated"))
    }

    fn video_memory(&self, gpu: Option<usize>) -> impl Iterator<Item = &Arc<Memory>> {
        self.objects.values().filter_map(move |object| match &object.kind {
            Kind::Memory(memory) if memory.is_video && gpu.is_none_or(|gpu| gpu == object.gpu) => {
                Some(memory)
            }
            _ => None,
        })
    }

    pub fn video_bytes_in_use(&self, gpu: Option<usize>) -> u64 {
        self.video_memory(gpu).map(|memory| memory.bytes).sum()
    }

    pub fn live_objects(&self) -> Vec<String> {
        let objects = self.objects.values().map(|object| format!("class {:#x}", object.class));
        self.nodes.keys().map(|fd| format!("descriptor {fd}")).chain(objects).collect()
    }
}
