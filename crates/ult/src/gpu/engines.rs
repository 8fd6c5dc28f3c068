//! Channels and the engines behind them.
//!
//! A front end runs ahead of its kernels as far as the hardware would, so a missing wait shows.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use ferrule_hw::bank::{Prologue, STACK_RESERVE, STACK_TOP};
use ferrule_hw::host::{NonStallInterrupt, SemOp, Semaphore};
use ferrule_hw::method::{Run, Subchannel};
use ferrule_hw::qmd::{self, DependentAction, Qmd, ReleaseSize};
use ferrule_hw::ring::{Entry, USERD_PUT};
use ferrule_hw::{HOPPER, Layout, Shifted, compute, copy};
use ferrule_kmd::Fd;
use ferrule_kmd::nvidia::abi::classes;
use ferrule_kmd::nvidia::abi::values::{
    NV2080_ENGINE_TYPE_GRAPHICS, ROBUST_CHANNEL_FIFO_ERROR_MMU_ERR_FLT,
};

use super::kernels::{self, Progress};
use super::memory::Memory;
use super::ptx::{self, Grid, Pace, Resources};
use super::resources::Kind;
use super::unified::{BadAddress, Space};
use super::{Condition, Machine, Model, Statistics};

const PARAMETERS: usize = HOPPER.parameter_offset;

/// The state that a group's channels share.
#[derive(Clone, Copy, Default)]
pub struct Group {
    has_compute: bool,
    /// Whether it can be preempted between blocks.
    pub gives_way: bool,
    shared_window: u64,
    local_window: u64,
    local_memory: u64,
    local_bytes_per_tpc: u64,
}

impl Group {
    pub fn new(engine: u32) -> Self {
        Self { has_compute: engine == NV2080_ENGINE_TYPE_GRAPHICS, ..Self::default() }
    }
}

pub struct Channel {
    pub space: Option<Fd>,
    pub is_scheduled: bool,
    pub fault_address: Option<u64>,
    parameters: classes::Channel,
    userd: Arc<Memory>,
    notifier: Arc<Memory>,
    get: u32,
    last_put: Option<u32>,
    words: VecDeque<u32>,
    /// The descriptor that the next signal starts, and the one that is running.
    named: u64,
    running: Option<u64>,
    grid: Option<Grid>,
    /// The descriptors that the scheduler has read, and may still have in its cache.
    cached: HashSet<u64>,
    lines: copy::SetLines,
    remap: copy::SetRemap,
    semaphore: copy::SetSemaphore,
}

enum Fault {
    Address(u64),
    Injected(u32),
}

impl From<BadAddress> for Fault {
    fn from(BadAddress(address): BadAddress) -> Self {
        Self::Address(address)
    }
}

/// What a channel works with during one step.
struct Surroundings<'a> {
    space: &'a Space,
    group: Group,
    time: u64,
    model: Model,
    /// Whether a kernel has run instructions.
    has_computed: bool,
    statistics: &'a mut Statistics,
    pending_fault: &'a mut Option<u32>,
}

impl Machine {
    pub(super) fn channel(&mut self, client: u32, handle: u32) -> &mut Channel {
        let Kind::Channel(channel) = &mut self.object(client, handle).kind else {
            panic!("no channel")
        };
        channel
    }

    pub(super) fn group(&mut self, client: u32, handle: u32) -> &mut Group {
        let Kind::Group(group) = &mut self.object(client, handle).kind else { panic!("no group") };
        group
    }

    pub(super) fn channels_of(
        &mut self,
        client: u32,
        group: u32,
    ) -> impl Iterator<Item = &mut Channel> {
        let members =
            self.objects.range_mut((client, 0)..(client + 1, 0)).map(|(_, object)| object);
        members.filter_map(move |object| match &mut object.kind {
            Kind::Channel(channel) if object.parent == group => Some(&mut **channel),
            _ => None,
        })
    }

