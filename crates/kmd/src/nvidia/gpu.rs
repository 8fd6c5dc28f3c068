//! One GPU, and what can be asked about it.

use std::sync::Arc;

use super::abi::escapes::{Card, RegisterFd};
use super::abi::values::*;
use super::abi::{calls, classes, controls};
use super::client::{Node, Object, c_text, gpu_node};
use super::{Client, Result};

pub struct Gpu {
    pub(super) subdevice: Object,
    pub(super) device: Object,
    /// The module keeps the GPU initialised while this is open.
    pub(super) node: Node,
    pub(super) uuid: [u8; 16],
    minor: u32,
}

#[derive(Clone, Debug)]
pub struct Description {
    pub tpcs: u32,
    /// How many TPCs a flawless chip of this design has.
    pub tpc_slots: u32,
    pub video_bytes: u64,
    /// How much video memory can be mapped for the host.
    pub bar1_bytes: u64,
    pub l2_bytes: u64,
    pub error_correction: bool,
}

/// Engine types.
#[derive(Clone, Copy, Debug)]
pub struct CopyEngines {
    /// The one that compute channels reach.
    pub beside_compute: u32,
    pub upload: u32,
    pub download: u32,
}

fn open_node(client: &Client, minor: u32) -> Result<Node> {
    let node = Node::open(&client.node.os, &gpu_node(minor))?;
    node.escape(calls::NV_ESC_REGISTER_FD, RegisterFd { control: client.node.fd })?;
    Ok(node)
}

impl Gpu {
    pub fn open(client: &Arc<Client>, card: &Card) -> Result<Arc<Self>> {
        let node = open_node(client, card.minor)?;
        let id = controls::IdInfo { gpu_id: card.gpu_id, ..Default::default() };
        let id = client.control(client.handle, calls::NV0000_CTRL_CMD_GPU_GET_ID_INFO_V2, id)?;
        let device = classes::Device {
            instance: id.device_instance,
            share_client: client.handle,
            ..Default::default()
        };
        let device = client.allocate(client.handle, calls::NV01_DEVICE_0, device)?;
        let subdevice = classes::Subdevice { instance: id.subdevice_instance };
        let subdevice = device.allocate(calls::NV20_SUBDEVICE_0, subdevice)?;
        let flags = NV2080_GPU_CMD_GPU_GET_GID_FLAGS_FORMAT_BINARY;
        let gid = controls::Gid { flags, ..Default::default() };
        let uuid = subdevice.control(calls::NV2080_CTRL_CMD_GPU_GET_GID_INFO, gid)?.uuid;
        Ok(Arc::new(Self { subdevice, device, node, uuid, minor: card.minor }))
    }

    pub(super) fn client(&self) -> &Arc<Client> {
        &self.device.client
    }

    pub(super) fn registered_node(&self) -> Result<Node> {
        open_node(self.client(), self.minor)
    }

    /// A node for one mapping, which keeps it open. It is not registered with the client, or it would
    /// keep that open too. Then any task that looked at the dying process, another user's as well,
    /// could be the one to free the client, and the module would refuse to undo its mappings.
    pub(super) fn mapping_node(&self) -> Result<Node> {
        Node::open(&self.node.os, &gpu_node(self.minor))
    }

    fn query<T: super::abi::Struct>(&self, command: calls::Call<calls::Control, T>) -> Result<T> {
        self.subdevice.control(command, T::new_zeroed())
    }

    pub fn uuid(&self) -> [u8; 16] {
        self.uuid
    }

    pub fn name(&self) -> Result<String> {
        Ok(c_text(&self.query(calls::NV2080_CTRL_CMD_GPU_GET_NAME_STRING)?.text))
    }

    pub fn architecture(&self) -> Result<u32> {
        Ok(self.query(calls::NV2080_CTRL_CMD_MC_GET_ARCH_INFO)?.architecture)
    }

