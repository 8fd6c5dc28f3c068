//! The resource manager: objects and control calls.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ferrule_hw::ring::USERMODE_BYTES;
use ferrule_kmd::Fd;
use ferrule_kmd::nvidia::abi::calls::{self, Call};
use ferrule_kmd::nvidia::abi::values::*;
use ferrule_kmd::nvidia::abi::{Struct, classes, controls, escapes};

use super::engines::{Channel, Group};
use super::memory::Memory;
use super::{Condition, Machine, Model, edit, uuid};

pub struct Object {
    pub class: u32,
    pub parent: u32,
    pub gpu: usize,
    pub kind: Kind,
}

pub enum Kind {
    Plain,
    /// With the descriptor that owns it.
    Client(Fd),
    Memory(Arc<Memory>),
    Group(Group),
    Channel(Box<Channel>),
}

/// A call's number and its parameters, to be tried against the calls that the mock knows.
pub struct Request<'a> {
    pub number: u32,
    pub bytes: &'a mut [u8],
    pub release: Option<ferrule_kmd::nvidia::Release>,
    pub is_known: bool,
}

impl Request<'_> {
    pub fn on<K, T: Struct>(&mut self, call: Call<K, T>, answer: impl FnOnce(&mut T)) {
        if call.number() == self.number {
            let size = self.release.map_or(size_of::<T>(), T::size);
            assert_eq!(self.bytes.len(), size, "the size of {}", call.name());
            edit(self.bytes, answer);
            self.is_known = true;
        }
    }
}

impl Drop for Request<'_> {
    fn drop(&mut self) {
        assert!(self.is_known || std::thread::panicking(), "unknown call {:#x}", self.number);
    }
}

fn copy_text(to: &mut [u8], text: &str) {
    to[..text.len()].copy_from_slice(text.as_bytes());
}

impl Machine {
    pub(super) fn object(&mut self, client: u32, handle: u32) -> &mut Object {
        self.objects.get_mut(&(client, handle)).expect("the handle is live")
    }

    pub(super) fn memory(&mut self, client: u32, handle: u32) -> Arc<Memory> {
        let Kind::Memory(memory) = &self.object(client, handle).kind else { panic!("not memory") };
        memory.clone()
    }

    /// # Safety
    /// The parameters are valid.
    unsafe fn request<'a>(&self, number: u32, address: u64, size: u32) -> Request<'a> {
        let bytes = match size {
            0 => &mut [],
            // SAFETY: the caller's promise.
            _ => unsafe { std::slice::from_raw_parts_mut(address as *mut u8, size as usize) },
        };
        Request { number, bytes, release: Some(self.release()), is_known: false }
    }

    /// # Safety
    /// Every pointer in `bytes` is valid.
    pub(super) unsafe fn escape(&mut self, fd: Fd, number: u32, bytes: &mut [u8]) {
        let mut request = Request { number, bytes, release: None, is_known: false };
        request
            .on(calls::NV_ESC_CHECK_VERSION_STR, |query| copy_text(&mut query.text, &self.release));
        request.on(calls::NV_ESC_CARD_INFO, |cards| {
            for (index, card) in (0..self.models.len() as u32).zip(cards) {
                let pci = escapes::Pci { bus: 0x10 + index as u8, vendor_id: 0x10de, ..card.pci };
                *card = escapes::Card { valid: 1, pci, gpu_id: index, minor: index, ..*card };
            }
        });
        request.on(calls::NV_ESC_REGISTER_FD, |link| {
            assert!(self.node(link.control).gpu.is_none());
            self.node(fd).is_registered = true;
        });
        request.on(calls::NV_ESC_ALLOC_OS_EVENT, |event| assert_eq!(event.fd, fd));
        request.on(calls::NV_ESC_RM_ALLOC_MEMORY, |escapes::PinWithFd { pin, .. }| {
            let gpu = self.node(fd).gpu.expect("pinning needs the GPU's node");
            let kind = Kind::Memory(Memory::pinned(pin.address, pin.limit + 1));
            let object = Object { class: pin.class, parent: pin.parent, gpu, kind };
            assert!(self.objects.insert((pin.client, pin.handle), object).is_none());
        });
        request.on(calls::NV_ESC_RM_FREE, |free| self.free(free.client, free.handle));
        request.on(calls::NV_ESC_RM_MAP_MEMORY, |request| self.attach(request));
        request.on(calls::NV_ESC_RM_ALLOC, |alloc| {
            // SAFETY: the caller's promise.
            let request = unsafe { self.request(alloc.class, alloc.parameters, alloc.size) };
            self.allocate(fd, alloc, request);
        });
        request.on(calls::NV_ESC_RM_CONTROL, |control| {
            if self.condition == Condition::Lost {
                control.status = NV_ERR_GPU_IS_LOST;
                return;
            }
            // SAFETY: the caller's promise.
            let request =
                unsafe { self.request(control.command, control.parameters, control.size) };
            self.control(control.client, control.handle, request);
        });
    }