    /// The steps until all that the channels now hold is done, unless that is more than `most`.
    pub fn run_dry(&mut self, most: u64) -> Option<u64> {
        self.channels().for_each(Channel::orphan);
        (0..most).find(|_| {
            self.step();
            !self.channels().any(|channel| channel.has_work())
        })
    }

    fn channels(&mut self) -> impl Iterator<Item = &mut Channel> {
        self.objects.values_mut().filter_map(|object| match &mut object.kind {
            Kind::Channel(channel) => Some(&mut **channel),
            _ => None,
        })
    }

    /// Gives each channel a turn, the newest first. Returns whether any got on.
    pub fn step(&mut self) -> bool {
        if self.condition != Condition::Working {
            return false;
        }
        let channels =
            self.objects.iter().filter(|(_, object)| matches!(object.kind, Kind::Channel(_)));
        let channels: Vec<_> = channels.rev().map(|(&key, object)| (key, object.parent)).collect();
        let interrupts = self.statistics.interrupts;
        let turns = channels.into_iter().filter(|&(key, group)| self.step_channel(key, group));
        let progressed = turns.count() > 0;
        if self.statistics.interrupts > interrupts {
            let flags = self.nodes.values_mut().filter_map(|node| node.is_interrupted.as_mut());
            flags.for_each(|flag| *flag = true);
        }
        progressed
    }

    fn step_channel(&mut self, (client, handle): (u32, u32), parent: u32) -> bool {
        let (group, gpu) = (*self.group(client, parent), self.object(client, parent).gpu);
        let Some(Kind::Channel(channel)) =
            self.objects.get_mut(&(client, handle)).map(|object| &mut object.kind)
        else {
            return false;
        };
        let node = channel.space.and_then(|fd| self.nodes.get(&fd));
        let Some(space) = node.and_then(|node| node.space.as_ref()) else { return false };
        if !channel.is_scheduled || !channel.has_work() {
            return false;
        }
        let (statistics, pending_fault) = (&mut self.statistics, &mut self.pending_fault);
        let time = self.clock.tick() + Model::CLOCK_OFFSET;
        let (model, has_computed) = (self.models[gpu], false);
        let mut around =
            Surroundings { space, group, time, model, has_computed, statistics, pending_fault };
        let (result, group) = (channel.step(&mut around), around.group);
        if around.has_computed {
            self.clock.advance(model.step);
        }
        *self.group(client, parent) = group;
        result.unwrap_or_else(|fault| {
            let xid = match fault {
                Fault::Injected(xid) => xid,
                Fault::Address(address) => {
                    self.channel(client, handle).fault_address = Some(address);
                    ROBUST_CHANNEL_FIFO_ERROR_MMU_ERR_FLT
                }
            };
            self.channels_of(client, parent).for_each(|channel| channel.stop(xid));
            true
        })
    }
}