    /// Whether its compute mode lets any number of processes use it.
    pub fn is_shared(&self) -> Result<bool> {
        let mode = self.query(calls::NV2080_CTRL_CMD_GPU_QUERY_COMPUTE_MODE_RULES)?;
        Ok(mode.rules == NV2080_CTRL_GPU_COMPUTE_MODE_RULES_NONE)
    }

    /// The nanoseconds that the GPU's timestamps count.
    pub fn time(&self) -> Result<u64> {
        Ok(self.query(calls::NV2080_CTRL_CMD_TIMER_GET_TIME)?.nanoseconds)
    }

    pub fn describe(&self) -> Result<Description> {
        let [tpcs, gpc_slots, tpc_slots_per_gpc] = self.graphics_info([
            NV2080_CTRL_GR_INFO_INDEX_SHADER_PIPE_SUB_COUNT,
            NV2080_CTRL_GR_INFO_INDEX_LITTER_NUM_GPCS,
            NV2080_CTRL_GR_INFO_INDEX_LITTER_NUM_TPC_PER_GPC,
        ])?;
        let [video_kib, bar1_kib, l2_bytes] = self.memory_info([
            NV2080_CTRL_FB_INFO_INDEX_HEAP_SIZE,
            NV2080_CTRL_FB_INFO_INDEX_BAR1_SIZE,
            NV2080_CTRL_FB_INFO_INDEX_L2CACHE_SIZE,
        ])?;
        // A virtual GPU does not answer this.
        let ecc = self.query(calls::NV2080_CTRL_CMD_GPU_QUERY_ECC_CONFIGURATION);
        Ok(Description {
            tpcs,
            tpc_slots: gpc_slots * tpc_slots_per_gpc,
            video_bytes: video_kib << 10,
            bar1_bytes: bar1_kib << 10,
            l2_bytes,
            error_correction: ecc.is_ok_and(|ecc| ecc.enabled != 0),
        })
    }

    fn graphics_info<const N: usize>(&self, indices: [u32; N]) -> Result<[u32; N]> {
        let mut list = indices.map(|index| controls::Info { index, value: 0 });
        let query = controls::GraphicsInfo {
            count: N as u32,
            list: &raw mut list as u64,
            ..Default::default()
        };
        let (handle, command) = (self.subdevice.handle, calls::NV2080_CTRL_CMD_GR_GET_INFO);
        // SAFETY: the list has `count` entries, and is not borrowed during the call.
        unsafe { self.client().control_with_pointers(handle, command, query) }?;
        Ok(list.map(|info| info.value))
    }

    fn memory_info<const N: usize>(&self, indices: [u32; N]) -> Result<[u64; N]> {
        let mut query = controls::MemoryInfo { count: N as u32, ..Default::default() };
        for (info, index) in query.list.iter_mut().zip(indices) {
            info.index = index;
        }
        let reply = self.subdevice.control(calls::NV2080_CTRL_CMD_FB_GET_INFO_V2, query)?;
        Ok(std::array::from_fn(|index| reply.list[index].value.into()))
    }

    pub fn copy_engines(&self) -> Result<CopyEngines> {
        let reply = self.query(calls::NV2080_CTRL_CMD_CE_GET_ALL_CAPS)?;
        // Only the first ten engine types are consecutive.
        let present = (0..10).filter(|&index| reply.present >> index & 1 != 0);
        let is_apart = |&index: &u32| u32::from(reply.caps[index as usize][0]) & CE_CAPS_GRCE == 0;
        let (apart, beside): (Vec<_>, Vec<_>) = present.partition(is_apart);
        let engine = |index: Option<&u32>| NV2080_ENGINE_TYPE_COPY0 + index.unwrap_or(&0);
        Ok(CopyEngines {
            beside_compute: engine(beside.first()),
            upload: engine(apart.first()),
            download: engine(apart.last()),
        })
    }
}