    fn free(&mut self, client: u32, handle: u32) {
        self.objects.remove(&(client, handle)).expect("the handle is live");
        let is_child =
            |(key, object): &(&(u32, u32), &Object)| key.0 == client && object.parent == handle;
        while let Some((&(_, child), _)) = self.objects.iter().find(is_child) {
            self.free(client, child);
        }
    }

    fn attach(&mut self, escapes::MapWithFd { map, fd, .. }: &mut escapes::MapWithFd) {
        let (memory, gpu) =
            (self.memory(map.client, map.handle), self.object(map.client, map.handle).gpu);
        let mapped = self.video_memory(Some(gpu)).filter(|memory| memory.is_mapped.load(Relaxed));
        let mapped: u64 = mapped.map(|memory| memory.bytes).sum();
        if memory.is_video && mapped + map.length > self.models[gpu].bar1_bytes {
            map.status = NV_ERR_INSUFFICIENT_RESOURCES;
            return;
        }
        memory.is_mapped.store(true, Relaxed);
        assert!(self.node(*fd).attached.replace(memory).is_none(), "a descriptor was used again");
    }

    fn allocate(&mut self, fd: Fd, alloc: &mut escapes::Alloc, mut request: Request<'_>) {
        let (mut kind, client, parent) = (Kind::Plain, alloc.client, alloc.parent);
        let mut gpu = if client == 0 { 0 } else { self.object(client, parent).gpu };
        request.on(calls::NV01_ROOT_CLIENT, |_| {
            alloc.handle = 0xc1d0_0000 + self.next_serial();
            (alloc.client, kind) = (alloc.handle, Kind::Client(fd));
        });
        request.on(calls::NV01_DEVICE_0, |device| gpu = device.instance as usize);
        request.on(calls::NV20_SUBDEVICE_0, |_| ());
        request.on(calls::FERMI_VASPACE_A, |_| ());
        request.on(calls::FERMI_CONTEXT_SHARE_A, |_| ());
        request.on(calls::HOPPER_COMPUTE_A, |_| ());
        request.on(calls::HOPPER_DMA_COPY_A, |_| ());
        request.on(calls::KEPLER_CHANNEL_GROUP_A, |group| {
            kind = Kind::Group(Group::new(group.engine))
        });
        request.on(calls::HOPPER_CHANNEL_GPFIFO_A, |channel: &mut classes::Channel| {
            let (userd, notifier) = (channel.userd_memory, channel.notifier);
            let (userd, notifier) = (self.memory(client, userd), self.memory(client, notifier));
            kind = Kind::Channel(Box::new(Channel::new(channel, userd, notifier)));
        });
        request.on(calls::HOPPER_USERMODE_A, |_| {
            kind = Kind::Memory(Memory::new(USERMODE_BYTES as u64, false));
        });
        request.on(calls::NV01_MEMORY_SYSTEM, |memory| {
            let memory = Memory::new(memory.size, false);
            // SAFETY: the memory is new and mapped. The module can be set not to clear it.
            unsafe { memory.pointer::<u8>(0).write_bytes(0xa5, memory.bytes as usize) };
            kind = Kind::Memory(memory);
        });
        request.on(calls::NV01_MEMORY_LOCAL_USER, |memory| {
            if self.video_bytes_in_use(Some(gpu)) + memory.size > self.models[gpu].video_bytes {
                alloc.status = NV_ERR_NO_MEMORY;
            } else {
                kind = Kind::Memory(Memory::new(memory.size, true));
            }
        });
        request.on(calls::NV01_EVENT_OS_EVENT, |event| {
            self.node(event.fd as Fd).is_interrupted = Some(false);
        });
        if alloc.status == 0 {
            let object = Object { class: alloc.class, parent, gpu, kind };
            assert!(self.objects.insert((alloc.client, alloc.handle), object).is_none());
        }
    }