impl Surroundings<'_> {
    fn semaphore(&self, address: u64) -> Result<&AtomicU64, BadAddress> {
        assert!(address.is_multiple_of(8));
        // SAFETY: the word is mapped and aligned.
        Ok(unsafe { AtomicU64::from_ptr(self.space.resolve(address, 8)?.cast()) })
    }

    fn release(&self, address: u64, payload: u64, with_time: bool) -> Result<(), BadAddress> {
        if with_time {
            assert!(address.is_multiple_of(16));
            self.semaphore(address + 8)?.store(self.time, Ordering::Relaxed);
        }
        let before = self.semaphore(address)?.swap(payload, Ordering::Release);
        assert!(before < payload, "a semaphore went from {before} to {payload}");
        Ok(())
    }

    /// Returns the descriptor to run next.
    fn run_kernel(&mut self, address: u64, grid: &mut Option<Grid>) -> Result<Option<u64>, Fault> {
        let qmd =
            Qmd::decode(&self.space.read(address, qmd::BYTES / 4)?).expect("a valid descriptor");
        self.pending_fault.take().map_or(Ok(()), |xid| Err(Fault::Injected(xid)))?;
        let (bank, bank_bytes) =
            (qmd.constant_buffer0_addr.0, qmd.constant_buffer0_size.0 as usize);
        let prologue = self.space.read(bank, 1)?[0];
        self.check_launch(&qmd, &prologue)?;
        let unused = self.space.read::<u8>(bank, PARAMETERS)?.split_off(size_of::<Prologue>());
        assert!(unused.iter().all(|&byte| byte == 0), "the bank holds old data");
        let block = self.space.read(bank + PARAMETERS as u64, bank_bytes - PARAMETERS)?;
        let is_complete = if self.space.read::<u8>(qmd.program_address, ptx::START.len())?
            == ptx::START
        {
            let grid = match &mut *grid {
                Some(grid) => grid,
                none => {
                    let text = self.space.text(qmd.program_address)?;
                    let resources = Resources {
                        registers: qmd.register_count,
                        dynamic_shared_bytes: qmd.shared_memory_size - HOPPER.reserved_shared_bytes,
                        stack_bytes: qmd.shader_local_memory_high_size,
                    };
                    let (program, seed) =
                        (ptx::Program::parse(&text).into(), self.statistics.launches);
                    none.insert(Grid::new(program, resources, prologue, block, seed))
                }
            };
            let (sm_count, longest_block) =
                (self.model.tpcs * HOPPER.sms_per_tpc, &mut self.statistics.longest_block);
            self.has_computed = true;
            grid.step(self.space, Pace { sm_count, time: self.time, longest_block })?
        } else {
            kernels::run(self.space, &qmd, &block)? == Progress::Done
        };
        if !is_complete {
            return Ok(Some(address));
        }
        *grid = None;
        self.statistics.launches += 1;
        if qmd.release0_enable {
            let with_time = qmd.release0_structure_size == ReleaseSize::FourWords;
            self.release(qmd.release_semaphore0_addr, qmd.release_semaphore0_payload, with_time)?;
        }
        let is_chained =
            qmd.dependent_qmd0_enable && qmd.dependent_qmd0_action == DependentAction::Schedule;
        self.statistics.chained_launches += u64::from(is_chained);
        Ok(is_chained.then_some(qmd.dependent_qmd0_pointer.0))
    }

    fn check_launch(&self, qmd: &Qmd, prologue: &Prologue) -> Result<(), BadAddress> {
        let grid = [qmd.grid_width, qmd.grid_height, qmd.grid_depth];
        let block =
            [qmd.cta_thread_dimension0, qmd.cta_thread_dimension1, qmd.cta_thread_dimension2];
        let Group { shared_window, local_window, local_memory, local_bytes_per_tpc, .. } =
            self.group;
        assert!(shared_window != 0 && local_window != 0, "the windows are not set");
        assert!(self.group.gives_way, "a kernel ran in a context that cannot be preempted");
        assert_eq!(*prologue, Prologue { block, grid, shared_window, local_window, ..*prologue });
        assert!(qmd.qmd_major_version == 4 && !grid.contains(&0) && !block.contains(&0));
        assert_eq!([qmd.grid_width_resume, qmd.grid_height_resume, qmd.grid_depth_resume], [0; 3]);
        assert!(
            HOPPER.multiprocessor.resident_blocks(block.iter().product(), qmd.register_count) > 0
        );
        assert!(qmd.shared_memory_size <= (qmd.min_sm_config_shared_mem_size - 1) << 12);
        assert!(qmd.min_sm_config_shared_mem_size <= qmd.target_sm_config_shared_mem_size);
        let stack_bytes = qmd.shader_local_memory_high_size;
        assert!(stack_bytes >= STACK_RESERVE + (STACK_TOP - prologue.stack_top));
        assert!(HOPPER.local_bytes_per_tpc(stack_bytes) <= local_bytes_per_tpc);
        let slots = u64::from(Model::GPC_SLOTS * Model::TPC_SLOTS_PER_GPC);
        self.space.resolve(local_memory, (local_bytes_per_tpc * slots) as usize)?;
        Ok(())
    }
}

impl Channel {
    pub fn new(parameters: &classes::Channel, userd: Arc<Memory>, notifier: Arc<Memory>) -> Self {
        assert!(parameters.ring_entries.is_power_of_two());
        Self {
            space: None,
            is_scheduled: false,
            fault_address: None,
            parameters: *parameters,
            userd,
            notifier,
            get: 0,
            last_put: None,
            words: VecDeque::new(),
            named: 0,
            running: None,
            grid: None,
            cached: HashSet::new(),
            lines: Default::default(),
            remap: Default::default(),
            semaphore: Default::default(),
        }
    }

    /// From now on the channel runs only what it has been given so far, as if its process had died.
    fn orphan(&mut self) {
        self.last_put = Some(self.put());
    }

    fn put(&self) -> u32 {
        if let Some(put) = self.last_put {
            return put;
        }
        let put = self.userd.pointer(self.parameters.userd_offset + USERD_PUT as u64);
        // SAFETY: the word is mapped and aligned.
        unsafe { AtomicU32::from_ptr(put) }.load(Ordering::Acquire)
    }

    fn has_work(&self) -> bool {
        self.running.is_some() || !self.words.is_empty() || self.get != self.put()
    }

    pub(super) fn stop(&mut self, xid: u32) {
        self.is_scheduled = false;
        let notification = self.notifier.pointer::<classes::Notification>(0);
        // SAFETY: the notification is mapped and aligned.
        unsafe {
            (&raw mut (*notification).code).write_volatile(xid);
            (&raw mut (*notification).status).write_volatile(0xffff);
        }
    }

    fn step(&mut self, around: &mut Surroundings<'_>) -> Result<bool, Fault> {
        let mut progressed = false;
        loop {
            if self.words.is_empty() && self.get != self.put() {
                let entry =
                    around.space.read(self.parameters.ring_address + 8 * u64::from(self.get), 2)?;
                let entry = Entry::decode(&entry).expect("a valid entry");
                self.words = around.space.read(entry.pushbuffer.0, entry.words as usize)?.into();
                self.get = (self.get + 1) % self.parameters.ring_entries;
            }
            let mut words = std::mem::take(&mut self.words);
            let was_empty = words.is_empty();
            let mut taken = 0;
            if !was_empty {
                let (run, _) = Run::split(words.make_contiguous()).expect("a valid pushbuffer");
                taken = if self.execute(run, around)? { 1 + run.data.len() } else { 0 };
            }
            words.drain(..taken);
            self.words = words;
            if taken == 0 {
                break;
            }
            progressed = true;
        }
        if let Some(address) = self.running {
            self.running = around.run_kernel(address, &mut self.grid)?;
            progressed |= around.has_computed;
            if self.running != Some(address) {
                assert!(self.cached.insert(address), "a stale descriptor may have run");
                progressed = true;
            }
        }
        Ok(progressed)
    }

    /// Returns false if the method must wait.
    fn execute(&mut self, run: Run<'_>, around: &mut Surroundings<'_>) -> Result<bool, Fault> {
        let is_idle = self.running.is_none();
        if let Some(semaphore) = run.decode::<Semaphore>() {
            let Semaphore { address: Shifted(address), payload, .. } = semaphore;
            assert!(semaphore.payload_64bit);
            if semaphore.operation == SemOp::AcquireCircularAtLeast {
                return Ok(around.semaphore(address)?.load(Ordering::Acquire) >= payload);
            } else if semaphore.release_wfi && !is_idle {
                return Ok(false);
            }
            around.release(address, payload, semaphore.release_timestamp)?;
        } else if run.decode::<NonStallInterrupt>().is_some() {
            around.statistics.interrupts += 1;
        } else if !is_idle
            && (run.header.subchannel == Subchannel::Copy
                || run.decode::<compute::WaitForIdle>().is_some())
        {
            return Ok(false);
        } else if run.header.subchannel == Subchannel::Copy {
            self.execute_copy(run, around)?;
        } else {
            self.execute_compute(run, &mut around.group);
        }
        Ok(true)
    }