    fn control(&mut self, client: u32, handle: u32, mut request: Request<'_>) {
        let gpu = self.object(client, handle).gpu;
        let model = self.models[gpu];
        request.on(calls::NV0000_CTRL_CMD_GPU_GET_ID_INFO_V2, |id| id.device_instance = id.gpu_id);
        request.on(calls::NV2080_CTRL_CMD_GPU_GET_NAME_STRING, |name| {
            copy_text(&mut name.text, model.name)
        });
        request.on(calls::NV2080_CTRL_CMD_GPU_QUERY_ECC_CONFIGURATION, |ecc| ecc.enabled = 1);
        request.on(calls::NV2080_CTRL_CMD_GPU_GET_GID_INFO, |gid| gid.uuid = uuid(gpu));
        request.on(calls::NV2080_CTRL_CMD_TIMER_GET_TIME, |time| time.nanoseconds = self.time());
        request.on(calls::NV2080_CTRL_CMD_MC_GET_ARCH_INFO, |chip| {
            chip.architecture = model.architecture
        });
        request.on(calls::NV2080_CTRL_CMD_GR_GET_INFO, |query| {
            let list = query.list as *mut controls::Info;
            // SAFETY: the caller of the ioctl vouches for the list.
            for info in unsafe { std::slice::from_raw_parts_mut(list, query.count as usize) } {
                info.value = match info.index {
                    NV2080_CTRL_GR_INFO_INDEX_SHADER_PIPE_SUB_COUNT => model.tpcs,
                    NV2080_CTRL_GR_INFO_INDEX_LITTER_NUM_GPCS => Model::GPC_SLOTS,
                    NV2080_CTRL_GR_INFO_INDEX_LITTER_NUM_TPC_PER_GPC => Model::TPC_SLOTS_PER_GPC,
                    index => panic!("unknown index {index}"),
                };
            }
        });
        request.on(calls::NV2080_CTRL_CMD_FB_GET_INFO_V2, |query| {
            for info in &mut query.list[..query.count as usize] {
                info.value = match info.index {
                    NV2080_CTRL_FB_INFO_INDEX_HEAP_SIZE => (model.video_bytes >> 10) as u32,
                    NV2080_CTRL_FB_INFO_INDEX_BAR1_SIZE => (model.bar1_bytes >> 10) as u32,
                    NV2080_CTRL_FB_INFO_INDEX_L2CACHE_SIZE => 50 << 20,
                    index => panic!("unknown index {index}"),
                };
            }
        });
        request.on(calls::NV2080_CTRL_CMD_GR_SET_CTXSW_PREEMPTION_MODE, |preemption| {
            assert!(self.channels_of(client, preemption.channel).next().is_some());
            assert_eq!(preemption.compute, NV2080_CTRL_SET_CTXSW_PREEMPTION_MODE_COMPUTE_CTA);
            self.group(client, preemption.channel).gives_way = model.is_preemptible;
        });
        request.on(calls::NV2080_CTRL_CMD_GR_GET_CTXSW_MODES, |modes| {
            let group = self.object(client, modes.channel).parent;
            modes.compute = self.group(client, group).gives_way.into();
        });
        request.on(calls::NV2080_CTRL_CMD_GPU_QUERY_COMPUTE_MODE_RULES, |mode| {
            mode.rules = model.compute_mode
        });
        request.on(calls::NV2080_CTRL_CMD_CE_GET_ALL_CAPS, |engines| {
            let caps = [CE_CAPS_GRCE, CE_CAPS_GRCE, 0, 0];
            engines.caps.iter_mut().zip(caps).for_each(|(entry, caps)| entry[0] = caps as u8);
            engines.present = (1 << caps.len()) - 1;
        });
        request
            .on(calls::NVC36F_CTRL_CMD_GPFIFO_GET_WORK_SUBMIT_TOKEN, |reply| reply.token = handle);
        request.on(calls::NV906F_CTRL_CMD_GET_MMU_FAULT_INFO, |fault| {
            if let Some(address) = self.channel(client, handle).fault_address {
                (fault.address_high, fault.address_low) = ((address >> 32) as u32, address as u32);
                copy_text(&mut fault.text, "FAULT_PDE");
            }
        });
        request.on(calls::NVA06C_CTRL_CMD_GPFIFO_SCHEDULE, |schedule| {
            self.channels_of(client, handle)
                .for_each(|channel| channel.is_scheduled = schedule.enable != 0);
        });
    }
}