    fn execute_compute(&mut self, run: Run<'_>, group: &mut Group) {
        use compute::*;
        assert!(group.has_compute, "a compute method on a copy channel");
        if let Some(SendPcas { qmd }) = run.decode() {
            self.named = qmd.0;
        } else if let Some(SignalPcas { .. }) = run.decode() {
            assert!(self.running.replace(self.named).is_none(), "a launch overtook the one before");
        } else if let Some(InvalidateSchedulerCaches {}) = run.decode() {
            self.cached.clear();
        } else if let Some(SetObject { class }) = run.decode() {
            assert_eq!(class, HOPPER.compute_class);
        } else if let Some(SetSharedMemoryWindow { address }) = run.decode() {
            group.shared_window = address.0;
        } else if let Some(SetLocalMemoryWindow { address }) = run.decode() {
            group.local_window = address.0;
        } else if let Some(SetLocalMemory { address }) = run.decode() {
            group.local_memory = address.0;
        } else if let Some(SetLocalMemorySize { bytes_per_tpc, .. }) = run.decode() {
            group.local_bytes_per_tpc = bytes_per_tpc.0;
        } else {
            let is_known = run.decode::<WaitForIdle>().is_some()
                || run.decode::<InvalidateShaderCaches>().is_some();
            assert!(is_known, "unknown method {run:x?}");
        }
    }

    fn execute_copy(&mut self, run: Run<'_>, around: &Surroundings<'_>) -> Result<(), BadAddress> {
        use copy::*;
        if let Some(lines) = run.decode() {
            self.lines = lines;
        } else if let Some(remap) = run.decode() {
            self.remap = remap;
        } else if let Some(semaphore) = run.decode() {
            self.semaphore = semaphore;
        } else if let Some(launch) = run.decode::<LaunchDma>() {
            if launch.transfer != Transfer::None {
                self.transfer(launch, around.space)?;
            }
            if launch.release != Release::None {
                assert!(launch.flush && launch.payload_64bit);
                let with_time = launch.release == Release::PayloadAndTimestamp;
                around.release(self.semaphore.address.0, self.semaphore.payload, with_time)?;
            }
        } else {
            assert_eq!(run.decode(), Some(SetObject { class: HOPPER.copy_class }), "{run:x?}");
        }
        Ok(())
    }

    fn transfer(&self, launch: copy::LaunchDma, space: &Space) -> Result<(), BadAddress> {
        assert!(launch.from_pitch_layout && launch.to_pitch_layout);
        let copy::SetLines { from, to, from_pitch, to_pitch, length, count } = self.lines;
        let filled = launch.remap.then(|| self.remapped_element().repeat(length as usize));
        for line in 0..if launch.multi_line { count.into() } else { 1 } {
            let to = to.0 + line * u64::from(to_pitch);
            match &filled {
                Some(bytes) => space.write(to, bytes)?,
                None => space.write(
                    to,
                    &space.read(from.0 + line * u64::from(from_pitch), length as usize)?,
                )?,
            }
        }
        Ok(())
    }

    fn remapped_element(&self) -> Vec<u8> {
        let remap = self.remap;
        let components = [remap.x, remap.y].map(|component| match component {
            copy::Component::ConstantA => remap.constant_a.to_le_bytes(),
            copy::Component::ConstantB => remap.constant_b.to_le_bytes(),
        });
        let used = components[..=remap.components_minus_one as usize].iter();
        used.flat_map(|bytes| &bytes[..=remap.component_bytes_minus_one as usize])
            .copied()
            .collect()
    }
}
